"""What an import changes in an image's rows and marks, given what the project has for it."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from selftaught.core.errors import listing
from selftaught.exchange.matching import Imported
from selftaught.labels.editing import LABELS, MARKS
from selftaught.labels.journal import Change
from selftaught.labels.sheets import Values, label_value
from selftaught.pipeline.tables import Tables


class Merger:
    """For one import, under the ledger's lock."""

    def __init__(self, tables: Tables, overwrite: bool) -> None:
        self.tables, self.overwrite = tables, overwrite
        self.counts = dict.fromkeys(("new", "known already", "overwritten"), 0)
        self.gained: Counter[str] = Counter()  # the images that got a set, and marks
        self.conflicts: list[str] = []  # what only overwriting would change
        self.left_out: list[str] = []

    @cached_property
    def _stored(self) -> tuple[Values, Values, Values]:
        ledger = self.tables.ledger
        return ledger.values(LABELS), self.tables.own_labels(), ledger.values(MARKS)

    def changes(self, key: str, file: str, imported: Imported, entry: int) -> list[Change]:
        """An image that the import gives no label keeps its own, and may get a set or marks."""
        said, labels = imported.by_entry[entry], imported.labels_of(entry)
        row, from_folder, marks = (values.get(key) for values in self._stored)
        old = row or from_folder or label_value(file, [""])
        before = sorted({*old["labels"], *self.tables.marks.classes_in(marks)} - {""})
        side = max(statement.set for statement in said) or old["set"]
        is_relabeled = bool(labels and before and labels != before)
        is_moved = bool(old["set"] and side != old["set"])
        if (is_relabeled or is_moved) and not self.overwrite:
            was, now = (listing(before), listing(labels)) if is_relabeled else (old["set"], side)
            self.conflicts.append(f"{file} is {was}, not {now}")
            return []
        if labels:
            kind = "overwritten" if is_relabeled or is_moved else "known already"
            self.counts[kind if before else "new"] += 1

        new = old | {"set": side}
        if labels and (labels != before or not (row or from_folder)):
            unknown = {n for s in said for n in s.unknown if self.tables.labels.no_class}
            new = label_value(file, labels, side, any(s.checked for s in said), unknown - {*labels})
        classes = labels or before
        kept = [tuple(mark) for mark in (marks["marks"] if marks else ()) if mark[0] in classes]
        there = {(label, *np.round(box, 2).tolist()) for label, *box in kept}
        given = ((label, *box) for label, box in imported.marks_of(entry, classes))
        fresh = (mark for mark in given if mark not in there)
        merged = list(map(list, dict.fromkeys([*kept, *fresh])))
        new_marks = (marks or {"file": file}) | {"marks": merged} if merged else None
        self.gained.update(Sets=side != old["set"], Marks=len(merged) > len(kept))
        changes = [Change(LABELS, key, row, new)] * (new != old)
        return changes + [Change(MARKS, key, marks, new_marks)] * (new_marks != marks)

    def disputed(self, said: Iterable[tuple[str, str, list[str]]]) -> set[str]:
        """From each image's key, file and labels, the keys of the copies that disagree."""
        firsts, found = dict[str, tuple[str, list[str]]](), set[str]()
        for key, file, labels in (each for each in said if each[2]):
            first, first_labels = firsts.setdefault(key, (file, labels))
            if labels != first_labels:
                found.add(key)
                self.left_out.append(
                    f"{file} is {listing(labels)}, but is a copy of {first}, which is "
                    f"{listing(first_labels)}. Neither is taken"
                )
        return found
