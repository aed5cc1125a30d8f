"""Every entry's label: its folder's or array's, unless a row of the table says otherwise."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selftaught.collection.catalog import NO_LABEL, Catalog
from selftaught.core.arrays import Array, Integers
from selftaught.core.errors import UserError, itemised, listing
from selftaught.images.limits import MAX_CLASSES
from selftaught.labels.names import Names
from selftaught.labels.table import Row
from selftaught.readers.labels import natural_order

FREE, TRAIN, TEST = 0, 1, 2  # what the `set` column asks for
SETS = {"": FREE, "train": TRAIN, "test": TEST}


@dataclass(frozen=True)
class Labels:
    classes: Array  # text
    labels: Integers  # each entry's place in `classes`, or NO_LABEL
    sets: Integers  # for each entry FREE, TRAIN or TEST
    matched: Sequence[tuple[Row, int]]  # the rows that were used, each with its entry
    notes: Sequence[str]  # what the user should hear of


class Resolver:
    """Serves any number of versions of the table."""

    def __init__(self, catalog: Catalog, ids: Array, table: object = "labels") -> None:
        self.catalog, self.ids, self.table = catalog, ids[catalog.rows], table
        self.names = Names(catalog)

    @cached_property
    def _by_id(self) -> tuple[Integers, Array]:
        order = np.argsort(self.ids, kind="stable")
        return order, self.ids[order]

    def copies(self, id: int) -> list[int]:
        """The entries with this id."""
        order, ids = self._by_id
        key = np.uint64(id)
        found: list[int] = order[ids.searchsorted(key) : ids.searchsorted(key, "right")].tolist()
        return found

    def __call__(
        self, rows: Sequence[Row], remembered: Mapping[tuple[str, str], int] = {}
    ) -> Labels:
        """`remembered` has the id that a file name and label stood for when last seen."""
        problems: list[str] = []
        notes: list[str] = []
        matched = []
        for row in rows:
            id = remembered.get((row.file, row.label)) if row.id is None else row.id
            if (entry := self._entry(row, id, problems, notes)) is not None:
                matched.append((row, entry))
        problems += contradictions(matched)
        if problems:
            raise UserError(itemised(f"{self.table}: correct or remove these rows.", problems))
        notes = [itemised(f"{self.table}:", notes, 5)] if notes else []
        return self._applied(matched, notes)

    def id_of(self, row: Row, remembered: Mapping[tuple[str, str], int]) -> int | None:
        """Of the image that a row means, if it is clear."""
        id = remembered.get((row.file, row.label)) if row.id is None else row.id
        if id is not None and id in self._known_ids:
            return id
        entry = self._entry(row, id, [], [])
        return None if entry is None else int(self.ids[entry])

    @cached_property
    def _known_ids(self) -> set[int]:
        return set(self.ids.tolist())

    def _entry(self, row: Row, id: int | None, problems: list[str], notes: list[str]) -> int | None:
        named = self.names.entries(row.file)
        if id is not None:
            if same := [entry for entry in named if self.ids[entry] == id]:
                return same[0]
            if copies := self.copies(id):
                if named:
                    notes.append(
                        f"line {row.line}: {row.file} is now another image. The label stays with "
                        f"the one that it was given to, {self.catalog.names(copies[:1])[0]}"
                    )
                return copies[0]
            if not named:  # it was here once, so this is no slip of the keyboard
                notes.append(f"line {row.line}: {row.file} matches no image now, and is not used")
                return None
            if row.id is not None:
                notes.append(f"line {row.line}: {row.file} has changed since it was labeled")
        if len(named) == 1 or (named and len(set(self.ids[named].tolist())) == 1):
            return named[0]
        problems.append(mismatch(row, self.catalog.names(named) if named else []))
        return None

    def _applied(self, matched: Sequence[tuple[Row, int]], notes: list[str]) -> Labels:
        catalog = self.catalog
        names = [*catalog.classes.tolist(), *sorted({row.label for row, _ in matched} - {""})]
        place_of = {name: place for place, name in enumerate(names)} | {"": NO_LABEL}
        labels = np.array([*map(place_of.get, catalog.classes.tolist()), NO_LABEL])[catalog.labels]
        sets = np.full(len(labels), FREE, np.int8)
        entries = np.array([entry for _, entry in matched], int)
        given = np.array([(place_of[row.label], SETS[row.set]) for row, _ in matched], int).reshape(
            -1, 2
        )
        if len(entries):  # a row also overrides the folders of its image's copies
            order = np.argsort(self.ids[entries])
            others = np.flatnonzero((labels != NO_LABEL) & np.isin(self.ids, self.ids[entries]))
            labels[others], sets[others] = given[
                order[self.ids[entries[order]].searchsorted(self.ids[others])]
            ].T
            labels[entries] = given[:, 0]
            asked = given[:, 1] != FREE
            sets[entries[asked]] = given[asked, 1]

        used = sorted(
            np.unique(labels[labels != NO_LABEL]).tolist(), key=lambda p: natural_order(names[p])
        )
        renumbered = np.full(len(names) + 1, NO_LABEL, np.int32)
        renumbered[used] = range(len(used))
        classes = [names[place] for place in used]
        notes += _class_notes(classes)
        return Labels(np.array(classes, str), renumbered[labels], sets, matched, notes)


def mismatch(row: Row, found: Sequence[str]) -> str:
    if found:
        return f"line {row.line}: {row.file} matches several images: {listing(found, 3)}"
    return f"line {row.line}: {row.file or 'its empty file name'} matches no image that was read"


def contradictions(matched: Sequence[tuple[Row, int]]) -> list[str]:
    by_entry = defaultdict(list)
    for row, entry in matched:
        by_entry[entry].append(row)
    messages = []
    for rows in (rows for rows in by_entry.values() if len(rows) > 1):
        if len({row.label for row in rows}) > 1 or len({row.set for row in rows} - {""}) > 1:
            lines = " and ".join(f"line {row.line}" for row in rows[:5])
            said = listing((f"{row.label or 'no label'} {row.set}".strip() for row in rows), 5)
            messages.append(f"{lines} contradict each other on {rows[0].file}: {said}")
    return messages


def _class_notes(classes: Sequence[str]) -> list[str]:
    if len(classes) > MAX_CLASSES:
        raise UserError(
            f"There are {len(classes):,} classes ({listing(classes, 5)}), past the limit of "
            f"{MAX_CLASSES:,}. Check that the folders and the label column hold classes."
        )
    spellings = Counter(name.strip().casefold() for name in classes)
    twins = [name for name in classes if len(name) > 1 < spellings[name.strip().casefold()]]
    return [f"{listing(twins)} differ only in letter case, and count as separate classes."] * bool(
        twins
    )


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
