"""What a model says of one image."""

from typing import Any, NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats
from selftaught.labels.rows import NONE

Size = tuple[int, ...]  # a height and a width


class Found(NamedTuple):
    label: str
    confidence: float
    x: int | None = None  # in the upright picture's pixels, from the top left
    y: int | None = None


class Answer(NamedTuple):
    """Public, apart from `size`, `name` and `id`."""

    found: list[Found]  # the surest first. With one label an image, there is just one
    runner_up: str  # the likeliest class that was not found
    runner_up_confidence: float
    probabilities: Floats
    unfamiliar: bool | None = None  # None if the model cannot tell
    oddness: float | None = None  # in inspection
    reason: str | None = None  # in inspection: spot, colour or whole, or empty if it passes
    maps: Floats | None = None  # (1, rows, columns) of oddness, or log-odds for each class
    counts: dict[str, int] | None = None  # in counting, by class
    size: Size = (0, 0)  # of the picture that its places refer to
    name: str = ""
    id: int | None = None  # None for an image in an array

    @property
    def label(self) -> str:
        return self.found[0].label if self.found else NONE

    @property
    def confidence(self) -> float:
        return self.found[0].confidence if self.found else float(np.prod(1 - self.probabilities))

    @property
    def words(self) -> list[str]:
        """What it comes to, such as ["dent", "stain"] or ["15 pear"]."""
        if self.counts is not None:
            return [f"{count} {name}" for name, count in self.counts.items()]
        return [found.label for found in self.found]

    def rows(self) -> list[dict[str, Any]]:
        """By the columns of `predict --details`."""
        names = "runner_up", "runner_up_confidence", "unfamiliar", "oddness", "reason"
        shared = {name: getattr(self, name) for name in names}
        return [found._asdict() | shared for found in self.found]


def peak(heights: Floats, size: Size) -> tuple[int, int]:
    """The x and y of a map's highest place, in a picture of this size."""
    row, column = np.unravel_index(heights.argmax(), heights.shape)
    return int((column + 0.5) * size[1] / heights.shape[1]), int(
        (row + 0.5) * size[0] / len(heights)
    )


def likeliest(probabilities: Floats, classes: Array) -> list[Answer]:
    """For each row, the answer that finds its likeliest class."""
    best = np.argsort(-probabilities, axis=1, kind="stable")[:, :2]
    names, shares = classes[best].tolist(), np.take_along_axis(probabilities, best, 1).tolist()
    rows = zip(names, shares, probabilities, strict=True)
    return [Answer([Found(n[0], s[0])], n[1], s[1], row) for n, s, row in rows]
