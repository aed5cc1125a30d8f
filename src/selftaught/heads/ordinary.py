"""How ordinary an image is: its ranks among the training images, each of those taken as new.

An image has two levels: the logarithms of its distance to the training images, and of its light.
Each counts by how far it lies from its nearest training images' own, so that no class stands out.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.parts import kind_of, named, roles
from selftaught.pixels.packing import unpack

# Of the two logarithms: less than this is too little to matter, however steady the line is.
HARMLESS_DISTANCE, HARMLESS_LIGHT = 0.1, 0.15
FAR_LIGHT = 1.5  # the factor beyond the darkest or brightest training image that is unfamiliar


@dataclass(frozen=True)
class Ordinary:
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
        """The lowest and highest `light_of` of a familiar image. Features hardly show the light."""
        lights = np.exp(self.levels[:, 1])  # each is 1 too high, as `levels_of` has it
        return float(lights.min() / FAR_LIGHT - 1), float(lights.max() * FAR_LIGHT - 1)

    def arrays(self) -> dict[str, Array]:
        own = {f"ordinary_{name}": np.asarray(value) for name, value in vars(self).items()}
        return own | named(ordinary="ranks")

    @classmethod
    def saved(cls, arrays: dict[str, Array]) -> Self | None:
        if "ordinary" not in roles(arrays):
            return None
        kind_of(arrays, "ordinary", {"ranks": cls})
        levels, excesses = arrays["ordinary_levels"], arrays["ordinary_excesses"]
        return cls(levels, excesses, int(arrays["ordinary_things"]))


def light_of(images: Array) -> Floats:
    """Each one's mean value, weighted by the values. That follows the lamp, and hardly how much of
    the picture is dark."""
    if images.ndim == 3:
        return np.concatenate([light_of(unpack(image)[None]) for image in images])
    values = images.reshape(len(images), -1).astype(np.float32)
    if images.dtype != np.uint8:  # an estimator's run from 0 to 1, and its saved model gets bytes
        values *= 255
    return np.asarray(np.vecdot(values, values) / np.abs(values).sum(axis=1).clip(min=1e-6))


def levels_of(distances: Floats, light: Floats) -> Floats:
    """The offsets keep copies, and black pictures, from lying infinitely far out."""
    return np.log(np.column_stack([distances + 1e-4, light + 1]), dtype=np.float32)
