"""The figures of a model that outlines. Only finished images are in them. Areas are in pixels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.detection import DRAWS, ratio_with_interval
from selftaught.evaluation.evaluation import (
    Evaluation,
    Mistake,
    errors_by_row,
    recorded_cells,
    surest_of_each,
)
from selftaught.evaluation.mcnemar import Errors
from selftaught.evaluation.metrics import class_row
from selftaught.features.regions import Regions
from selftaught.tasks.answer import Answer
from selftaught.tasks.segmentation.truth import painted

HEADLINE = "area_error"
BASELINE = f"mean_{HEADLINE}"


@dataclass(frozen=True)
class OutlineEvaluation(Evaluation):
    """Predicted areas beside the true ones. Its tables are (images, classes)."""

    truth: LabeledSet
    true: Integers
    predicted: Integers
    overlap: Integers
    trivial: Floats  # the areas, if each class had its mean share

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
        return cls(truth, true, predicted, overlap, np.outer(areas[0].sum(axis=1), means))

    @cached_property
    def misses(self) -> Integers:
        return np.asarray(np.abs(self.predicted - self.true))

    @cached_property
    def figures(self) -> dict[str, float]:  # type: ignore[override]
        """In `iou` each class counts equally, and in `area_error` each pixel."""
        groups = self.truth.groups
        found: dict[str, float] = {"n_test": len(groups), "n_test_groups": len(np.unique(groups))}
        if not len(groups):
            return found
        count = len(self.truth.classes)
        found |= self._figures_of(np.arange(count))
        return found | {
            "n_classes": count,
            "n_untested_classes": int(np.sum(~self.true.any(axis=0))),
        }

    def _figures_of(self, classes: Integers) -> dict[str, float]:
        def ratio(name: str, parts: Array, wholes: Array) -> dict[str, float]:
            sums = (table[:, classes].sum(axis=1) for table in (parts, wholes))
            return ratio_with_interval(name, next(sums), next(sums), self.truth.groups)

        found = ratio(HEADLINE, self.misses, self.true) | self._iou(classes)
        found |= ratio("recall", self.overlap, self.true)
        found |= ratio("precision", self.overlap, self.predicted)
        trivial = np.abs(self.trivial - self.true)[:, classes].sum()
        return found | {BASELINE: float(trivial / max(1, self.true[:, classes].sum()))}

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

    def by_class(self) -> list[dict[str, object]]:
        classes = self.truth.classes.tolist()
        return [
            class_row(classes[label], len(self.truth), self._figures_of(np.array([label])))
            for label in np.flatnonzero(self.true.any(axis=0))
        ]

    def by_image(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        truth, tables = self.truth, (self.predicted, self.true, self.overlap)
        rows = (
            (truth.names[i].decode(), truth.classes[n], *(table[i, n] for table in tables))
            for i, n in product(range(len(truth)), range(len(truth.classes)))
        )
        return ("file", "label", "pixels", "true_pixels", "overlap"), rows

    def worst(self, count: int) -> list[Mistake]:
        """Mistakes are ranked by how far the area is out. The overlap stands for the confidence."""
        truth = self.truth

        def mistake(image: int) -> Mistake:
            cell = image, self.misses[image].argmax()
            name = truth.classes[cell[1]]
            true, predicted = (f"{t[cell]:,} px {name}" for t in (self.true, self.predicted))
            iou = self.overlap[cell] / (self.true + self.predicted - self.overlap)[cell]
            return Mistake(truth.rows[image], truth.names[image].decode(), true, predicted, iou)

        errors = self.misses.max(axis=1, initial=0).astype(float)
        return list(map(mistake, surest_of_each(errors, truth.groups, count)))

    def errors(self) -> Errors:
        return errors_by_row(self.truth, self.misses.sum(axis=1))

    def recorded_errors(self, rows: Iterable[Mapping[str, str]]) -> Errors:
        predicted = self.predicted.copy()
        is_recorded = np.zeros(len(predicted), bool)
        for image, label, row in recorded_cells(rows, self.truth):
            if label is not None:
                predicted[image, label] = int(row["pixels"])
                is_recorded[image] = True
        return errors_by_row(self.truth, np.abs(predicted - self.true).sum(axis=1), is_recorded)

    def confidences(self) -> tuple[Floats, Array, Array]:
        """An area has no confidence, so these are empty."""
        return np.empty(0), np.empty(0, bool), np.empty(0, int)

    def draw_classes(self, path: Path, title: str) -> None:
        from selftaught.tasks.segmentation.plots import plot_areas

        plot_areas(path, self.true, self.predicted, self.truth.classes, title)

    def draw_tradeoff(self, path: Path) -> None:
        from selftaught.tasks.segmentation.plots import plot_areas

        title = "How far each area is out"
        plot_areas(path, self.true, self.predicted, self.truth.classes, title, as_errors=True)
