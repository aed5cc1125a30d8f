"""A model's answers beside the truth. Every figure, table and picture comes from one of these."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.evaluation.contest import Contest

COLUMNS = "file", "label", "confidence", "true_label"
MOST_PAIRS = 12

Outcomes = Mapping[Hashable, tuple[bool, int]]  # for each decision: whether right, and its thing


class Mistake(NamedTuple):
    row: int  # of the stored images
    name: str
    truth: str
    said: str
    confidence: float


class Judgement(ABC):
    figures: dict[str, float]
    pairs: Integers  # rows of test images beside their look-alikes, if those flatter the figures

    @abstractmethod
    def compared(self) -> tuple[Array, Array]:
        """What was said of each image that the figures come from, and what is true of it."""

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
    def outcomes(self) -> Outcomes: ...

    @abstractmethod
    def confidences(self) -> tuple[Floats, Array]:
        """Of the answers that could go unchecked, and whether each is right."""

    @abstractmethod
    def draw_classes(self, path: Path, title: str) -> None: ...

    @abstractmethod
    def draw_tradeoff(self, path: Path) -> None: ...

    def recorded(self, rows: Iterable[Mapping[str, str]]) -> Outcomes:
        """The outcomes of an earlier run's predictions.csv, as far as it tells them."""
        return {}

    def contest(self, earlier: Outcomes) -> Contest:
        both = [(earlier[k][0], *now) for k, now in self.outcomes().items() if k in earlier]
        was_right, is_right, things = np.array(both, np.uint64).reshape(-1, 3).T
        return Contest.of(was_right > 0, is_right > 0, things)


def surest_of_each(sureness: Floats, things: Array, count: int) -> Integers:
    """Places of the mistakes, which are those above 0. One for each thing, the surest first."""
    order = np.argsort(-sureness, kind="stable")[: np.count_nonzero(sureness)]
    return order[np.sort(np.unique(things[order], return_index=True)[1])][:count]
