"""The two sources of features that read pixels: whole images, and patches."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from selftaught.core.arrays import Array, Floats, pixel_rows, pixel_values, sigmoid
from selftaught.core.blocks import Rows
from selftaught.core.errors import UserError
from selftaught.features.embedding import Embedding, fit_embedding
from selftaught.features.patches import (
    patch_rows,
    pooled_activations,
    pooled_colors,
    sample_patches,
)


class _Pixels:
    is_portable = True

    def embedder(
        self, sample: Floats, changes: Floats, hidden: int, landmarks: int, seed: int
    ) -> Embedding:
        return fit_embedding(sample, changes, landmarks, seed)

    def embedder_from(self, arrays: dict[str, Array]) -> Embedding | None:
        return Embedding.from_arrays(arrays) if "landmarks" in arrays else None


@dataclass(frozen=True)
class WholeImages(_Pixels):
    """The exercise's: an image is one input, and its activations are its features."""

    is_whole = True

    def draw(self, images: Rows, tiles: Rows, count: int, seed: int) -> tuple[Self, Rows]:
        if not any(np.ptp(block.read(), axis=(1, 2)).any() for block in images.blocks()):
            raise UserError(
                "The unlabeled images are all blank. Check source and unlabeled_source."
            )
        return self, images

    def flatten(self, samples: Array) -> Floats:
        return pixel_rows(samples)

    def pooled(self, images: Array, W: Floats, b: Floats, grid: int) -> Floats:
        return sigmoid(pixel_rows(images) @ W.T + b)

    def arrays(self) -> dict[str, Array]:
        return {"patch_size": np.array(0)}


@dataclass(frozen=True)
class Patches(_Pixels):
    size: int
    is_whole = False

    def draw(self, images: Rows, tiles: Rows, count: int, seed: int) -> tuple[Self, Rows]:
        return self, Rows(sample_patches(tiles, self.size, count, seed))

    def flatten(self, samples: Array) -> Floats:
        return patch_rows(samples)

    def pooled(self, images: Array, W: Floats, b: Floats, grid: int) -> Floats:
        values = pixel_values(images)
        features = np.sqrt(pooled_activations(values, W, b, self.size, grid))
        if values.shape[3] == 1:
            return features
        return np.hstack([features, pooled_colors(values, grid)])

    def arrays(self) -> dict[str, Array]:
        return {"patch_size": np.array(self.size)}
