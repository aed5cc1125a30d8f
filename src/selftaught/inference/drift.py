"""Drift detection: noticing that new images are no longer like those that the model was tested on.

An image has two statistics: the logarithms of its distance to the training images, and of its
luminance. Each counts by how far it lies from its nearest training images' own, so that no class
stands out. `DriftReference` ranks an image among the training images, each of those taken as new.
`DriftDetector` raises the alarm when the mean rank in a sliding window is too high.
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
    """The training images' drift statistics, against which new images are ranked."""

    levels: Floats  # (references, 2): the drift statistics of the out-of-distribution references
    excesses: Floats  # (images, 2): the training images' statistics less their neighbours', sorted
    n_groups: int  # among those images

    @classmethod
    def fit(cls, levels: Floats, is_reference: Array, neighbours: Integers, n_groups: int) -> Self:
        """Fit to statistics (images, 2), given each image's nearest references (images, k)."""
        references = levels[is_reference]
        excesses = levels - references[neighbours].mean(axis=1)
        return cls(references, np.sort(excesses, axis=0), n_groups)

    def ranks(self, levels: Floats, neighbours: Integers) -> Floats:
        """Return, as (images, 3), the shares of the training images that each image is clearly
        farther out than, darker than, and brighter than."""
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

    def is_beyond_light_range(self, light: Floats) -> Array:
        """Return which luminances (images,) are out of distribution."""
        darkest, brightest = self.light_range
        return (light < darkest) | (light > brightest)

    def arrays(self) -> dict[str, Array]:
        window_means = {
            "ordinary_levels": self.levels,
            "ordinary_excesses": self.excesses,
            "ordinary_things": np.asarray(self.n_groups),
        }
        return window_means | part_names(ordinary="ranks")

    @classmethod
    def saved(cls, arrays: dict[str, Array]) -> Self | None:
        """Restore it from a model file's arrays, if they have one."""
        if "ordinary" not in part_roles(arrays):
            return None
        part_kind(arrays, "ordinary", {"ranks": cls})
        levels, excesses = arrays["ordinary_levels"], arrays["ordinary_excesses"]
        return cls(levels, excesses, int(arrays["ordinary_things"]))


def luminance(images: Array) -> Floats:
    """Return each image's mean pixel value, weighted by the values. That follows the lamp, and
    hardly how much of the picture is dark."""
    if images.ndim == 3:
        return np.concatenate([luminance(unpack(image)[None]) for image in images])
    values = images.reshape(len(images), -1).astype(np.float32)
    if images.dtype != np.uint8:  # an estimator's run from 0 to 1, and its saved model gets bytes
        values *= 255
    return luminance_of_rows(values)


def luminance_of_rows(values: Floats) -> Floats:
    """Return `luminance` for pixel values (images, pixels) from 0 to 255."""
    light: Floats = np.vecdot(values, values) / np.abs(values).sum(axis=1).clip(min=1e-6)
    return light


def drift_statistics(distances: Floats, light: Floats) -> Floats:
    """Return the two logarithms (images, 2). The offsets keep copies, and black pictures, from
    lying infinitely far out."""
    return np.log(np.column_stack([distances + 1e-4, light + 1]), dtype=np.float32)


def signs_from_flags(is_unfamiliar: Array, light: Floats, usual_light: Floats) -> Floats:
    """Return what `DriftReference.ranks` does, for a model with too few training images to rank
    among. An image is either ordinary, with the mean rank, or beyond them all."""
    darkest, brightest = usual_light * np.exp([-HARMLESS_LIGHT, HARMLESS_LIGHT])
    return np.where(np.column_stack([is_unfamiliar, light < darkest, light > brightest]), 1, 0.5)


class DriftDetector:
    """Follows one stream of pictures. It calls `tell` when drift begins, and when it ends."""

    def __init__(self, n_groups: float, promised: float, tell: Callable[[str], None]) -> None:
        # A rank is uniform, with a variance of 1/12. The training images' own are a sample too.
        error = sqrt((1 / WINDOW + 1 / max(1, n_groups)) / 12)
        rejects = max(promised, USUAL_REJECTS)
        self._limits = np.array([*[0.5 + STANDARD_ERRORS * error] * 3, _too_many(rejects) / WINDOW])
        usual = np.array([0.5, 0.5, 0.5, rejects])
        self._calm = (usual + self._limits) / 2  # well below the limit, so that it does not flicker
        self._recent = np.tile(usual, (WINDOW, 1))
        self._tell = tell
        self._names = deque([""] * WINDOW, WINDOW)
        self._since: dict[int, str] = {}  # for each sign that is raised, its first picture

    @property
    def word(self) -> str:
        """The word for the present drift, a cause before its effects. It is empty without drift."""
        return next((DRIFT_SIGNS[sign][0] for sign in CAUSES_FIRST if sign in self._since), "")

    @property
    def sentences(self) -> list[str]:
        """A sentence for each sign of drift that is raised now."""
        return [f"Since {name}, {DRIFT_SIGNS[sign][1]}." for sign, name in self._since.items()]

    def see(self, signs: Floats, names: Sequence[str]) -> list[str]:
        """Take in the next pictures' `signs` (images, 4), and return the `word` after each. The
        messages refer to pictures by their `names`."""
        rows = np.vstack([self._recent, signs])
        all_names = [*self._names, *names]
        totals = rows.cumsum(axis=0)
        means = (totals[WINDOW:] - totals[:-WINDOW]) / WINDOW
        self._recent = rows[-WINDOW:]
        self._names.extend(names)
        if not (self._since or (means > self._limits).any()):
            return [""] * len(names)

        words = []
        for start, window_means in enumerate(means, 1):
            for sign, (_, meaning, causes) in enumerate(DRIFT_SIGNS):
                if sign not in self._since and window_means[sign] > self._limits[sign]:
                    excess = rows[start : start + WINDOW, sign] - self._calm[sign]
                    onset = int(excess[::-1].cumsum()[::-1].argmax())  # the likeliest change point
                    self._since[sign] = all_names[start + onset]
                    self._tell(
                        f"Since {self._since[sign]}, {meaning}. The reported accuracy may no "
                        f"longer hold. Check {causes}."
                    )
                elif sign in self._since and window_means[sign] < self._calm[sign]:
                    del self._since[sign]
                    again = "" if self._since else " All is as usual again."
                    self._tell(
                        f"By {all_names[start + WINDOW - 1]}, no longer true: {meaning}.{again}"
                    )
            words.append(self.word)
        return words


def _too_many(share: float) -> float:
    """Return the number of rejects in a window that chance hardly ever passes."""
    tail = 0.0
    for count in range(WINDOW, -1, -1):
        tail += comb(WINDOW, count) * share**count * (1 - share) ** (WINDOW - count)
        if tail > CHANCE:
            break
    return count + 0.5
