"""What is known about a data set's images, apart from their pixels.

An *entry* is a picture file or a row of an array, numbered in file order, the source's first.
A *row* is a place in the stored images. Copies of a picture are several entries with one row.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selftaught.core.arrays import Array, Integers

NO_LABEL = -1


@dataclass(frozen=True)
class Listing:
    """The entries' names."""

    roots: Array  # the folders of `source` and `unlabeled_source`
    files: Array  # below their root, in the file system's bytes
    origins: Integers  # each file's root
    counts: Integers  # of the images in each file; 0 for a picture

    @cached_property
    def starts(self) -> Integers:
        """Each file's first entry, and then the number of entries."""
        return np.concatenate([[0], self.counts.clip(min=1).cumsum()])

    @property
    def source_count(self) -> int:
        return int(self.starts[np.sum(self.origins == 0)])

    @cached_property
    def file_names(self) -> list[str]:
        return [os.fsdecode(name) for name in self.files.tolist()]

    def files_of(self, entries: Integers | Sequence[int]) -> Integers:
        return np.searchsorted(self.starts, entries, side="right") - 1

    def names(self, entries: Integers | Sequence[int], *, short: bool = False) -> list[str]:
        """As `predict` names them or, if `short`, without their root."""
        files = self.files_of(entries)
        prefixes = ["" if short else os.path.join(root, "") for root in self.roots.tolist()]
        columns = files, self.origins[files], self.counts[files], entries - self.starts[files]
        return [
            prefixes[origin] + self.file_names[file] + (f"[{place}]" if count else "")
            for file, origin, count, place in zip(*(c.tolist() for c in columns), strict=True)
        ]


@dataclass(frozen=True)
class Catalog(Listing):
    classes: Array  # text
    labels: Integers  # each entry's place in `classes`, from its folder or array, or NO_LABEL
    is_test: Array  # whether an entry is in the source's own test set
    rows: Integers  # of each entry
    prints: Array  # a hash of what the model sees in each row, which finds more copies than ids
    tile_owners: Integers  # for each tile, stored after the images, the row that it was cut from
