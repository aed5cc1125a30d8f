"""The two feature sources that read pixels: whole images, and patches."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from selftaught.core.arrays import Array, Floats, pixel_rows, pixel_values, unit_length
from selftaught.core.blocks import LOCAL, Rows, Workers
from selftaught.core.errors import UserError
from selftaught.core.model_parts import part_names
from selftaught.features.embedding import Embedding, fit_embedding
from selftaught.features.patch_grid import PatchGrid
from selftaught.features.patches import (
    patch_rows,
    pooled_activations,
    pooled_colors,
    pooling_windows,
    sample_patches,
)
from selftaught.method.autoencoder import hidden_layer

SKETCH_SIDE = 12
LARGEST_GRID_SIDE = 16  # patches along a side of a `PatchGrid`


class _Pixels:
    """What both sources share. `FeatureSource` describes the methods."""

    is_portable = True
    widest_gap = 0.05  # only near copies: in a small pile, two people's digits come close too

    def prefetch(self, images: Rows, workers: Workers) -> None:
        pass  # pixels need no cache

    def sketch(self, images: Array) -> Floats:
        grey = pixel_values(images).mean(axis=3)
        down, across = (pooling_windows([length], SKETCH_SIDE, 0.4) for length in grey.shape[1:])
        small = down.T @ grey @ across
        blur = pooling_windows([SKETCH_SIDE], SKETCH_SIDE, 1.5)
        detail = (small - blur.T @ small @ blur).reshape(len(images), -1)
        return unit_length(detail).reshape(*small.shape, 1)

    def embedder(
        self, sample: Floats, changes: Floats, hidden: int, landmarks: int, seed: int
    ) -> Embedding:
        return fit_embedding(sample, changes, landmarks, seed)


@dataclass(frozen=True)
class WholeImageSource(_Pixels):
    """The exercise's source: an image is one input, and its activations are its features."""

    is_whole = True

    def draw(
        self, images: Rows, tiles: Rows, count: int, seed: int, workers: Workers = LOCAL
    ) -> tuple[Self, Rows]:
        if not any(np.ptp(block.read(), axis=(1, 2)).any() for block in images.blocks()):
            raise UserError(
                "The unlabeled images are all blank. Check source and unlabeled_source."
            )
        return self, images

    def flatten(self, samples: Array) -> Floats:
        return pixel_rows(samples)

    def pooled(self, images: Array, W: Floats, b: Floats, grid: int) -> Floats:
        return hidden_layer(pixel_rows(images), W, b)

    def local(self, image: Array, W: Floats, b: Floats) -> PatchGrid:
        return PatchGrid(unit_length(self.pooled(image[None], W, b, 1)), (1, 1))

    def arrays(self) -> dict[str, Array]:
        return part_names(source="whole_images")


@dataclass(frozen=True)
class PatchSource(_Pixels):
    """A convolutional source: the autoencoder encodes the patch around every pixel, and the
    activations are pooled over a grid of windows."""

    size: int
    is_whole = False

    def draw(
        self, images: Rows, tiles: Rows, count: int, seed: int, workers: Workers = LOCAL
    ) -> tuple[Self, Rows]:
        return self, Rows(sample_patches(tiles, self.size, count, seed))

    def flatten(self, samples: Array) -> Floats:
        return patch_rows(samples)

    def pooled(self, images: Array, W: Floats, b: Floats, grid: int) -> Floats:
        values = pixel_values(images)
        features = np.sqrt(pooled_activations(values, W, b, self.size, grid))
        n, height, width, channels = values.shape
        if channels == 1:
            return features
        tints = pooled_colors(values.reshape(n, height * width, channels), (height, width), grid)
        return np.hstack([features, tints.reshape(n, channels * grid * grid)])

    def local(self, image: Array, W: Floats, b: Floats) -> PatchGrid:
        side = self.grid_side(image.shape[:2])
        pooled = pooled_activations(pixel_values(image[None]), W, b, self.size, side)
        return PatchGrid(unit_length(np.sqrt(pooled).reshape(len(W), -1).T), (side, side))

    def grid_side(self, shape: tuple[int, ...]) -> int:
        """Return the side of the `PatchGrid` for images of this height and width."""
        return int(np.clip(min(shape) // (self.size + 1), 1, LARGEST_GRID_SIDE))

    def arrays(self) -> dict[str, Array]:
        return part_names(source="patches") | {"patch_size": np.array(self.size)}
