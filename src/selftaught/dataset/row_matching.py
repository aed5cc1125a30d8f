"""Finding the image that a row of a table means: by its id if that is known, and else by name."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Integers
from selftaught.core.errors import UserError, itemised, short_list
from selftaught.dataset.changed_pictures import ChangeDetector, FileChange
from selftaught.dataset.label_ids import LabelIds
from selftaught.io.annotations.label_rows import LabelRow
from selftaught.io.images.listing import Listing
from selftaught.io.name_matching import NameMatcher

Matched = list[tuple[LabelRow, int]]  # rows, each with its entry


class Remarks(NamedTuple):
    """What came up in matching: rows to correct, files to ask about, and things to mention."""

    problems: list[str]
    questions: list[str]
    notes: list[str]


class Resolver:
    """Finds the entries of one listing that rows mean, for any number of tables."""

    def __init__(self, listing: Listing, ids: Array) -> None:
        """`ids` are those of the listing's entries, and 0 where one is not known yet."""
        self.listing, self.ids, self.names = listing, ids, NameMatcher(listing)
        self.change_detector = ChangeDetector(listing, ids)
        self._changes: dict[tuple[int, int], FileChange] = {}

    @cached_property
    def _by_id(self) -> tuple[Integers, Array]:
        order = np.argsort(self.ids, kind="stable")
        return order, self.ids[order]

    @cached_property
    def _known_ids(self) -> set[int]:
        return set(self.ids.tolist())

    def copies(self, id: int) -> list[int]:
        """Return the entries with this id."""
        order, ids = self._by_id
        key = np.uint64(id)
        found: list[int] = order[ids.searchsorted(key) : ids.searchsorted(key, "right")].tolist()
        return found

    def match(
        self, rows: Sequence[LabelRow], memory: LabelIds, table: object
    ) -> tuple[Matched, list[str]]:
        """Return the rows that mean an image, and notes. Stop at any that cannot be matched."""
        remarks = Remarks([], [], [])
        found = ((row, self._entry(row, memory, remarks)) for row in rows)
        matched = [(row, entry) for row, entry in found if entry is not None]
        refuse(table, remarks.problems)
        if remarks.questions:
            raise UserError(
                itemised(f"{table}: these files have changed.", remarks.questions, 10)
                + "\nIf their rows still hold, run `selftaught labels edited`. If they are other "
                "pictures, run `selftaught labels replaced`. Add names to answer for only some."
            )
        return matched, [itemised(f"{table}:", remarks.notes, 10)] if remarks.notes else []

    def stated_id(self, row: LabelRow, memory: LabelIds) -> int | None:
        """Return a row's id or, if no image has that, the latest that its picture has had."""
        if row.id in self._known_ids:
            return row.id
        versions = memory.versions(row)
        return next((id for id in versions if id in self._known_ids), [None, *versions][-1])

    def id_of(self, row: LabelRow, memory: LabelIds) -> int | None:
        """Return the id of the image that a row means, if that is clear."""
        if (id := self.stated_id(row, memory)) is not None and id in self._known_ids:
            return id
        entry = self._entry(row, memory, Remarks([], [], []))
        return None if entry is None else int(self.ids[entry]) or None

    def changed(
        self, rows: Sequence[LabelRow], memory: LabelIds
    ) -> Iterator[tuple[LabelRow, int, int]]:
        """Yield each row whose id is gone though its file is there, with that id and entry."""
        for row in rows:
            if (id := self.stated_id(row, memory)) is not None and id not in self._known_ids:
                yield from ((row, id, entry) for entry in self.names.entries(row.file)[:1])

    def change(self, id: int, entry: int, memory: LabelIds) -> FileChange:
        """Return what became of the picture with this id, whose name the entry has now."""
        now = int(self.ids[entry])
        if memory.replaced_by.get(id) == now:
            return FileChange.REPLACED
        if id not in memory.looks:
            return FileChange.UNCLEAR
        if (id, now) not in self._changes:
            looks = memory.looks.items()
            others = (each for each in looks if each[0] != id and each[0] not in memory.edited_into)
            self._changes[id, now] = self.change_detector.change(memory.looks[id], entry, others)
        return self._changes[id, now]

    @staticmethod
    def question(row: LabelRow, change: FileChange) -> str:
        """Return the question, if only the user can say whether the row still holds."""
        if change == FileChange.RESHAPED and row.box:
            return "was resized, cropped or turned, so correct this mark first"
        return "may be the same picture edited, or another" * (change == FileChange.UNCLEAR)

    def _entry(self, row: LabelRow, memory: LabelIds, remarks: Remarks) -> int | None:
        id, named = self.stated_id(row, memory), self.names.entries(row.file)
        where = f"line {row.line}: {row.file}"
        if id is not None:
            if same := [entry for entry in named if self.ids[entry] == id]:
                return same[0]
            if copies := self.copies(id):
                if named:
                    remarks.notes.append(
                        f"{where} is now another image. The label stays with the one that it was "
                        f"given to, {self.listing.names(copies[:1])[0]}"
                    )
                return copies[0]
            if not named:  # it was here once, so this is no slip of the keyboard
                remarks.notes.append(f"{where} matches no image now, and is not used")
                return None
        if len(set(self.ids[named].tolist())) != 1:
            remarks.problems.append(mismatch(row, self.listing.names(named) if named else []))
            return None
        if id is None or not self.ids[named[0]]:
            return named[0]
        if question := self.question(row, change := self.change(id, named[0], memory)):
            remarks.questions.append(f"{where} {question}")
            return None
        if change == FileChange.REPLACED:
            remarks.notes.append(
                f"{where} is another picture now, so the row is not used. If it holds all the "
                "same, name the file after `selftaught labels edited`"
            )
            return None
        remarks.notes.append(f"{where} was edited, and its row still holds")
        return named[0]


def mismatch(row: LabelRow, found: Sequence[str]) -> str:
    """Return the message for a row whose name has `found` no image, or several."""
    if found:
        return f"line {row.line}: {row.file} matches several images: {short_list(found, 3)}"
    return f"line {row.line}: {row.file or 'its empty file name'} matches no image that was read"


def refuse(table: object, problems: Sequence[str]) -> None:
    """Stop with a list of a table's faulty rows, if there is any."""
    if problems:
        raise UserError(itemised(f"{table}: correct or remove these rows.", problems))
