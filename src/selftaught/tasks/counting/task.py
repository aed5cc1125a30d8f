"""The counting task: finding every object of each class."""

from typing import ClassVar

import numpy as np

from selftaught.core.arrays import Array
from selftaught.core.errors import short_list
from selftaught.core.params import Params
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.summary import Figures, percent
from selftaught.features.regions import Regions
from selftaught.tasks.counting.evaluation import COUNT, CountEvaluation
from selftaught.tasks.counting.fitting import contradictions, fit_counter
from selftaught.tasks.counting.predictor import CountPredictor
from selftaught.tasks.detection_tally import DetectionTally, fully_marked, mark_counts, marks_within
from selftaught.tasks.measuring.task import MeasuringTask
from selftaught.tasks.predictor import Predictor
from selftaught.tasks.task import LabelIssue, Predictions
from selftaught.tasks.training_data import Effort, Fitted, TrainingData


class CountingTask(MeasuringTask):
    """Counting, which learns only from images on which every object is marked."""

    amount = COUNT
    meanings: ClassVar = {"f1": "is how well its places match the marked ones (F1)"}
    tested_images = "fully marked images"
    validated = COUNT.headline, "f1"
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
        return CountEvaluation.of(
            DetectionTally(truth.subset(indices), [answers[index] for index in indices.tolist()]),
            means,
        )

    def remarks(self, figures: Figures) -> list[str]:
        if "f1" not in figures:  # hand counts have no places
            return []
        found, right = (percent(figures[key], figures) for key in ("recall", "precision"))
        return [f"It finds {found} of the things (recall), and {right} of its finds are right."]

    def purpose(self, predictor: Predictor) -> str:
        return f"finds and counts these: {short_list(predictor.classes.tolist(), 30)}."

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

    def advice(self, train: LabeledSet) -> tuple[str, str]:
        return "Finish more images, until you seldom have to mend their rings.", "label"


TASK = CountingTask()
