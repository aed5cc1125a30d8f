"""From a picture to each pixel's class, in two steps. docs/outlines.md has the recipe.

A ridge regression turns each patch's tokens into its labels' shares: they know what a thing is. A
small network joins those with filter responses, which know where it ends.

A *label* is 0 for the background and k for the kth class. Where touching things are split, each
class has a second label, after all the first ones, for the cores of its things.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Bytes, Floats
from selftaught.features.backbone.token_grid import GridShape
from selftaught.features.tiling import TiledPicture, grid_at
from selftaught.io.images.packing import resized
from selftaught.tasks.segmentation.filters import response_tiles
from selftaught.tasks.segmentation.pixel_network import PixelNetwork, softmax

# Saved models rely on this: the most pixels along a patch that the filters look at.
LARGEST_CELL = 28


class PixelClasses(NamedTuple):
    """What the segmenter says of a picture, at the filters' resolution."""

    classes: Array  # (height, width): 0 for the background, and k for the kth class
    is_core: Array  # (height, width)
    highest: Floats  # (classes,): each one's highest probability


@dataclass(frozen=True)
class Segmenter:
    """The two fitted steps, and the thresholds."""

    W: Floats  # (depth + 1, labels): from a patch's vector and a 1 to its labels' shares
    network: PixelNetwork
    bias: Floats  # (1 + classes,), added to the logits

    def __call__(self, picture: TiledPicture, pixels: Bytes) -> PixelClasses:
        """Classify a picture, whose `pixels` are those of `working_pixels`."""
        bands = picture.bands(lambda _, vectors: patch_maps(vectors, self.W))
        maps = np.vstack([np.hstack(band) for band in bands])
        size, count = pixels.shape[:2], len(self.bias) - 1
        classes, is_core = np.empty(size, np.uint16), np.zeros(size, bool)
        highest = np.zeros(count, np.float32)
        for tile, responses in response_tiles(pixels):
            y, x = np.ogrid[tile]
            shares = interpolated(maps, (y + 0.5) / size[0], (x + 0.5) / size[1])
            X = np.concatenate([responses, np.moveaxis(shares, 2, 0)])
            logits = self.network(X.reshape(len(X), -1).T)
            by_class = class_logits(logits, count) + self.bias
            best = by_class.argmax(axis=1)
            classes[tile] = best.reshape(X.shape[1:])
            highest = np.maximum(highest, softmax(by_class)[:, 1:].max(axis=0))
            if logits.shape[1] > 1 + count:
                rim, core = np.take_along_axis(logits, best[:, None] + (0, count), axis=1).T
                is_core[tile] = ((core > rim) & (best > 0)).reshape(X.shape[1:])
        return PixelClasses(classes, is_core, highest)


def patch_maps(vectors: Floats, W: Floats) -> Floats:
    """Turn patch vectors (..., depth) into their labels' shares (..., labels)."""
    return np.asarray(vectors @ W[:-1] + W[-1])


def class_logits(logits: Floats, count: int) -> Floats:
    """Turn the labels' logits (n, labels) into those of the background and of `count` classes."""
    if logits.shape[1] == 1 + count:
        return logits
    return np.hstack([logits[:, :1], np.logaddexp(*np.hsplit(logits[:, 1:], 2))])


def interpolated(maps: Floats, y: Floats, x: Floats) -> Floats:
    """Return the maps (rows, columns, labels) at some points, bilinearly. `y` and `x` run from 0 to
    1, and may broadcast."""

    def neighbours(share: Floats, count: int) -> tuple[Array, Array, Floats]:
        place = (share * count - 0.5).clip(0, count - 1)
        first = place.astype(int)
        return first, (first + 1).clip(max=count - 1), (place - first).astype("f")[..., None]

    top, bottom, down = neighbours(y, maps.shape[0])
    left, right, across = neighbours(x, maps.shape[1])
    upper, lower = (maps[r, left] * (1 - across) + maps[r, right] * across for r in (top, bottom))
    return np.asarray(upper + down * (lower - upper))


def working_size(size: tuple[int, ...], patch: float, magnification: float = 1) -> GridShape:
    """Return the height and width at which the filters see a picture. `patch` is a patch's side in
    the training pictures."""
    return grid_at(size, magnification * max(1, patch / LARGEST_CELL))


def working_pixels(pixels: Bytes, size: GridShape) -> Bytes:
    """Return a picture at its `working_size`."""
    return pixels if pixels.shape[:2] == size else resized(pixels, *size)
