"""How bright an image is. Patch features lose that on purpose, and some classes differ in it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from selftaught.core.arrays import Array, Floats, pixel_values
from selftaught.core.model_parts import part_names
from selftaught.features.patches import pooling_windows


@dataclass(frozen=True)
class Brightness:
    """A few more features, as large together as all the others."""

    mean: Floats
    scale: float

    @classmethod
    def fit(cls, images: Array) -> Self:
        levels = _levels(images)
        return cls(levels.mean(axis=0), 1 / (float(levels.var(axis=0).sum()) + 1e-6) ** 0.5)

    def __call__(self, images: Array) -> Floats:
        return (_levels(images) - self.mean) * self.scale

    def arrays(self) -> dict[str, Array]:
        own = {"brightness_mean": self.mean, "brightness_scale": np.array(self.scale)}
        return own | part_names(brightness="levels")

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        return cls(arrays["brightness_mean"], float(arrays["brightness_scale"]))


def _levels(images: Array) -> Floats:
    """Of each quarter, and the contrast of the whole."""
    grey = pixel_values(images).mean(axis=3).reshape(len(images), -1)
    return np.column_stack([grey @ pooling_windows(images.shape[1:3], 2), grey.std(axis=1)])
