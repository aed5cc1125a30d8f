"""Evaluating a model that gives each image one label."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.evaluation import (
    COLUMNS,
    Evaluation,
    Mistake,
    errors_by_row,
    recorded_cells,
    surest_of_each,
)
from selftaught.evaluation.mcnemar import Errors
from selftaught.evaluation.metrics import accuracies, class_row, with_interval


class SingleLabelEvaluation(Evaluation):
    """The likeliest classes of `probabilities` (images, classes), beside the true labels."""

    def __init__(self, truth: LabeledSet, probabilities: Floats) -> None:
        self.truth = truth
        self.predicted = probabilities.argmax(axis=1)
        self.confidence = probabilities.max(axis=1)
        self.is_right = self.predicted == truth.labels
        n_classes = probabilities.shape[1]
        self.figures = accuracies(self.predicted, truth.labels, truth.groups) | {
            "majority_accuracy": float(np.bincount(truth.labels).max() / len(truth)),
            "n_test": len(truth),
            "n_test_classes": len(np.unique(truth.labels)),
            "n_test_groups": len(np.unique(truth.groups)),
            "n_classes": n_classes,
            "n_untested_classes": len(np.setdiff1d(np.arange(n_classes), truth.labels)),
        }

    def by_class(self) -> list[dict[str, object]]:
        truth = self.truth
        rows = []
        for label in np.unique(truth.labels):
            in_class = truth.labels == label
            recall = with_interval("recall", self.is_right[in_class], truth.groups[in_class])
            rows.append(class_row(str(truth.classes[label]), int(in_class.sum()), recall))
        return rows

    def by_image(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        truth = self.truth
        return COLUMNS, zip(
            (name.decode() for name in truth.names.tolist()),
            truth.classes[self.predicted].tolist(),
            (f"{share:.4f}" for share in self.confidence.tolist()),
            truth.classes[truth.labels].tolist(),
            strict=True,
        )

    def worst(self, count: int) -> list[Mistake]:
        truth, names = self.truth, self.truth.classes
        return [
            Mistake(
                truth.rows[i],
                truth.names[i].decode(),
                names[truth.labels[i]],
                names[self.predicted[i]],
                self.confidence[i],
            )
            for i in surest_of_each(self.confidence * ~self.is_right, truth.groups, count)
        ]

    def errors(self) -> Errors:
        return errors_by_row(self.truth, ~self._are_right(self.predicted))

    def recorded_errors(self, rows: Iterable[Mapping[str, str]]) -> Errors:
        predicted = np.full(len(self.truth), -1)
        for image, label, _ in recorded_cells(rows, self.truth):
            predicted[image] = -1 if label is None else label  # a class may have been renamed
        return errors_by_row(self.truth, ~self._are_right(predicted), predicted >= 0)

    def _are_right(self, predicted: Integers) -> Array:
        return np.asarray(predicted == self.truth.labels)

    def confidences(self) -> tuple[Floats, Array, Array]:
        return self.confidence, self.is_right, self.truth.groups

    def draw_classes(self, path: Path, title: str) -> None:
        from selftaught.evaluation.plots.classifier import plot_confusion

        size = len(self.truth.classes)
        counts = np.bincount(self.truth.labels * size + self.predicted, minlength=size**2)
        plot_confusion(path, counts.reshape(size, size), self.truth.classes, title)

    def draw_tradeoff(self, path: Path) -> None:
        from selftaught.evaluation.plots.classifier import plot_sorting

        plot_sorting(path, *self.confidences())
