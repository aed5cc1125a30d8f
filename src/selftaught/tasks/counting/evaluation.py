"""The figures of a model that counts. Only fully marked images and classes are in them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from selftaught.core.arrays import Floats, Integers
from selftaught.evaluation.metrics import with_interval
from selftaught.tasks.detection_tally import DetectionTally
from selftaught.tasks.measuring.evaluation import Amount, AmountEvaluation

COUNT = Amount("count", "counted", "count")


@dataclass(frozen=True)
class CountEvaluation(AmountEvaluation):
    """Predicted counts and positions, beside the marks."""

    amount = COUNT
    tally: DetectionTally

    @classmethod
    def of(cls, tally: DetectionTally, means: Floats) -> Self:
        """`means` (classes,) are those of the training counts."""
        is_known = tally.is_known
        return cls(tally.truth, tally.true, tally.predicted, means * is_known, is_known, tally)

    def further_figures(self) -> dict[str, float]:
        """`accuracy` is the share of images with every count exact."""
        found = with_interval("accuracy", self.misses.sum(axis=1) == 0, self.truth.groups)
        return found | {"n_test_things": int(self.true.sum())}

    def place_figures(self, classes: Integers) -> dict[str, float]:
        if np.isnan(self.truth.marks).any():  # hand counts have no places
            return {}
        found = self.tally.f1(classes) | self.ratio("recall", self.tally.right, self.true, classes)
        return found | self.ratio("precision", self.tally.right, self.predicted, classes)

    def confidence(self, image: int, label: int) -> float:
        name = self.truth.classes[label]
        confidences = [f.confidence for f in self.tally.answers[image].found if f.label == name]
        return float(np.mean(confidences or 0.5))
