"""Features by image id. Those that are not stored are worked out when they are asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.blocks import LOCAL, Rows, Workers, gather
from selftaught.core.progress import reported
from selftaught.features.brightness import Brightness
from selftaught.features.encoder import Encoder

BLOCK_ROWS = 2048


@dataclass(frozen=True)
class StoredImages:
    """A collection: the stored images, and the id of each row."""

    pixels: Rows
    ids: Array


@dataclass(frozen=True)
class FeatureStore:
    encoder: Encoder
    images: StoredImages
    ids: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    features: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))  # for each id

    def of(self, rows: Integers, workers: Workers = LOCAL) -> Floats:
        """The features of some rows of the images. The store's own first ones are not copied."""
        is_first = len(rows) and np.array_equal(self.images.ids[rows], self.ids[: len(rows)])
        if is_first and not self.encoder.brightness:
            return np.asarray(self.features[: len(rows)])
        return gather(self.blocks(rows, workers), len(rows))

    def with_brightness(self, brightness: Brightness | None) -> "FeatureStore":
        """Whether that helps depends on the labels, so it is never among the stored features."""
        return replace(self, encoder=replace(self.encoder, brightness=brightness))

    def blocks(self, rows: Integers, workers: Workers = LOCAL) -> Iterator[Floats]:
        parts = (rows[start : start + BLOCK_ROWS] for start in range(0, len(rows), BLOCK_ROWS))
        return reported("features", (self._block(part, workers) for part in parts), len(rows))

    @cached_property
    def _order(self) -> Integers:
        return np.argsort(self.ids, kind="stable")

    def _block(self, rows: Integers, workers: Workers) -> Floats:
        ids = self.images.ids[rows]
        is_stored = np.isin(ids, self.ids)
        places = self._order[self.ids.searchsorted(ids[is_stored], sorter=self._order)]
        stored = Rows(self.features, places).read()
        if self.encoder.brightness and len(places):
            stored = np.hstack(
                [stored, self.encoder.brightness(self.images.pixels[rows[is_stored]].read())]
            )
        if is_stored.all():
            return stored
        missing = self.images.pixels[rows[~is_stored]]
        fresh = gather(self.encoder.blocks(missing, workers), len(missing))
        block = np.empty((len(rows), fresh.shape[1]), np.float32)
        block[~is_stored] = fresh
        if len(places):
            block[is_stored] = stored
        return block
