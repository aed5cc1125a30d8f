"""The sets of a split, as row indices into the stored images: labeled sets, and the pool."""

from dataclasses import dataclass, field, replace
from hashlib import sha256

import numpy as np

from selftaught.core.arrays import Array, Integers
from selftaught.core.blocks import Rows

SAMPLE_ROWS = 100_000  # of a larger side, only so many have their features stored


@dataclass(frozen=True)
class LabeledSet:
    """The n labeled images of the training set or of the test set."""

    rows: Integers  # (n,) indices into the stored images
    labels: Integers  # (n,) indices into `classes`
    classes: Array  # a test set's start with the training set's, and may have more
    names: Array  # file names, as UTF-8
    groups: Array  # (n,) a number that all shots of one object share
    # With several labels, (n, classes): 1 if an image has a class, 0 if not, and −1 if unknown.
    states: Array = field(default_factory=lambda: np.empty(0, np.int8))
    # (marks, 6): each mark's image's row, its class, and its x, y, width and height from 0 to 1.
    marks: Array = field(default_factory=lambda: np.empty((0, 6)))
    # Rows whose label the user has confirmed.
    checked: Integers = field(default_factory=lambda: np.empty(0, int))
    # Rows on which a marked class may have more objects than marks.
    unfinished: Integers = field(default_factory=lambda: np.empty(0, int))
    # (outlines, 8): as `marks`, for those with a shape and for strokes, and then where in `shapes`
    # its text starts and stops. A stroke of the background has the class −1.
    outlines: Array = field(default_factory=lambda: np.empty((0, 8)))
    shapes: Array = field(default_factory=lambda: np.empty(0, np.uint8))  # ASCII

    @property
    def has_several(self) -> bool:
        """True for a multilabel set, in which an image may have several classes."""
        return bool(self.states.ndim == 2)

    @property
    def presence(self) -> Array:
        """The matrix (n, classes) of `states`, which is one-hot with one label an image."""
        if self.has_several:
            return self.states
        return np.asarray(self.labels[:, None] == np.arange(len(self.classes)), np.int8)

    def __len__(self) -> int:
        return len(self.rows)

    def outlines_of(self, index: int) -> list[tuple[int, Array, str]]:
        """Return the class, the box (4,) and the shape of each of an image's outlines."""
        return [
            (int(own[1]), own[2:6], self.shapes[int(own[6]) : int(own[7])].tobytes().decode())
            for own in self.outlines[self.outlines[:, 0] == self.rows[index]]
        ]

    def digest(self, ids: Array) -> str:
        """Return a hash of which image has which label. `ids` are those of all stored images."""
        names = "\0".join(self.classes.tolist()).encode(errors="backslashreplace")
        arrays = ids[self.rows], self.labels, self.states, self.marks, self.checked, self.unfinished
        every = *arrays, self.outlines, self.shapes
        return sha256(b"".join(array.tobytes() for array in every) + names).hexdigest()[:16]

    def subset(self, indices: Array) -> "LabeledSet":
        """Return the subset at these indices, or where this boolean mask is true."""
        columns = {
            name: getattr(self, name)[indices] for name in ("rows", "labels", "names", "groups")
        }
        states = self.states[indices] if self.has_several else self.states
        marks = self.marks[np.isin(self.marks[:, 0], columns["rows"])]
        outlines = self.outlines[np.isin(self.outlines[:, 0], columns["rows"])]
        return replace(self, **columns, states=states, marks=marks, outlines=outlines)

    def in_terms_of(self, first: Array) -> "LabeledSet":
        """Return the set with its classes renumbered: `first`, then the rest of its own.

        `first` may be the classes of another model.
        """
        names = list(dict.fromkeys([*first.tolist(), *self.classes.tolist()]))
        new_index = np.array([*map(names.index, self.classes.tolist()), len(names)])
        states = self.states
        marks = self.marks.copy()
        if self.has_several:
            states = np.zeros((len(self), len(names)), np.int8)
            states[:, new_index[: len(self.classes)]] = self.states
        marks[:, 1] = new_index[marks[:, 1].astype(int)]
        labels = new_index[self.labels]
        classes = np.array(names, str)
        outlines = self.outlines.copy()
        outlines[:, 1] = np.append(new_index, -1)[outlines[:, 1].astype(int)]
        return replace(
            self, labels=labels, classes=classes, states=states, marks=marks, outlines=outlines
        )


@dataclass(frozen=True)
class Pool:
    """The unlabeled pool and the two sides: all that the stages without labels know."""

    rows: Integers  # the unlabeled set, which the autoencoder learns from
    patch_rows: Integers  # where patches are drawn: the same images, or tiles of large ones
    training_side: Integers  # the unlabeled set, and whatever else may get a training label
    foreign: Integers  # those of them whose class is not among `labeled_classes`
    test_side: Integers  # only ever encoded
    # Each stored row's group, and whether that was named. Both are empty if no group is named.
    groups: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    grouped: Array = field(default_factory=lambda: np.empty(0, bool))

    def groups_of(self, rows: Integers) -> Array:
        """Return the group of each of these rows. A row in no named group is its own."""
        return self.groups[rows] if len(self.groups) else rows.astype(np.uint64)

    def is_grouped(self, rows: Integers) -> Array:
        """Return whether each of these rows is in a named group."""
        return self.grouped[rows] if len(self.grouped) else np.zeros(len(rows), bool)

    def spreading_rows(self, seed: int) -> Integers:
        """Return the rows that labels are spread to: a sample of the training side."""
        return _sample(self.training_side, seed)

    def labelable_rows(self, seed: int) -> Integers:
        """Return a sample of the rows that could get a training label: none of them is foreign."""
        return _sample(self.training_side[~np.isin(self.training_side, self.foreign)], seed)

    def test_rows(self, seed: int) -> Integers:
        """Return a sample of the test side's rows."""
        return _sample(self.test_side, seed)


def _sample(rows: Integers, seed: int) -> Integers:
    return Rows(rows).sample(SAMPLE_ROWS, seed).read()
