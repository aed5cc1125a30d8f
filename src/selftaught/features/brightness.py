"""Brightness features. Patch features lose that on purpose, and some classes differ in it."""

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
        """Centre and scale the features for these images (n, height, width, channels)."""
        levels = _levels(pixel_values(images), images.shape[1:3])
        return cls(levels.mean(axis=0), 1 / (float(levels.var(axis=0).sum()) + 1e-6) ** 0.5)

    def __call__(self, images: Array) -> Floats:
        """Return the features (n, 5) of images (n, height, width, channels)."""
        return self.of_values(pixel_values(images), images.shape[1:3])

    def of_values(self, values: Floats, shape: tuple[int, ...]) -> Floats:
        """Return the features of pixel values from 0 to 1, whose height and width are `shape`."""
        return (_levels(values, shape) - self.mean) * self.scale

    def arrays(self) -> dict[str, Array]:
        own = {"brightness_mean": self.mean, "brightness_scale": np.array(self.scale)}
        return own | part_names(brightness="levels")

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        return cls(arrays["brightness_mean"], float(arrays["brightness_scale"]))


def _levels(values: Floats, shape: tuple[int, ...]) -> Floats:
    """Return the mean grey of each quarter of an image, and the contrast of the whole."""
    grey = values.mean(axis=3).reshape(-1, shape[0] * shape[1])
    return np.hstack([grey @ pooling_windows(shape, 2), grey.std(axis=1, keepdims=True)])
