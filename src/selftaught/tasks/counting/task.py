"""The counting task: finding every object of each class."""

from collections.abc import Sequence

import numpy as np

from selftaught.core.arrays import Array, Floats
from selftaught.core.errors import short_list
from selftaught.core.params import Params
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.baselines import Baselines
from selftaught.evaluation.summary import Figures, Summary, figure, percent, tested, why_unknown
from selftaught.features.regions import Regions
from selftaught.features.store import FeatureStore
from selftaught.tasks.counting.evaluation import BASELINE, HEADLINE, CountEvaluation
from selftaught.tasks.counting.fitting import contradictions, fit_counter
from selftaught.tasks.counting.predictor import CountPredictor
from selftaught.tasks.detection_tally import DetectionTally, fully_marked, mark_counts, marks_within
from selftaught.tasks.predictor import Predictor
from selftaught.tasks.task import LabelIssue, Predictions, Task
from selftaught.tasks.training_data import Effort, Fitted, TrainingData

FEW_IMAGES = 4
MEANINGS = {
    HEADLINE: "is how far its counts are out (count error)",
    "f1": "is how well its places match the marked ones (F1)",
}


class CountingTask(Task):
    """Counting, which learns only from images on which every object is marked."""

    validated = HEADLINE, "f1"
    name = "counting"

    def missing_labels(self, train: LabeledSet, params: Params) -> str:
        if (mark_counts(train) * fully_marked(train)).any():
            return ""
        return "needs an image on which every thing is marked, and that is confirmed as finished"

    def fit(self, data: TrainingData, effort: Effort) -> Fitted:
        return fit_counter(data, effort)

    def evaluate(self, predictions: Predictions) -> CountEvaluation:
        predictor, answers, truth = predictions
        assert isinstance(predictor, CountPredictor)
        truth = marks_within(truth, predictor.regions)
        indices = np.flatnonzero(fully_marked(truth).any(axis=1))
        means = np.pad(predictor.means, (0, len(truth.classes) - len(predictor.means)))
        return CountEvaluation(
            DetectionTally(truth.subset(indices), [answers[index] for index in indices.tolist()]),
            means,
        )

    def compare(
        self, data: TrainingData, test: LabeledSet, untrained: FeatureStore, headline: str
    ) -> Baselines:
        """Its baseline is among its own figures."""
        return Baselines({}, {})

    def summary(self, figures: Figures) -> Summary:
        if unknown := why_unknown(figures, HEADLINE):
            rough = []
            if figures["n_test"] and figures["n_test_things"]:
                error = percent(figures[HEADLINE], figures)
                rough = [f"On {tested(figures)} the count error is {error}, which is only rough."]
            unknown += " Only fully marked images count."
            return Summary(figures, HEADLINE, unknown, remarks=rough, lower_is_better=True)
        trivial = (
            f"Always answering the mean count would be {percent(figures[BASELINE], figures)} out."
        )
        lines = [trivial, f"{figure(figures, HEADLINE)} on {tested(figures)}"]
        remarks = []
        if "f1" in figures:  # hand counts have no places
            found, right = (percent(figures[key], figures) for key in ("recall", "precision"))
            remarks.append(
                f"It finds {found} of the things (recall), and {right} of its finds are right."
            )
            lines.insert(1, figure(figures, "f1"))
        if figures[HEADLINE] >= figures[BASELINE]:
            remarks.append("Its counts are no better than always answering the mean.")
        leading = {name: meaning for name, meaning in MEANINGS.items() if name in figures}
        return Summary(
            figures, HEADLINE, "", leading, lines, remarks, trivial, lower_is_better=True
        )

    def purpose(self, predictor: Predictor) -> str:
        return f"finds and counts these: {short_list(predictor.classes.tolist(), 30)}."

    def margins(self, data: TrainingData, features: Floats, *, alone: bool = False) -> None:
        """A whole image's features do not tell, so the page offers the most varied images."""

    def label_issues(self, data: TrainingData, test: LabeledSet) -> list[LabelIssue]:
        fitted = self.fit(data, Effort.QUICK)
        truth = marks_within(data.train.subset(fitted.held_out), Regions.of(data.params))
        predicted = fitted.predictor.predictions(
            fitted.predictor.answers_from(fitted.probabilities)
        )
        true = mark_counts(truth)
        excess = contradictions(np.maximum(predicted, true), np.minimum(predicted, true))
        label_issues = []
        for index in np.argsort(-excess.max(axis=1), kind="stable").tolist():
            label = excess[index].argmax()
            if excess[index, label] > 0:
                reason = (
                    f"it has {true[index, label]:,} marks of {truth.classes[label]}, and the other "
                    f"images suggest {predicted[index, label]:,}"
                )
                label_issues.append(LabelIssue(int(fitted.held_out[index]), [], reason))
        return label_issues

    def is_unfinished(self, labeled: LabeledSet) -> Array:
        return np.asarray(~fully_marked(labeled).all(axis=1))

    def batch_size(self, classes: int) -> int:
        """Offer few, so that the next ones are chosen by what these have taught."""
        return FEW_IMAGES

    def arranged(self, guesses: Sequence[str]) -> list[int]:
        """Keep them as they were chosen, the most useful first."""
        return list(range(len(guesses)))

    def advice(self, train: LabeledSet) -> tuple[str, str]:
        return "Finish more images, until you seldom have to mend their rings.", "label"


TASK = CountingTask()
