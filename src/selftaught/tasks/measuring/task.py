"""A task that learns from a few images with many marks each, and answers with amounts."""

from collections.abc import Sequence
from typing import ClassVar

from selftaught.core.arrays import Floats
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.baselines import Baselines
from selftaught.evaluation.summary import Figures, Summary, figure, percent, tested, why_unknown
from selftaught.features.store import FeatureStore
from selftaught.tasks.measuring.evaluation import Amount
from selftaught.tasks.task import Task
from selftaught.tasks.training_data import TrainingData

FEW_IMAGES = 4


class MeasuringTask(Task):
    """The part of counting and of outlining that does not depend on what is measured."""

    amount: ClassVar[Amount]
    meanings: ClassVar[dict[str, str]]  # of the figures that follow the headline
    tested_images: ClassVar[str]  # which ones can test

    def compare(
        self, data: TrainingData, test: LabeledSet, untrained: FeatureStore, headline: str
    ) -> Baselines:
        """Its baseline is among its own figures."""
        return Baselines({}, {})

    def summary(self, figures: Figures) -> Summary:
        name, headline = self.amount.name, self.amount.headline
        if unknown := why_unknown(figures, headline):
            rough = []
            if figures["n_test"] and figures["n_untested_classes"] < figures["n_classes"]:
                error = percent(figures[headline], figures)
                rough = [f"On {tested(figures)} the {name} error is {error}, which is only rough."]
            unknown += f" Only {self.tested_images} count."
            return Summary(figures, headline, unknown, remarks=rough, lower_is_better=True)
        baseline = figures[self.amount.baseline]
        trivial = f"Always answering the mean {name} would be {percent(baseline, figures)} out."
        others = {key: meaning for key, meaning in self.meanings.items() if key in figures}
        lines = [trivial, *(figure(figures, key) for key in others)]
        lines.append(f"{figure(figures, headline)} on {tested(figures)}")
        remarks = self.remarks(figures)
        if figures[headline] >= baseline:
            remarks.append(f"Its {name}s are no better than always answering the mean.")
        leading = {headline: f"is how far its {name}s are out ({name} error)"} | others
        return Summary(
            figures, headline, "", leading, lines, remarks, trivial, lower_is_better=True
        )

    def remarks(self, figures: Figures) -> list[str]:
        """Return any more sentences on the figures."""
        return []

    def margins(self, data: TrainingData, features: Floats, *, alone: bool = False) -> None:
        """A whole image's features do not tell, so the page offers the most varied images."""

    def batch_size(self, classes: int) -> int:
        """Offer few, so that the next ones are chosen by what these have taught."""
        return FEW_IMAGES

    def arranged(self, guesses: Sequence[str]) -> list[int]:
        """Keep them as they were chosen, the most useful first."""
        return list(range(len(guesses)))
