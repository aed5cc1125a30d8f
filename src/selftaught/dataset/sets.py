"""The sides of a split, as row numbers of the stored images."""

from dataclasses import dataclass, field, replace
from hashlib import sha256

import numpy as np

from selftaught.core.arrays import Array, Integers
from selftaught.core.blocks import Rows

SAMPLE_ROWS = 100_000  # of a larger side, only so many have their features stored


@dataclass(frozen=True)
class LabeledSet:
    rows: Integers
    labels: Integers  # places in `classes`
    classes: Array  # a test set's start with the training set's, and may have more
    names: Array  # file names, as UTF-8
    groups: Array  # a number that the images of one thing share
    # With several labels, for each image and class: 1 if it has it, 0 if not, and −1 if unknown.
    states: Array = field(default_factory=lambda: np.empty(0, np.int8))
    # For each mark its image's row, its class, and its x, y, width and height from 0 to 1.
    marks: Array = field(default_factory=lambda: np.empty((0, 6)))
    checked: Integers = field(
        default_factory=lambda: np.empty(0, int)
    )  # rows that the user stands by
    # Rows on which a marked class may have more things than marks.
    unfinished: Integers = field(default_factory=lambda: np.empty(0, int))

    @property
    def has_several(self) -> bool:
        return bool(self.states.ndim == 2)

    @property
    def presence(self) -> Array:
        """As `states`, also with one label an image."""
        if self.has_several:
            return self.states
        return np.asarray(self.labels[:, None] == np.arange(len(self.classes)), np.int8)

    def __len__(self) -> int:
        return len(self.rows)

    def digest(self, ids: Array) -> str:
        """Of which image has which label. `ids` are those of all the stored images."""
        names = "\0".join(self.classes.tolist()).encode(errors="backslashreplace")
        arrays = ids[self.rows], self.labels, self.states, self.marks, self.checked, self.unfinished
        return sha256(b"".join(array.tobytes() for array in arrays) + names).hexdigest()[:16]

    def part(self, places: Array) -> "LabeledSet":
        columns = {n: getattr(self, n)[places] for n in ("rows", "labels", "names", "groups")}
        states = self.states[places] if self.has_several else self.states
        marks = self.marks[np.isin(self.marks[:, 0], columns["rows"])]
        return replace(self, **columns, states=states, marks=marks)

    def in_terms_of(self, first: Array) -> "LabeledSet":
        """With these classes first, which may be another model's, and then the rest of its own."""
        names = list(dict.fromkeys([*first.tolist(), *self.classes.tolist()]))
        places = np.array([*map(names.index, self.classes.tolist()), len(names)])
        states, marks = self.states, self.marks.copy()
        if self.has_several:
            states = np.zeros((len(self), len(names)), np.int8)
            states[:, places[: len(self.classes)]] = self.states
        marks[:, 1] = places[marks[:, 1].astype(int)]
        labels, classes = places[self.labels], np.array(names, str)
        return replace(self, labels=labels, classes=classes, states=states, marks=marks)


@dataclass(frozen=True)
class Pool:
    """The images, as the stages that never see a label know them."""

    rows: Integers  # the unlabeled set, which the autoencoder learns from
    patch_rows: Integers  # where patches are drawn: the same images, or tiles of large ones
    training_side: Integers  # the unlabeled set, and whatever else may get a training label
    foreign: Integers  # those of them whose class is not among `labeled_classes`
    test_side: Integers  # only ever encoded
    groups: Array = field(
        default_factory=lambda: np.empty(0, np.uint64)
    )  # of all rows, if any is named
    grouped: Array = field(default_factory=lambda: np.empty(0, bool))  # which of them are

    def groups_of(self, rows: Integers) -> Array:
        return self.groups[rows] if len(self.groups) else rows.astype(np.uint64)

    def is_grouped(self, rows: Integers) -> Array:
        return self.grouped[rows] if len(self.grouped) else np.zeros(len(rows), bool)

    def graph(self, seed: int) -> Integers:
        """The images that labels are spread to."""
        return _sample(self.training_side, seed)

    def likely(self, seed: int) -> Integers:
        """The images that a training label is to be expected on."""
        return _sample(self.training_side[~np.isin(self.training_side, self.foreign)], seed)

    def tested(self, seed: int) -> Integers:
        return _sample(self.test_side, seed)


def _sample(rows: Integers, seed: int) -> Integers:
    return Rows(rows).sample(SAMPLE_ROWS, seed).read()
