"""What is known about a data set's images, apart from their pixels.

A *row* is an index into the stored images. Duplicates of a picture are several entries with one
row.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selftaught.core.arrays import Array, Integers
from selftaught.core.blocks import Rows
from selftaught.dataset.label_assignment import Labels
from selftaught.dataset.row_matching import Resolver
from selftaught.io.images.listing import NO_LABEL, Listing
from selftaught.io.images.originals import Original
from selftaught.io.images.packing import unpack
from selftaught.io.images.picture_files import file_and_page
from selftaught.io.images.view import View


@dataclass(frozen=True)
class Catalog(Listing):
    """A listing, with what decoding its images has shown."""

    rows: Integers  # (entries,) the row that holds each entry's pixels
    sizes: Integers  # (files, 2) the height and width of each file's images
    prints: Array  # (rows,) a hash of what the model sees, which finds more duplicates than ids
    tile_owners: Integers  # for each tile, stored after the images, the row that it was cut from


def originals_of(catalog: Catalog, view: View, stored: Rows) -> Callable[[int], Original]:
    """Return a function from a row to its picture. For an image in an array, or a file that has
    gone, the `stored` image stands in."""
    entry_of = np.zeros(len(catalog.prints), int)
    entry_of[catalog.rows] = np.arange(len(catalog.rows))

    def original(row: int) -> Original:
        entries = entry_of[row : row + 1]
        (name,), (file,) = catalog.names(entries), catalog.files_of(entries)
        size = tuple(catalog.sizes[file].tolist())
        if not catalog.counts[file] and os.path.isfile(file_and_page(name)[0]):
            return Original.of_file(name, size, view)
        return Original.of_pixels(unpack(stored[row : row + 1].read()[0]), view.channels, size)

    return original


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
