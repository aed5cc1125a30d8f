"""What is known about a data set's images, apart from their pixels.

A *row* is a place in the stored images. Copies of a picture are several entries with one row.
"""

from dataclasses import dataclass

import numpy as np

from selftaught.core.arrays import Array, Integers
from selftaught.formats.listing import NO_LABEL, Listing
from selftaught.labels.assignment import Labels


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
