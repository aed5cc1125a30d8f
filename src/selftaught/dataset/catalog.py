"""What is known about a data set's images, apart from their pixels.

A *row* is an index into the stored images. Duplicates of a picture are several entries with one
row.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selftaught.core.arrays import Array, Integers
from selftaught.dataset.label_assignment import Labels
from selftaught.dataset.row_matching import Resolver
from selftaught.io.images.listing import NO_LABEL, Listing


@dataclass(frozen=True)
class Catalog(Listing):
    """A listing, with what decoding its images has shown."""

    rows: Integers  # (entries,) the row that holds each entry's pixels
    sizes: Integers  # (files, 2) the height and width of each file's images
    prints: Array  # (rows,) a hash of what the model sees, which finds more duplicates than ids
    tile_owners: Integers  # for each tile, stored after the images, the row that it was cut from


def find_conflicting_duplicates(catalog: Catalog, labels: Labels) -> list[list[int]]:
    """Return the conflicting duplicates: lists of entries with one picture but several labels."""
    labeled = np.flatnonzero(labels.labels != NO_LABEL)
    hashes = catalog.prints[catalog.rows[labeled]]
    order = np.argsort(hashes, kind="stable")
    labeled, hashes = labeled[order], hashes[order]
    is_conflict = (hashes[1:] == hashes[:-1]) & (np.diff(labels.labels[labeled]) != 0)
    return [
        labeled[hashes.searchsorted(value) : hashes.searchsorted(value, "right")].tolist()
        for value in np.unique(hashes[1:][is_conflict])
    ]


class Collection:
    """A stored data set's catalog and the id of each row, which match a table's rows to images."""

    def __init__(self, catalog: Catalog, row_ids: Array) -> None:
        self.catalog = catalog
        self.row_ids = row_ids
        self.ids = row_ids[catalog.rows]  # of the entries

    @cached_property
    def resolver(self) -> Resolver:
        """The matcher from a table's file names and ids to entries."""
        return Resolver(self.catalog, self.ids)
