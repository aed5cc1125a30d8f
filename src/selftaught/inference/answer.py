"""What a model says of one image."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats

Size = tuple[int, ...]  # a height and a width


class Found(NamedTuple):
    label: str
    confidence: float
    x: int | None = None  # in the upright picture's pixels, from the top left
    y: int | None = None


class Answer(NamedTuple):
    """Public, apart from `name` and `id`."""

    found: list[Found]  # the surest first. Only with several labels can there be more than one
    runner_up: str  # the likeliest class that was not found
    runner_up_confidence: float
    unfamiliar: bool | None  # None if the model cannot tell
    oddness: float | None  # in inspection
    probabilities: Floats
    maps: Floats | None  # (1, rows, columns) of oddness, or a map of log-odds for each class
    name: str = ""
    id: int | None = None  # None for an image in an array

    @property
    def label(self) -> str:
        return self.found[0].label

    @property
    def confidence(self) -> float:
        return self.found[0].confidence

    def rows(self) -> list[dict[str, Any]]:
        """By the columns of `predict --details`."""
        names = "runner_up", "runner_up_confidence", "unfamiliar", "oddness"
        shared = {name: getattr(self, name) for name in names}
        return [found._asdict() | shared for found in self.found]


def peak(heights: Floats, size: Size) -> tuple[int, int]:
    """The x and y of a map's highest place, in a picture of this size."""
    row, column = np.unravel_index(heights.argmax(), heights.shape)
    return int((column + 0.5) * size[1] / heights.shape[1]), int(
        (row + 0.5) * size[0] / len(heights)
    )


def best_two(probabilities: Floats, classes: Array) -> list[tuple[list[Found], str, float]]:
    """For each row, the one class found, the runner-up, and its confidence."""
    best = np.argsort(-probabilities, axis=1, kind="stable")[:, :2]
    names, shares = classes[best].tolist(), np.take_along_axis(probabilities, best, 1).tolist()
    return [([Found(n[0], s[0])], n[1], s[1]) for n, s in zip(names, shares, strict=True)]


def past_thresholds(
    shares: Floats, classes: Sequence[str], thresholds: Floats, none: str
) -> tuple[list[Found], str, float]:
    """The same for one image that may have several classes, or `none`."""
    order = np.argsort(-shares, kind="stable")
    is_found = (shares >= thresholds)[order]
    found = [Found(classes[place], float(shares[place])) for place in order[is_found]]
    others = [(classes[place], float(shares[place])) for place in order[~is_found]]
    return found or [Found(none, float(np.prod(1 - shares)))], *(others or [("", 0.0)])[0]
