"""What is known about a data set's images, apart from their pixels.

A *row* is a place in the stored images. Copies of a picture are several entries with one row.

A stored data set's catalog and ids, which turn a table's rows into labels.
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
    rows: Integers  # of each entry
    sizes: Integers  # the height and width of each file's images
    prints: Array  # a hash of what the model sees in each row, which finds more copies than ids
    tile_owners: Integers  # for each tile, stored after the images, the row that it was cut from


def under_two_classes(catalog: Catalog, labels: Labels) -> list[list[int]]:
    """Groups of entries that show the same picture, but do not have the same label."""
    labeled = np.flatnonzero(labels.labels != NO_LABEL)
    prints = catalog.prints[catalog.rows[labeled]]
    order = np.argsort(prints, kind="stable")
    labeled, prints = labeled[order], prints[order]
    clash = (prints[1:] == prints[:-1]) & (np.diff(labels.labels[labeled]) != 0)
    return [
        labeled[prints.searchsorted(one) : prints.searchsorted(one, "right")].tolist()
        for one in np.unique(prints[1:][clash])
    ]


class Collection:
    def __init__(self, catalog: Catalog, row_ids: Array) -> None:
        self.catalog, self.row_ids = catalog, row_ids
        self.ids = row_ids[catalog.rows]  # of the entries

    @cached_property
    def resolver(self) -> Resolver:
        return Resolver(self.catalog, self.ids)
