"""A model's answers beside the truth. Every figure, table and picture comes from one of these."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.storage import as_text
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.mcnemar import Errors

COLUMNS = "file", "label", "confidence", "true_label"
MOST_PAIRS = 12


class Mistake(NamedTuple):
    """A wrong answer for a test image, in words."""

    row: int  # of the stored images
    name: str
    truth: str
    predicted: str
    confidence: float


class Evaluation(ABC):
    """A task's answers on a test set. `figures` are its metrics, by their names in figures.json."""

    figures: dict[str, float]

    @abstractmethod
    def by_class(self) -> list[dict[str, object]]:
        """Return the rows of recall.csv: `class`, `recall` with its interval, `images`, and any
        more."""

    @abstractmethod
    def by_image(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        """Return the header and the rows of predictions.csv."""

    @abstractmethod
    def worst(self, count: int) -> list[Mistake]:
        """Return the worst mistakes, the most confident first, and at most one of each group."""

    @abstractmethod
    def errors(self) -> Errors:
        """Return each image's number of errors: a wrong label, wrong classes, or miscounted
        objects."""

    @abstractmethod
    def recorded_errors(self, rows: Iterable[Mapping[str, str]]) -> Errors:
        """Return `errors` for the rows of an earlier run's predictions.csv, by today's labels."""

    @abstractmethod
    def confidences(self) -> tuple[Floats, Array, Array]:
        """Return the confidence of each answer that could go unchecked, whether it is right, and
        its group."""

    @abstractmethod
    def draw_classes(self, path: Path, title: str) -> None:
        """Draw the confusion matrix, or what stands in for it."""

    @abstractmethod
    def draw_tradeoff(self, path: Path) -> None:
        """Draw what one kind of error costs in the other."""


def errors_by_row(
    truth: LabeledSet, counts: Array, is_known: Array | slice = slice(None)
) -> Errors:
    """Return the `Errors` of the known images, from the number of errors (images,) in each."""
    rows = truth.rows[is_known].tolist()
    errors = counts.astype(int)[is_known].tolist()
    groups = truth.groups[is_known].tolist()
    return dict(zip(rows, zip(errors, groups, strict=True), strict=True))


def recorded_cells(
    rows: Iterable[Mapping[str, str]], truth: LabeledSet
) -> Iterator[tuple[int, int | None, Mapping[str, str]]]:
    """Yield, for each row of a predictions.csv that is about one of these images: the image's
    index, the index of the row's class if that still exists, and the row."""
    images = {as_text(name.decode()): index for index, name in enumerate(truth.names.tolist())}
    classes = {as_text(name): index for index, name in enumerate(truth.classes.tolist())}
    return ((images[r["file"]], classes.get(r["label"]), r) for r in rows if r["file"] in images)


def surest_of_each(confidence: Floats, groups: Array, count: int) -> Integers:
    """Return the indices of the mistakes, whose `confidence` is above 0: one of each group, the
    most confident first."""
    order = np.argsort(-confidence, kind="stable")[: np.count_nonzero(confidence)]
    _, firsts = np.unique(groups[order], return_index=True)
    return order[np.sort(firsts)][:count]
