"""Noticing that the pictures are no longer like those that the model's figures came from."""

from collections import deque
from collections.abc import Callable, Sequence
from math import comb, sqrt

import numpy as np

from selftaught.core.arrays import Floats

WINDOW = 20  # pictures
STANDARD_ERRORS = 4.5
USUAL_REJECTS, CHANCE = 0.1, 1e-5  # a sound line has defects too, besides its false alarms
# By the columns of the signs: a word, what it means, and what to check.
SIGNS = (
    ("unlike", "the pictures are unlike the training images", "the camera and the product"),
    ("darker", "the pictures are darker than the training images", "the lamp and the exposure"),
    ("brighter", "the pictures are brighter than the training images", "the lamp and the exposure"),
    ("rejects", "far more parts are rejected than was promised", "the parts and the camera"),
)
CAUSES_FIRST = 1, 2, 0, 3


class Change:
    """Follows one stream of pictures. It `tell`s when a change begins, and when it ends."""

    def __init__(self, things: int, promised: float, tell: Callable[[str], None]) -> None:
        # A rank is uniform, with a variance of 1/12. The training images' own are a sample too.
        error = sqrt((1 / WINDOW + 1 / max(1, things)) / 12)
        rejects = max(promised, USUAL_REJECTS)
        self._limits = np.array([*[0.5 + STANDARD_ERRORS * error] * 3, _too_many(rejects) / WINDOW])
        usual = np.array([0.5, 0.5, 0.5, rejects])
        self._calm = (usual + self._limits) / 2  # well below the limit, so that it does not flicker
        self._recent, self._tell = np.tile(usual, (WINDOW, 1)), tell
        self._names = deque([""] * WINDOW, WINDOW)
        self._since: dict[int, str] = {}

    @property
    def word(self) -> str:
        return next((SIGNS[sign][0] for sign in CAUSES_FIRST if sign in self._since), "")

    @property
    def sentences(self) -> list[str]:
        return [f"Since {name}, {SIGNS[sign][1]}." for sign, name in self._since.items()]

    def see(self, signs: Floats, names: Sequence[str]) -> list[str]:
        """The word for each picture. Its name is how "since" refers to it."""
        rows, known = np.vstack([self._recent, signs]), [*self._names, *names]
        totals = rows.cumsum(axis=0)
        means = (totals[WINDOW:] - totals[:-WINDOW]) / WINDOW
        self._recent = rows[-WINDOW:]
        self._names.extend(names)
        if not (self._since or (means > self._limits).any()):
            return [""] * len(names)

        words = []
        for place, own in enumerate(means, 1):
            for sign, (_, meaning, causes) in enumerate(SIGNS):
                if sign not in self._since and own[sign] > self._limits[sign]:
                    excess = rows[place : place + WINDOW, sign] - self._calm[sign]
                    self._since[sign] = known[place + int(excess[::-1].cumsum()[::-1].argmax())]
                    self._tell(
                        f"Since {self._since[sign]}, {meaning}. The reported accuracy may no "
                        f"longer hold. Check {causes}."
                    )
                elif sign in self._since and own[sign] < self._calm[sign]:
                    del self._since[sign]
                    again = "" if self._since else " All is as usual again."
                    self._tell(f"By {known[place + WINDOW - 1]}, no longer true: {meaning}.{again}")
            words.append(self.word)
        return words


def _too_many(share: float) -> float:
    """The number of rejects in a window that chance hardly ever passes."""
    tail = 0.0
    for count in range(WINDOW, -1, -1):
        tail += comb(WINDOW, count) * share**count * (1 - share) ** (WINDOW - count)
        if tail > CHANCE:
            break
    return count + 0.5
