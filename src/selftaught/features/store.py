"""The feature store: features by image id. Those that are not stored are computed on demand."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.blocks import LOCAL, Rows, Workers, gather
from selftaught.core.progress import with_progress
from selftaught.features.brightness import Brightness
from selftaught.features.encoder import Encoder
from selftaught.features.invariance import Nuisance
from selftaught.io.images.originals import Original
from selftaught.io.images.packing import unpack

BLOCK_ROWS = 2048


@dataclass(frozen=True)
class StoredImages:
    """The stored images, the id of each row, and a way to the pictures that they were made of."""

    pixels: Rows
    ids: Array
    originals: Callable[[int], Original] | None = None  # by row

    def original(self, row: int) -> Original:
        """Return a row's picture. Without `originals`, the stored image is all that there is."""
        if self.originals:
            return self.originals(row)
        pixels = unpack(self.pixels[row : row + 1].read()[0])
        return Original.of_pixels(pixels, pixels.shape[2])


@dataclass(frozen=True)
class FeatureStore:
    """An encoder and its images, with the features of some of them."""

    encoder: Encoder
    images: StoredImages
    ids: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    features: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))  # for each id
    nuisance: Nuisance | None = None  # what a classifier may mute in the features

    def of(self, rows: Integers, workers: Workers = LOCAL) -> Floats:
        """Return the features (rows, features) of some images. The store's first rows are not
        copied."""
        is_first = len(rows) and np.array_equal(self.images.ids[rows], self.ids[: len(rows)])
        if is_first and not self.encoder.brightness:
            return np.asarray(self.features[: len(rows)])
        return gather(self.blocks(rows, workers), len(rows))

    def with_brightness(self, brightness: Brightness | None) -> "FeatureStore":
        """Return a store that appends brightness features. Whether they help depends on the labels,
        so they are never stored."""
        return replace(self, encoder=replace(self.encoder, brightness=brightness))

    def blocks(self, rows: Integers, workers: Workers = LOCAL) -> Iterator[Floats]:
        """Yield the features of some images, block by block."""
        parts = (rows[start : start + BLOCK_ROWS] for start in range(0, len(rows), BLOCK_ROWS))
        return with_progress("features", (self._block(part, workers) for part in parts), len(rows))

    @cached_property
    def _order(self) -> Integers:
        return np.argsort(self.ids, kind="stable")

    def _block(self, rows: Integers, workers: Workers) -> Floats:
        ids = self.images.ids[rows]
        first, end = (self.ids.searchsorted(ids, side, self._order) for side in ("left", "right"))
        is_stored = first < end
        indices = self._order[first[is_stored]]
        stored = Rows(self.features, indices).read()
        if self.encoder.brightness and len(indices):
            pixels = self.images.pixels[rows[is_stored]].read()
            stored = np.hstack([stored, self.encoder.brightness(pixels)])
        if is_stored.all():
            return stored
        missing = self.images.pixels[rows[~is_stored]]
        fresh = gather(self.encoder.blocks(missing, workers), len(missing))
        block = np.empty((len(rows), fresh.shape[1]), np.float32)
        block[~is_stored] = fresh
        if len(indices):
            block[is_stored] = stored
        return block
