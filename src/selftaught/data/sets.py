"""The three sides of a split, as row numbers of the stored images."""

from dataclasses import dataclass, replace

from selftaught.core.arrays import Array, Integers


@dataclass(frozen=True)
class LabeledSet:
    rows: Integers
    labels: Integers  # places in `classes`
    classes: Array
    names: Array  # file names, as UTF-8
    source_size: Integers

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, places: Integers) -> "LabeledSet":
        rows, labels, names = self.rows[places], self.labels[places], self.names[places]
        return replace(self, rows=rows, labels=labels, names=names)


@dataclass(frozen=True)
class UnlabeledSet:
    rows: Integers
    patch_rows: Integers  # where patches are drawn: the same images, or tiles of large ones
