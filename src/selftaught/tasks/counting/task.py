"""Counting."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from selftaught.config.params import Params
from selftaught.core.arrays import Array, Floats
from selftaught.core.errors import listing
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.baselines import Comparison
from selftaught.evaluation.places import size_of
from selftaught.evaluation.verdict import Figures, Verdict, figure, percent, tested, why_unknown
from selftaught.features.store import FeatureStore
from selftaught.tasks.counting.fitting import contradictions, fit_counter
from selftaught.tasks.counting.judging import BASELINE, HEADLINE, Counted
from selftaught.tasks.counting.predictor import Counter
from selftaught.tasks.counting.sizing import DETAILS, crowded, detail_for_things
from selftaught.tasks.lesson import Effort, Fitted, Lesson
from selftaught.tasks.predictor import Predictor
from selftaught.tasks.tally import Tally, fully_marked, mark_counts
from selftaught.tasks.task import Doubt, Task, Trial

FEW_IMAGES = 4
MEANINGS = {
    HEADLINE: "is how far its counts are out (count error)",
    "f1": "is how well its places match the marked ones (F1)",
}


class Counting(Task):
    validated = HEADLINE, "f1"
    name = "counting"

    def lacking(self, train: LabeledSet, params: Params) -> str:
        if (mark_counts(train) * fully_marked(train)).any():
            return ""
        return "needs an image on which every thing is marked, and that is confirmed as finished"

    def fit(self, lesson: Lesson, effort: Effort) -> Fitted:
        return fit_counter(lesson, effort)

    def judge(self, trial: Trial) -> Counted:
        predictor, answers, truth = trial
        assert isinstance(predictor, Counter)
        places = np.flatnonzero(fully_marked(truth).any(axis=1))
        means = np.pad(predictor.means, (0, len(truth.classes) - len(predictor.means)))
        return Counted(
            Tally(truth.part(places), [answers[place] for place in places.tolist()]), means
        )

    def compare(
        self, lesson: Lesson, test: LabeledSet, untrained: FeatureStore, headline: str
    ) -> Comparison:
        """Its baseline is among its own figures."""
        return Comparison({}, {})

    def verdict(self, figures: Figures) -> Verdict:
        if unknown := why_unknown(figures, HEADLINE):
            return Verdict(
                figures, HEADLINE, f"{unknown} Only fully marked images count.", is_error=True
            )
        trivial = (
            f"Always answering the mean count would be {percent(figures[BASELINE], figures)} out."
        )
        found, right = (percent(figures[key], figures) for key in ("recall", "precision"))
        remarks = [f"It finds {found} of the things (recall), and {right} of its finds are right."]
        if figures[HEADLINE] >= figures[BASELINE]:
            remarks.append("Its counts are no better than always answering the mean.")
        lines = [
            trivial,
            figure(figures, "f1"),
            f"{figure(figures, HEADLINE)} on {tested(figures)}",
        ]
        return Verdict(figures, HEADLINE, "", MEANINGS, lines, remarks, trivial, is_error=True)

    def purpose(self, predictor: Predictor) -> str:
        return f"finds and counts these: {listing(predictor.classes.tolist(), 30)}."

    def leads(self, lesson: Lesson, features: Floats, *, alone: bool = False) -> None:
        """A whole image's features do not tell, so the page offers the most varied images."""

    def doubts(self, lesson: Lesson, test: LabeledSet) -> list[Doubt]:
        fitted = self.fit(lesson, Effort.QUICK)
        truth = lesson.train.part(fitted.held_out)
        said = fitted.predictor.predictions(fitted.predictor.worded(fitted.probabilities))
        true = mark_counts(truth)
        excess = contradictions(np.maximum(said, true), np.minimum(said, true))
        doubts = []
        for place in np.argsort(-excess.max(axis=1), kind="stable").tolist():
            if excess[place, label := excess[place].argmax()] > 0:
                reason = (
                    f"it has {true[place, label]:,} marks of {truth.classes[label]}, and the other "
                    f"images suggest {said[place, label]:,}"
                )
                doubts.append(Doubt(int(fitted.held_out[place]), [], reason))
        return doubts

    def is_unfinished(self, labeled: LabeledSet) -> Array:
        return np.asarray(~fully_marked(labeled).all(axis=1))

    def initial_detail(self, marks: Callable[[], Mapping[str, list[Floats]]], usual: int) -> int:
        """Enough for the smallest class, as far as the training images' marks tell."""
        smallest = min((size_of(boxes)[0] for boxes in marks().values()), default=np.inf)
        return max(DETAILS[0], usual) if np.isinf(smallest) else detail_for_things(smallest)

    def detail(self, training: Callable[[], tuple[LabeledSet, Array]], present: int) -> int:
        sizes = crowded(*training(), present)
        return detail_for_things(min(sizes.values())) if sizes else present

    def batch_size(self, classes: int) -> int:
        """Few, so that the next ones are chosen by what these have taught."""
        return FEW_IMAGES

    def arranged(self, guesses: Sequence[str]) -> list[int]:
        """As they were chosen, the most useful first."""
        return list(range(len(guesses)))

    def advice(self, train: LabeledSet) -> tuple[str, str]:
        return "Finish more images, until you seldom have to mend their rings.", "label"


TASK = Counting()
