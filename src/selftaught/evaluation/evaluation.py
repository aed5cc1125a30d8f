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
    row: int  # of the stored images
    name: str
    truth: str
    said: str
    confidence: float


class Evaluation(ABC):
    figures: dict[str, float]

    @abstractmethod
    def by_class(self) -> list[dict[str, object]]:
        """The rows of recall.csv: `class`, `recall` with its interval, `images`, and any more."""

    @abstractmethod
    def by_image(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        """The header and the rows of predictions.csv."""

    @abstractmethod
    def worst(self, count: int) -> list[Mistake]:
        """The most confident first, and each thing once."""

    @abstractmethod
    def errors(self) -> Errors:
        """How many each image has: a wrong name, wrong classes, or things too many or too few."""

    @abstractmethod
    def recorded_errors(self, rows: Iterable[Mapping[str, str]]) -> Errors:
        """The same for the answers in an earlier run's predictions.csv, by today's labels."""

    @abstractmethod
    def confidences(self) -> tuple[Floats, Array, Array]:
        """Of the answers that could go unchecked, with whether each is right, and its group."""

    @abstractmethod
    def draw_classes(self, path: Path, title: str) -> None: ...

    @abstractmethod
    def draw_tradeoff(self, path: Path) -> None: ...


def errors_by_row(
    truth: LabeledSet, counts: Array, is_known: Array | slice = slice(None)
) -> Errors:
    """From the number of errors in each of the images."""
    rows, *columns = (x[is_known].tolist() for x in (truth.rows, counts.astype(int), truth.groups))
    return dict(zip(rows, zip(*columns, strict=True), strict=True))


def recorded_cells(
    rows: Iterable[Mapping[str, str]], truth: LabeledSet
) -> Iterator[tuple[int, int | None, Mapping[str, str]]]:
    """Each row of a predictions.csv that is about one of these images: the image's index, that of
    the row's class, if today has that, and the row."""
    images = {as_text(name.decode()): index for index, name in enumerate(truth.names.tolist())}
    classes = {as_text(name): index for index, name in enumerate(truth.classes.tolist())}
    return ((images[r["file"]], classes.get(r["label"]), r) for r in rows if r["file"] in images)


def surest_of_each(sureness: Floats, things: Array, count: int) -> Integers:
    """Places of the mistakes, which are those above 0. One for each thing, the surest first."""
    order = np.argsort(-sureness, kind="stable")[: np.count_nonzero(sureness)]
    return order[np.sort(np.unique(things[order], return_index=True)[1])][:count]
