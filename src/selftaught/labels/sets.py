"""The sides of a split, as row numbers of the stored images."""

from dataclasses import dataclass, replace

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

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, places: Integers) -> "LabeledSet":
        rows, labels, names = self.rows[places], self.labels[places], self.names[places]
        return replace(self, rows=rows, labels=labels, names=names)


@dataclass(frozen=True)
class Pool:
    """The images, as the stages that never see a label know them."""

    rows: Integers  # the unlabeled set, which the autoencoder learns from
    patch_rows: Integers  # where patches are drawn: the same images, or tiles of large ones
    training_side: Integers  # the unlabeled set, and whatever else may get a training label
    foreign: Integers  # those of them whose class is not among `labeled_classes`
    test_side: Integers  # only ever encoded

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
