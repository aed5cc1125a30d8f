"""The figures of a model that counts. Only fully marked images and classes are in them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.evaluation.evaluation import (
    Evaluation,
    Mistake,
    errors_by_row,
    recorded_cells,
    surest_of_each,
)
from selftaught.evaluation.mcnemar import Errors
from selftaught.evaluation.metrics import class_row, with_interval
from selftaught.tasks.detection_tally import DetectionTally

HEADLINE = "count_error"
BASELINE = f"mean_{HEADLINE}"


@dataclass(frozen=True)
class CountEvaluation(Evaluation):
    """Predicted counts and positions, beside the marks."""

    tally: DetectionTally
    means: Floats  # of the training counts, for each class

    @cached_property
    def miscounts(self) -> Integers:
        return np.asarray(np.abs(self.tally.predicted - self.tally.true))

    @cached_property
    def figures(self) -> dict[str, float]:  # type: ignore[override]
        """Each object counts equally. `accuracy` is the share of images with every count exact."""
        tally, groups = self.tally, self.tally.truth.groups
        found: dict[str, float] = {"n_test": len(groups), "n_test_groups": len(np.unique(groups))}
        if not len(groups):
            return found
        found |= with_interval("accuracy", self.miscounts.sum(axis=1) == 0, groups)
        found |= self._figures_of(np.arange(len(self.means)))
        return found | {
            "n_test_things": int(tally.true.sum()),
            "n_classes": len(self.means),
            "n_untested_classes": int(np.sum(~tally.true.any(axis=0))),
        }

    def _figures_of(self, classes: Integers) -> dict[str, float]:
        tally = self.tally
        trivial = np.abs(self.means - tally.true) * tally.is_known
        found = tally.ratio(HEADLINE, self.miscounts, tally.true, classes)
        if not np.isnan(tally.truth.marks).any():  # hand counts have no places
            found |= tally.f1(classes)
            found |= tally.ratio("recall", tally.right, tally.true, classes)
            found |= tally.ratio("precision", tally.right, tally.predicted, classes)
        baseline = trivial[:, classes].sum() / max(1, tally.true[:, classes].sum())
        return found | {BASELINE: float(baseline)}

    def by_class(self) -> list[dict[str, object]]:
        classes = self.tally.truth.classes.tolist()
        is_known = self.tally.is_known
        return [
            class_row(
                classes[label], int(is_known[:, label].sum()), self._figures_of(np.array([label]))
            )
            for label in np.flatnonzero(self.tally.true.any(axis=0))
        ]

    def by_image(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        tally, truth = self.tally, self.tally.truth
        rows = (
            (truth.names[i].decode(), truth.classes[n], tally.predicted[i, n], tally.true[i, n])
            for i, n in np.argwhere(tally.is_known)
        )
        return ("file", "label", "count", "true_count"), rows

    def worst(self, count: int) -> list[Mistake]:
        """Mistakes are ranked by how far the count is out."""
        tally, truth = self.tally, self.tally.truth

        def mistake(image: int) -> Mistake:
            label = self.miscounts[image].argmax()
            name = truth.classes[label]
            true, predicted = (
                f"{counts[image, label]:,} {name}" for counts in (tally.true, tally.predicted)
            )
            confidences = [f.confidence for f in tally.answers[image].found if f.label == name]
            file = truth.names[image].decode()
            mean = float(np.mean(confidences or 0.5))
            return Mistake(truth.rows[image], file, true, predicted, mean)

        errors = self.miscounts.max(axis=1, initial=0).astype(float)
        return list(map(mistake, surest_of_each(errors, truth.groups, count)))

    def errors(self) -> Errors:
        return errors_by_row(self.tally.truth, self.miscounts.sum(axis=1))

    def recorded_errors(self, rows: Iterable[Mapping[str, str]]) -> Errors:
        tally = self.tally
        predicted = tally.predicted.copy()
        is_recorded = np.zeros(len(tally.predicted), bool)
        for image, label, row in recorded_cells(rows, tally.truth):
            if label is not None and tally.is_known[image, label]:
                predicted[image, label] = int(row["count"])
                is_recorded[image] = True
        return errors_by_row(tally.truth, np.abs(predicted - tally.true).sum(axis=1), is_recorded)

    def confidences(self) -> tuple[Floats, Array, Array]:
        """A count has no confidence, so these are empty."""
        return np.empty(0), np.empty(0, bool), np.empty(0, int)

    def draw_classes(self, path: Path, title: str) -> None:
        from selftaught.tasks.counting.plots import plot_counts

        plot_counts(path, self.tally, title)

    def draw_tradeoff(self, path: Path) -> None:
        from selftaught.tasks.counting.plots import plot_counts

        plot_counts(path, self.tally, "How far each count is out", as_errors=True)
