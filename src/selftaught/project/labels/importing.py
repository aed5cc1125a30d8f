"""Adding imported labels to a project's tables, for `init --labels` and `labels import` alike."""

import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from selftaught.core.errors import itemised, short_list, warn
from selftaught.core.params import Params
from selftaught.core.progress import with_progress
from selftaught.dataset.identifying import identified
from selftaught.dataset.row_matching import Resolver
from selftaught.io.annotations.label_rows import NONE, id_text
from selftaught.io.annotations.matching import Imported
from selftaught.io.annotations.shapes import is_stroke
from selftaught.io.annotations.statements import Statement
from selftaught.io.images.listing import listing_of
from selftaught.io.images.source import Source
from selftaught.project.labels.log import Change, Outcome
from selftaught.project.labels.sheets import GROUPS, LABELS, MARKS, label_value
from selftaught.project.labels.store import LabelStore


class Merger:
    """Works out what one import changes in each image's rows, and keeps count."""

    def __init__(self, store: LabelStore, imported: Imported, overwrite: bool) -> None:
        self.store, self.imported, self.overwrite = store, imported, overwrite
        self.counts = dict.fromkeys(("new", "known already", "overwritten"), 0)
        self.gained: Counter[str] = Counter()  # the images that got a set, marks and a group
        self.conflicts: list[str] = []  # what only overwriting would change
        self.left_out: list[str] = []

    def label_changes(self, key: str, file: str, entry: int) -> list[Change]:
        """Return the changes to an image's label and marks.

        One that the import gives no label keeps its own, and may get a set or marks.
        """
        store, imported = self.store, self.imported
        said, labels = imported.by_entry[entry], imported.labels_of(entry)
        row, marks = store.values(LABELS).get(key), store.values(MARKS).get(key)
        from_folder = store.source_labels.get(key)
        old = row or from_folder or label_value(file, [""])
        before = sorted({*old["labels"], *store.sheets[MARKS].classes_in(marks)} - {""})
        if _only_splits(said, marks["marks"] if marks else []):
            labels = []
        side = max(statement.set for statement in said) or old["set"]
        is_relabeled = bool(labels and before and labels != before)
        is_moved = bool(old["set"] and side != old["set"])
        if (is_relabeled or is_moved) and not self.overwrite:
            was, now = (
                (short_list(before), short_list(labels)) if is_relabeled else (old["set"], side)
            )
            self.conflicts.append(f"{file} is {was}, not {now}")
            return []
        classes = labels or before
        wanted = classes if is_relabeled else [*classes, NONE]  # of the background's strokes
        kept = [tuple(mark) for mark in (marks["marks"] if marks else ()) if mark[0] in wanted]
        given = [
            (label, *box, *filter(None, [shape]))
            for label, box, shape in imported.marks_of(entry, classes)
        ]
        # Two outlines of one image do not add up: the second corrects the first. Clicks stay.
        clicks = [mark for mark in kept if not any(mark[3:])]
        is_outlined = any(mark[5:] and not is_stroke(str(mark[5])) for mark in given)
        is_redrawn = is_outlined and bool(_rounded(kept) - _rounded(clicks) - set(given))
        if is_redrawn and not self.overwrite:
            self.conflicts.append(f"{file} has other marks than these outlines")
            return []
        if is_redrawn:
            kept = clicks
        there = _rounded(kept)
        if labels:
            kind = "overwritten" if is_relabeled or is_moved or is_redrawn else "known already"
            self.counts[kind if before else "new"] += 1

        new = old | {"set": side}
        if labels and (labels != before or not (row or from_folder)):
            unknown = {n for s in said for n in s.unknown if store.is_multilabel}
            unknown -= {*labels} - {s.label for s in said if s.label in s.unknown}  # as for a crowd
            new = label_value(file, labels, side, any(s.checked for s in said), unknown)
        fresh = (mark for mark in given if mark not in there)
        merged = list(map(list, dict.fromkeys([*kept, *fresh])))
        new_marks = (marks or {"file": file}) | {"marks": merged} if merged else None
        self.gained.update(Sets=side != old["set"], Marks=len(merged) > len(kept))
        changes = [Change(LABELS, key, row, new)] * (new != old)
        return changes + [Change(MARKS, key, marks, new_marks)] * (new_marks != marks)

    def group_changes(self, key: str, file: str, entry: int) -> list[Change]:
        """Return the change to an image's group, if there is one."""
        group, old = self.imported.group_of(entry), self.store.values(GROUPS).get(key)
        if not group or (old and old["group"] == group):
            return []
        if old and not self.overwrite:
            self.conflicts.append(f"{file} is in group {old['group']}, not {group}")
            return []
        self.gained["Groups"] += 1
        return [Change(GROUPS, key, old, {"file": file, "group": group})]

    def report(self) -> str:
        """Return what to tell the user once the changes are made."""
        told = (
            f"{count:,} {kind}" for kind, count in self.counts.items() if count or kind == "new"
        )
        lines = [f"Imported: {', '.join(told)}."]
        gains = ((what, self.gained[what]) for what in ("Sets", "Marks", "Groups"))
        lines += [f"{what}: for {count:,} more images." for what, count in gains if count]
        if self.conflicts:
            heading = f"{len(self.conflicts):,} keep your own label. --overwrite replaces it:"
            lines.append(itemised(heading, self.conflicts, 10))
        return "\n".join(lines)

    def disputed(self, said: Iterable[tuple[str, str, list[str]]]) -> set[str]:
        """Return the keys of the copies that disagree, from each one's key, file and labels."""
        firsts, found = dict[str, tuple[str, list[str]]](), set[str]()
        for key, file, labels in (each for each in said if each[2]):
            first, first_labels = firsts.setdefault(key, (file, labels))
            if labels != first_labels:
                found.add(key)
                self.left_out.append(
                    f"{file} is {short_list(labels)}, but is a copy of {first}, which is "
                    f"{short_list(first_labels)}. Neither is taken"
                )
        return found


def _only_splits(said: Sequence[Statement], marks: Sequence[Sequence[Any]]) -> bool:
    """Return whether an import has just clicks on an image's outlined classes. They say nothing of
    its other classes."""
    outlined = {mark[0] for mark in marks if mark[5:]}
    return all(s.label in outlined and s.box and not any(s.box[2:]) for s in said if s.label)


def _rounded(marks: Iterable[tuple[Any, ...]]) -> set[tuple[Any, ...]]:
    """Return the marks with their boxes as exact as an import's."""
    return {(mark[0], *np.round(mark[1:5], 2).tolist(), *mark[5:]) for mark in marks}


def add_to_tables(
    imported: Imported, sources: Sequence[Source], params: Params, overwrite: bool
) -> str:
    """Add an import's labels, marks and groups as one change, and return a report on it.

    Rows get their image's id now, so that its file may be renamed at once.
    """
    entries = sorted(imported.by_entry)
    ids, sizes = identified(sources, entries, params)
    resolver = Resolver(listing_of(sources), ids)
    files = dict(zip(entries, resolver.names.shortest(entries), strict=True))
    keys = {entry: id_text(int(ids[entry]) or None) or f"file {files[entry]}" for entry in entries}
    store = LabelStore(resolver, params.several_labels)
    merger = Merger(store, imported.in_pixels(resolver.listing, sizes), overwrite)
    disputed = merger.disputed((keys[e], files[e], imported.labels_of(e)) for e in entries)

    def decide() -> Outcome:
        changes = []
        for entry in with_progress("merging", entries, len(entries), 1):
            changes += merger.group_changes(keys[entry], files[entry], entry)
            if keys[entry] not in disputed:
                changes += merger.label_changes(keys[entry], files[entry], entry)
        return Outcome(changes, [])

    with closing(store), store.locked():
        store.apply(secrets.token_hex(), decide)
        store.note_pictures()
        if store.vanished:
            warn(store.question())
    if merger.left_out:
        warn(itemised("Some of the import is left out:", merger.left_out, 5))
    return merger.report()
