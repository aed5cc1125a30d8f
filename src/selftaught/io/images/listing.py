"""What the sources' names and labels say, before any image is decoded.

An *entry* is a picture file or a row of an array, numbered in file order, the source's first.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selftaught.core.arrays import Array, Integers
from selftaught.io.class_names import natural_order
from selftaught.io.images.source import Source
from selftaught.io.images.stack import Picture

NO_LABEL = -1


@dataclass(frozen=True)
class Listing:
    """The files, entries and labels of the sources."""

    roots: Array  # the folders of `source` and `unlabeled_source`
    files: Array  # (files,) paths below their root, in the file system's bytes
    origins: Integers  # (files,) indices into `roots`
    counts: Integers  # (files,) the images in each file, or 0 for a picture
    classes: Array  # text
    labels: Integers  # (entries,) indices into `classes`, from folders or arrays, or NO_LABEL
    is_test: Array  # (entries,) whether each is in the source's own test set

    @cached_property
    def starts(self) -> Integers:
        """Each file's first entry, and then the number of entries."""
        return np.concatenate([[0], self.counts.clip(min=1).cumsum()])

    @property
    def source_count(self) -> int:
        """The number of entries of `source`. Those of `unlabeled_source` follow them."""
        return int(self.starts[np.sum(self.origins == 0)])

    @cached_property
    def file_names(self) -> list[str]:
        """The paths in `files`, as text."""
        return [os.fsdecode(name) for name in self.files.tolist()]

    def files_of(self, entries: Integers | Sequence[int]) -> Integers:
        """Return the index of the file that holds each entry."""
        return np.searchsorted(self.starts, entries, side="right") - 1

    def names(self, entries: Integers | Sequence[int], *, short: bool = False) -> list[str]:
        """Return the entries' names as `predict` gives them or, if `short`, without their root."""
        files = self.files_of(entries)
        prefixes = ["" if short else os.path.join(root, "") for root in self.roots.tolist()]
        indices_in_file = entries - self.starts[files]
        columns = files, self.origins[files], self.counts[files], indices_in_file
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [
            prefixes[origin] + self.file_names[file] + (f"[{index}]" if count else "")
            for file, origin, count, index in rows
        ]


def listing_of(sources: Sequence[Source]) -> Listing:
    """Return the listing of the source and, if there is one, the unlabeled source."""
    files, origins, counts = [], [], []
    for origin, source in enumerate(sources):
        prefix = os.path.join(source.root, "")
        for entry in source.entries:
            name = entry.path if isinstance(entry, Picture) else entry.array.name
            files.append(os.fsencode(name.removeprefix(prefix).replace(os.sep, "/")))
            origins.append(origin)
            counts.append(0 if isinstance(entry, Picture) else len(entry))
    roots = np.array([str(source.root) for source in sources])
    names = np.array(files, bytes), np.array(origins, np.int8), np.array(counts)
    return Listing(roots, *names, *_own_labels(sources))


def _own_labels(sources: Sequence[Source]) -> tuple[Array, Integers, Array]:
    """Return `classes`, `labels` and `is_test`. Only the first source has classes and a test
    set."""
    texts, sides = list[str](), list[bool]()
    for entry in sources[0].entries:
        if isinstance(entry, Picture):
            texts.append(entry.label)
        else:
            texts += [""] * len(entry) if entry.labels is None else entry.labels.tolist()
        sides += [entry.is_test] * (len(texts) - len(sides))
    classes = sorted(set(texts) - {""}, key=natural_order)
    index_of = {name: index for index, name in enumerate(classes)}
    labels = np.array([index_of.get(text, NO_LABEL) for text in texts], np.int32)
    padding = 0, sum(map(len, sources[1:]))
    labels = np.pad(labels, padding, constant_values=NO_LABEL)
    return np.array(classes, str), labels, np.pad(np.array(sides, bool), padding)
