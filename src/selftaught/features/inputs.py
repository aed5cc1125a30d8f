"""What the autoencoder learns from: whole images or patches, and their preprocessing."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from selftaught.core.arrays import Array, Floats, pixel_rows
from selftaught.core.blocks import Rows
from selftaught.core.errors import UserError
from selftaught.features.patches import patch_rows
from selftaught.features.preprocessing import Method, Preprocessing, fit_preprocessing


@dataclass(frozen=True)
class Inputs:
    samples: Rows  # of shape (n, height, width, channels)
    are_patches: bool
    preprocessing: Preprocessing = field(default_factory=Preprocessing)

    @property
    def rows(self) -> Rows:
        flatten = patch_rows if self.are_patches else pixel_rows
        return self.samples.through(partial(_compose, self.preprocessing, flatten))

    @property
    def patch_size(self) -> int:
        """0 for whole images."""
        return int(self.samples.array.shape[1]) if self.are_patches else 0

    @property
    def need_linear_decoder(self) -> bool:
        """A sigmoid cannot reach values outside [0, 1]."""
        return self.are_patches or self.preprocessing.mean is not None

    def fitted(self, method: Method, retained_variance: float, epsilon: float) -> "Inputs":
        if not any(np.ptp(block.read(), axis=(1, 2)).any() for block in self.samples.blocks()):
            raise UserError(
                "The unlabeled images are all blank. Check source and unlabeled_source."
            )
        preprocessing = fit_preprocessing(self.rows, method, retained_variance, epsilon)
        return replace(self, preprocessing=preprocessing)

    def arrays(self) -> dict[str, Array]:
        """Whole images are left out: they are stored once, elsewhere."""
        patches = {"patches": self.samples.read()} if self.are_patches else {}
        return self.preprocessing.arrays() | patches

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], images: Rows) -> "Inputs":
        preprocessing = Preprocessing.from_arrays(arrays)
        if "patches" in arrays:
            return cls(Rows(arrays["patches"]), True, preprocessing)
        return cls(images, False, preprocessing)


def _compose(
    preprocessing: Preprocessing, flatten: Callable[[Array], Floats], samples: Array
) -> Floats:
    return preprocessing(flatten(samples))
