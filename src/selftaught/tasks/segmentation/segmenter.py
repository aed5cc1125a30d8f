"""From a picture to each pixel's class, in two steps. docs/outlines.md has the recipe.

A ridge regression turns each patch's tokens into its labels' shares: they know what a thing is. A
small network joins those with filter responses, which know where it ends.

A *label* is 0 for the background and k for the kth class. Where touching things are split, each
class has a second label, after all the first ones, for the cores of its things.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from selftaught.core.arrays import Array, Bytes, Floats
from selftaught.features.backbone.token_grid import GridShape
from selftaught.features.tiling import TiledPicture, grid_at
from selftaught.io.images.packing import resized
from selftaught.tasks.segmentation.filters import response_tiles
from selftaught.tasks.segmentation.pixel_network import PixelNetwork, softmax

# Saved models rely on this: the most pixels along a patch that the filters look at.
LARGEST_CELL = 28
BLOCK = 2048  # pixels whose hidden layer stays in the processor's cache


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

    @property
    def has_cores(self) -> bool:
        """True if it splits things that touch."""
        return len(self.W.T) > len(self.bias)

    def __call__(self, picture: TiledPicture, pixels: Bytes) -> PixelClasses:
        """Classify a picture, whose `pixels` are those of `working_pixels`."""
        bands = picture.bands(lambda _, vectors: patch_maps(vectors, self.W))
        maps = np.vstack([np.hstack(band) for band in bands]).transpose(2, 0, 1)
        size, count = pixels.shape[:2], len(self.bias) - 1
        down, across = map(enlarging, maps.shape[1:], size)
        classes, is_core = np.empty(size, np.uint16), np.zeros(size, bool)
        highest = np.zeros(count, np.float32)
        for tile, responses in response_tiles(pixels):
            X = np.concatenate([responses, down[tile[0]] @ maps @ across[tile[1]].T])
            blocks = np.split(X.reshape(len(X), -1).T, range(BLOCK, X[0].size, BLOCK))
            logits = np.ascontiguousarray(np.vstack([self.network(each) for each in blocks]).T)
            probabilities = self.probabilities(logits)
            best = probabilities.argmax(axis=0)
            classes[tile] = best.reshape(X.shape[1:])
            highest = np.maximum(highest, probabilities[1:].max(axis=1))
            if self.has_cores:
                is_own = best == np.arange(1, 1 + count)[:, None]
                is_core[tile] = (is_own & core_leads(logits, count)).any(0).reshape(X.shape[1:])
        return PixelClasses(classes, is_core, highest)

    def probabilities(self, logits: Floats) -> Floats:
        """Turn the labels' logits (labels, n) into the probabilities (1 + classes, n) of the
        background and each class."""
        if self.has_cores:
            logits = class_logits(logits, len(self.bias) - 1)
        return softmax(logits + self.bias[:, None], axis=0)


def patch_maps(vectors: Floats, W: Floats) -> Floats:
    """Turn patch vectors (..., depth) into their labels' shares (..., labels)."""
    maps: Floats = vectors @ W[:-1] + W[-1]
    return maps


def class_logits(logits: Floats, count: int) -> Floats:
    """Add up the odds of each of `count` classes' two labels: (1 + 2 count, n) → (1 + count, n)."""
    rim, core = logits[1 : 1 + count], logits[1 + count :]
    return np.concatenate(
        [logits[:1], np.maximum(rim, core) + np.log(1 + np.exp(-abs(rim - core)))]
    )


def core_leads(logits: Floats, count: int) -> Array:
    """Return where (count, n) each class's core is likelier than its rim."""
    return logits[1 + count :] > logits[1 : 1 + count]


def enlarging(old: int, new: int) -> Floats:
    """Return the (new, old) matrix that resizes an axis linearly."""
    places = ((np.arange(new) + 0.5) * old / new - 0.5).clip(0, old - 1)
    return np.asarray((1 - abs(places[:, None] - np.arange(old))).clip(min=0), np.float32)


def interpolated(maps: Floats, places: Floats) -> Floats:
    """Return the maps (rows, columns, labels) as `enlarging` gives them at some `places` (2, n),
    which run from 0 to 1."""
    cells = places * np.array(maps.shape[:2])[:, None] - 0.5
    planes = maps.transpose(2, 0, 1)
    return np.column_stack(
        [ndimage.map_coordinates(plane, cells, order=1, mode="nearest") for plane in planes]
    )


def working_size(size: tuple[int, ...], patch: float, magnification: float = 1) -> GridShape:
    """Return the height and width at which the filters see a picture. `patch` is a patch's side in
    the training pictures."""
    return grid_at(size, magnification * max(1, patch / LARGEST_CELL))


def working_pixels(pixels: Bytes, size: GridShape) -> Bytes:
    """Return a picture at its `working_size`."""
    return pixels if pixels.shape[:2] == size else resized(pixels, *size)
