"""Finding the image that a row of a table means: by its id if that is known, and else by name."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from selftaught.core.arrays import Array, Integers
from selftaught.core.errors import UserError, itemised, listing
from selftaught.formats.listing import Listing
from selftaught.labels.file_names import Names
from selftaught.labels.rows import Row

Remembered = Mapping[tuple[str, str], int]  # the id that a file and label last stood for
Matched = list[tuple[Row, int]]  # rows, each with its entry


class Resolver:
    """Serves any number of tables, and of versions of them."""

    def __init__(self, listing: Listing, ids: Array) -> None:
        """`ids` are those of the listing's entries, and 0 where one is not known yet."""
        self.listing, self.ids, self.names = listing, ids, Names(listing)

    @cached_property
    def _by_id(self) -> tuple[Integers, Array]:
        order = np.argsort(self.ids, kind="stable")
        return order, self.ids[order]

    @cached_property
    def _known_ids(self) -> set[int]:
        return set(self.ids.tolist())

    def copies(self, id: int) -> list[int]:
        """The entries with this id."""
        order, ids = self._by_id
        key = np.uint64(id)
        found: list[int] = order[ids.searchsorted(key) : ids.searchsorted(key, "right")].tolist()
        return found

    def match(
        self, rows: Sequence[Row], remembered: Remembered, table: object
    ) -> tuple[Matched, list[str]]:
        """The rows that mean an image, and what the user should hear of."""
        problems, notes, matched = list[str](), list[str](), []
        for row in rows:
            if (
                entry := self._entry(row, self.stated_id(row, remembered), problems, notes)
            ) is not None:
                matched.append((row, entry))
        refuse(table, problems)
        return matched, [itemised(f"{table}:", notes, 5)] if notes else []

    def stated_id(self, row: Row, remembered: Remembered) -> int | None:
        """Its own or, if no image has that, the one that the last run matched it to."""
        if row.id is not None and row.id in self._known_ids:
            return row.id
        return remembered.get((row.file, row.label), row.id)

    def id_of(self, row: Row, remembered: Remembered) -> int | None:
        """Of the image that a row means, if it is clear."""
        if (id := self.stated_id(row, remembered)) is not None and id in self._known_ids:
            return id
        entry = self._entry(row, id, [], [])
        return None if entry is None else int(self.ids[entry]) or None

    def _entry(self, row: Row, id: int | None, problems: list[str], notes: list[str]) -> int | None:
        named = self.names.entries(row.file)
        if id is not None:
            if same := [entry for entry in named if self.ids[entry] == id]:
                return same[0]
            if copies := self.copies(id):
                if named:
                    notes.append(
                        f"line {row.line}: {row.file} is now another image. The label stays with "
                        f"the one that it was given to, {self.listing.names(copies[:1])[0]}"
                    )
                return copies[0]
            if not named:  # it was here once, so this is no slip of the keyboard
                notes.append(f"line {row.line}: {row.file} matches no image now, and is not used")
                return None
            if row.id is not None:
                notes.append(f"line {row.line}: {row.file} has changed, and keeps its label")
        if len(named) == 1 or (named and len(set(self.ids[named].tolist())) == 1):
            return named[0]
        problems.append(mismatch(row, self.listing.names(named) if named else []))
        return None


def mismatch(row: Row, found: Sequence[str]) -> str:
    if found:
        return f"line {row.line}: {row.file} matches several images: {listing(found, 3)}"
    return f"line {row.line}: {row.file or 'its empty file name'} matches no image that was read"


def refuse(table: object, problems: Sequence[str]) -> None:
    if problems:
        raise UserError(itemised(f"{table}: correct or remove these rows.", problems))
