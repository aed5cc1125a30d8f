"""The figures of a model that outlines. Only finished images are in them. Areas are in pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from selftaught.core.arrays import Floats, Integers
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.detection import DRAWS
from selftaught.features.regions import Regions
from selftaught.tasks.answer import Answer
from selftaught.tasks.measuring.evaluation import Amount, AmountEvaluation
from selftaught.tasks.segmentation.truth import painted

AREA = Amount("area", "measured", "pixels", " px")


@dataclass(frozen=True)
class OutlineEvaluation(AmountEvaluation):
    """Predicted areas beside the true ones."""

    amount = AREA
    overlap: Integers

    @classmethod
    def of(
        cls, truth: LabeledSet, answers: Sequence[Answer], regions: Regions, means: Floats
    ) -> Self:
        """Compare the answers with finished images. `means` (classes,) are shares."""
        count = 1 + len(truth.classes)
        areas = np.zeros((3, len(truth), count), int)
        for index, answer in enumerate(answers):
            mask = answer.mask
            assert mask is not None
            is_heeded = regions.mask((len(mask), mask.shape[1]))
            true, predicted = painted(truth, index, mask.shape, 0)[is_heeded], mask[is_heeded]
            for table, labels in zip(
                areas, (true, predicted, true[true == predicted]), strict=True
            ):
                table[index] = np.bincount(labels, minlength=count)
        true, predicted, overlap = areas[..., 1:]
        trivial = np.outer(areas[0].sum(axis=1), means)
        return cls(truth, true, predicted, trivial, np.ones(true.shape, bool), overlap)

    def place_figures(self, classes: Integers) -> dict[str, float]:
        found = self._iou(classes) | self.ratio("recall", self.overlap, self.true, classes)
        return found | self.ratio("precision", self.overlap, self.predicted, classes)

    def confidence(self, image: int, label: int) -> float:
        """The IoU stands for it."""
        union = self.true + self.predicted - self.overlap
        return float(self.overlap[image, label] / union[image, label])

    def further_columns(self) -> dict[str, Integers]:
        return {"overlap": self.overlap}

    def _iou(self, classes: Integers) -> dict[str, float]:
        """The mean over the classes that occur, with its interval from a bootstrap of groups."""
        members = np.unique(self.truth.groups, return_inverse=True)[1]
        count = members.max() + 1
        drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), DRAWS)
        weights = np.vstack([np.ones(count), drawn])[:, members]
        overlap = weights @ self.overlap[:, classes]
        union = weights @ (self.true + self.predicted - self.overlap)[:, classes]
        own, *others = (overlap / union.clip(min=1)).sum(axis=1) / (union > 0).sum(axis=1).clip(
            min=1
        )
        low, high = np.quantile(others, [0.025, 0.975]).tolist()
        return {
            "iou": float(own),
            "iou_low": min(low, float(own)),
            "iou_high": max(high, float(own)),
        }
