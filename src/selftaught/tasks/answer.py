"""What a model says of one image. Each task has its own subclass of `Answer`, in its folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats
from selftaught.io.annotations.label_rows import NONE
from selftaught.io.annotations.shapes import Mark

Size = tuple[int, ...]  # a height and a width
UNSURE, UNFAMILIAR = "_unsure", "_unfamiliar"  # the folders of answers that are not to be trusted


class Found(NamedTuple):
    """A class that was found in an image, and where, if the model can tell."""

    label: str
    confidence: float
    x: int | None = None  # in the upright picture's pixels, from the top left
    y: int | None = None


class Decision(StrEnum):
    """What an answer means for its part: the values of the record's column `decision`."""

    PASS = "pass"
    REJECT = "reject"
    UNSURE = "unsure"
    UNFAMILIAR = "unfamiliar"
    UNREADABLE = "unreadable"
    NONE = ""  # a class or a count, with nothing more to say
    NOT_RECORDED = "not recorded"  # never written: a row of release 0.4.0 lacks the cell


@dataclass
class Answer:
    """A model's answer for one image.

    Its fields, but for the last three, are public, and so are `label`, `confidence`, `oddness`,
    `reason`, `counts` and `mask`. Its methods give what commands, the server and the page show.
    """

    found: list[Found]  # the surest first. With one label an image, there is just one
    runner_up: str  # the likeliest class that was not found
    runner_up_confidence: float
    probabilities: Floats  # (classes,)
    unfamiliar: bool | None = None  # whether it is out of distribution. None if it cannot be told
    maps: Floats | None = None  # (1 or classes, rows, columns) of anomaly scores or log-odds
    size: Size = (0, 0)  # of the picture that its positions refer to
    name: str = ""
    id: int | None = None  # None for an image in an array

    @property
    def label(self) -> str:
        """The surest class that was found."""
        return self.found[0].label if self.found else NONE

    @property
    def confidence(self) -> float:
        """The chance that `label` is right."""
        return self.found[0].confidence if self.found else float(np.prod(1 - self.probabilities))

    @property
    def oddness(self) -> float | None:
        """In inspection, the image's anomaly score."""
        return None

    @property
    def reason(self) -> str | None:
        """In inspection, why the part is rejected: spot, colour or whole. Empty if it passes."""
        return None

    @property
    def counts(self) -> dict[str, int] | None:
        """In counting, the number of objects of each class."""
        return None

    @property
    def mask(self) -> Array | None:
        """In outlining, each pixel's class (height, width) from 1, or 0 for the background."""
        return None

    @property
    def numbers(self) -> Array | None:
        """In outlining, each pixel's piece (height, width) from 1, or 0 for the background."""
        return None

    @property
    def words(self) -> list[str]:
        """The answer in brief, such as ["dent", "stain"] or ["15 pear"]."""
        return [found.label for found in self.found]

    @property
    def remark(self) -> str:
        """What the user should hear of how it was reached, as the end of "The picture ..."."""
        return ""

    def rows(self, details: bool) -> list[dict[str, Any]]:
        """Return its rows in `predict`, by column. The predictor says which columns there are."""
        if not details:  # millions of rows may come this way
            return [
                {"label": label, "confidence": confidence, "unfamiliar": self.unfamiliar}
                for label, confidence, _, _ in self.found
            ]
        names = "runner_up", "runner_up_confidence", "unfamiliar", "oddness", "reason"
        shared = {name: getattr(self, name) for name in names}
        return [found._asdict() | shared for found in self.found]

    def as_json(self) -> dict[str, Any]:
        """Return what the server says of it: its first detailed row, and all that was found."""
        first, *_ = Answer.rows(self, details=True) or [{}]
        return first | {"found": [found._asdict() for found in self.found]}

    def record_cells(self) -> dict[str, str]:
        """Return its numbers in the record, by column."""
        return {"confidence": f"{self.confidence:.4f}"}

    def decision(self, min_confidence: float) -> Decision:
        """Return what is to be done with the image, such as showing it to a person."""
        if self.unfamiliar:
            return Decision.UNFAMILIAR
        is_sure = all(found.confidence >= min_confidence for found in self.found)
        return Decision.NONE if is_sure else Decision.UNSURE

    def sorting(self, min_confidence: float) -> tuple[list[str], str | None]:
        """Return the classes under which `sort` files it, and any folder for doubtful answers."""
        if self.unfamiliar:
            return [], UNFAMILIAR
        sure = [found.label for found in self.found if found.confidence >= min_confidence]
        return sure, UNSURE if len(sure) < len(self.found) else None

    @property
    def rings(self) -> list[Found]:
        """What its picture points at."""
        return [found for found in self.found if found.x is not None]

    @property
    def marks(self) -> list[Mark]:
        """What it found, as marks that a person could have made."""
        return [
            (label, (x, y, 0, 0), "")
            for label, _, x, y in self.found
            if x is not None and y is not None and label != NONE
        ]

    def heat_map(self) -> tuple[Floats, str]:
        """Return the heat map (rows, columns), from 0 to 1, and what a half stands for."""
        return np.zeros((1, 1), np.float32), ""

    @property
    def caption(self) -> str:
        """The text below its picture."""
        return ", ".join(self.words)

    def is_like(self, other: "Answer") -> bool:
        """Return whether another answer for the same image says the same."""
        return sorted(self.words) == sorted(other.words)

    def difference(self, other: "Answer") -> float:
        """Return how far another answer for the same image is from this one, from 0 to 1."""
        return float(np.abs(self.probabilities - other.probabilities).max())


def peak(heights: Floats, size: Size) -> tuple[int, int]:
    """Return the x and y of a map's highest cell, in a picture of this height and width."""
    row, column = np.unravel_index(heights.argmax(), heights.shape)
    x = (column + 0.5) * size[1] / heights.shape[1]
    y = (row + 0.5) * size[0] / heights.shape[0]
    return int(x), int(y)


def top_two(
    probabilities: Floats, classes: Array
) -> Iterator[tuple[list[Found], str, float, Floats]]:
    """Yield, for each row of probabilities (images, classes), the first four fields of the answer
    that finds its likeliest class."""
    best = np.argsort(-probabilities, axis=1, kind="stable")[:, :2]
    all_names = classes[best].tolist()
    all_shares = np.take_along_axis(probabilities, best, axis=1).tolist()
    for names, shares, row in zip(all_names, all_shares, probabilities, strict=True):
        yield [Found(names[0], shares[0])], names[1], shares[1], row
