"""How ordinary an image is: its ranks among the training images, each of those taken as new.

An image has two levels: the logarithms of its distance to the training images, and of its light.
Each counts by how far it lies from its nearest training images' own, so that no class stands out.

Noticing that the pictures are no longer like those that the model's figures came from.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import comb, sqrt
from typing import Self

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.model_parts import part_kind, part_names, part_roles
from selftaught.io.images.packing import unpack

# Of the two logarithms: less than this is too little to matter, however steady the line is.
HARMLESS_DISTANCE, HARMLESS_LIGHT = 0.1, 0.15
FAR_LIGHT = 1.5  # the factor beyond the darkest or brightest training image that is unfamiliar

WINDOW = 20  # pictures
STANDARD_ERRORS = 4.5
USUAL_REJECTS, CHANCE = 0.1, 1e-5  # a sound line has defects too, besides its false alarms
# By the columns of the signs: a word, what it means, and what to check.
DRIFT_SIGNS = (
    ("unlike", "the pictures are unlike the training images", "the camera and the product"),
    ("darker", "the pictures are darker than the training images", "the lamp and the exposure"),
    ("brighter", "the pictures are brighter than the training images", "the lamp and the exposure"),
    ("rejects", "far more parts are rejected than was promised", "the parts and the camera"),
)
CAUSES_FIRST = 1, 2, 0, 3


@dataclass(frozen=True)
class DriftReference:
    levels: Floats  # (references, 2)
    excesses: Floats  # (images, 2): the training images' levels less their neighbours', sorted
    things: int  # the different ones among those

    @classmethod
    def fit(cls, levels: Floats, is_reference: Array, neighbours: Integers, things: int) -> Self:
        known = levels[is_reference]
        return cls(known, np.sort(levels - known[neighbours].mean(axis=1), axis=0), things)

    def ranks(self, levels: Floats, neighbours: Integers) -> Floats:
        """The shares of the training images that each is clearly farther out, darker and
        brighter than."""
        far, light = (levels - self.levels[neighbours].mean(axis=1)).T
        fars, lights = self.excesses.T
        counts = (
            fars.searchsorted(far - HARMLESS_DISTANCE),
            len(lights) - lights.searchsorted(light + HARMLESS_LIGHT),
            lights.searchsorted(light - HARMLESS_LIGHT),
        )
        return np.asarray(np.column_stack(counts) / len(lights))

    @property
    def light_range(self) -> tuple[float, float]:
        """The range of `luminance` that is in distribution. Features hardly show the light."""
        lights = np.exp(self.levels[:, 1])  # each is 1 too high, as `drift_statistics` has it
        return float(lights.min() / FAR_LIGHT - 1), float(lights.max() * FAR_LIGHT - 1)

    def arrays(self) -> dict[str, Array]:
        own = {f"ordinary_{name}": np.asarray(value) for name, value in vars(self).items()}
        return own | part_names(ordinary="ranks")

    @classmethod
    def saved(cls, arrays: dict[str, Array]) -> Self | None:
        if "ordinary" not in part_roles(arrays):
            return None
        part_kind(arrays, "ordinary", {"ranks": cls})
        levels, excesses = arrays["ordinary_levels"], arrays["ordinary_excesses"]
        return cls(levels, excesses, int(arrays["ordinary_things"]))


def luminance(images: Array) -> Floats:
    """Each one's mean value, weighted by the values. That follows the lamp, and hardly how much of
    the picture is dark."""
    if images.ndim == 3:
        return np.concatenate([luminance(unpack(image)[None]) for image in images])
    values = images.reshape(len(images), -1).astype(np.float32)
    if images.dtype != np.uint8:  # an estimator's run from 0 to 1, and its saved model gets bytes
        values *= 255
    return np.asarray(np.vecdot(values, values) / np.abs(values).sum(axis=1).clip(min=1e-6))


def drift_statistics(distances: Floats, light: Floats) -> Floats:
    """The offsets keep copies, and black pictures, from lying infinitely far out."""
    return np.log(np.column_stack([distances + 1e-4, light + 1]), dtype=np.float32)


class DriftDetector:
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
        return next((DRIFT_SIGNS[sign][0] for sign in CAUSES_FIRST if sign in self._since), "")

    @property
    def sentences(self) -> list[str]:
        return [f"Since {name}, {DRIFT_SIGNS[sign][1]}." for sign, name in self._since.items()]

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
            for sign, (_, meaning, causes) in enumerate(DRIFT_SIGNS):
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
