"""What an import changes in an image's rows and marks, given what the project has for it.

Adding imported labels to a project's tables, for `init --labels` and `labels import` alike.
"""

import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import Array
from selftaught.core.errors import itemised, short_list, warn
from selftaught.core.params import Params
from selftaught.core.progress import reported
from selftaught.core.storage import save_text
from selftaught.dataset.groups import group_rows, group_table
from selftaught.dataset.row_matching import Resolver
from selftaught.dataset.sources import view_for
from selftaught.io.annotations.label_rows import id_text
from selftaught.io.annotations.matching import Imported
from selftaught.io.csv_table import read_text
from selftaught.io.images.decoding import picture_decoder, stack_blocks
from selftaught.io.images.listing import listing_of
from selftaught.io.images.source import Source
from selftaught.io.images.stack import Picture
from selftaught.project.labels.editing import LABELS, MARKS
from selftaught.project.labels.journal import Change, Outcome
from selftaught.project.labels.sheets import Values, label_value
from selftaught.project.labels.tables import Tables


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
            was, now = (
                (short_list(before), short_list(labels)) if is_relabeled else (old["set"], side)
            )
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
                    f"{file} is {short_list(labels)}, but is a copy of {first}, which is "
                    f"{short_list(first_labels)}. Neither is taken"
                )
        return found


def add_to_tables(
    imported: Imported, sources: Sequence[Source], params: Params, overwrite: bool
) -> str:
    """Rows get their image's id now, so that its file may be renamed at once. Returns a report."""
    entries = sorted(imported.by_entry)
    ids, sizes = identified(sources, entries, params)
    tables = Tables(Resolver(listing_of(sources), ids), params.several_labels)
    files = dict(zip(entries, tables.resolver.names.shortest(entries), strict=True))
    imported = imported.in_pixels(tables.resolver.listing, sizes)
    tables.mend()
    merger = Merger(tables, overwrite)
    keys = {entry: id_text(int(ids[entry]) or None) or f"file {files[entry]}" for entry in entries}
    disputed = merger.disputed((keys[e], files[e], imported.labels_of(e)) for e in entries)

    def decide() -> Outcome:
        changes = []
        agreed = [entry for entry in entries if keys[entry] not in disputed]
        for entry in reported("merging", agreed, len(agreed), 1):
            changes += merger.changes(keys[entry], files[entry], imported, entry)
        return Outcome(changes, [])

    tables.ledger.apply(secrets.token_hex(), decide)
    counts, conflicts = merger.counts, merger.conflicts
    if merger.left_out:
        warn(itemised("Some of the import is left out:", merger.left_out, 5))
    merger.gained["Groups"] = _add_groups(imported, tables, files, overwrite, conflicts)
    tables.note_looks()
    told = ", ".join(
        f"{count:,} {kind}" for kind, count in counts.items() if count or kind == "new"
    )
    lines = [f"Imported: {told}."]
    lines += [f"{what}: for {count:,} more images." for what, count in (+merger.gained).items()]
    if conflicts:
        heading = f"{len(conflicts):,} keep your own label. --overwrite replaces it:"
        lines.append(itemised(heading, conflicts, 10))
    return "\n".join(lines)


def _add_groups(
    imported: Imported, tables: Tables, files: dict[int, str], overwrite: bool, conflicts: list[str]
) -> int:
    resolver, text = tables.resolver, read_text(paths.GROUPS)
    known = {resolver.id_of(row, tables.memory()): row for row in group_rows(paths.GROUPS, text)}
    changed, added = {}, []
    for entry in imported.by_entry:
        if group := imported.group_of(entry):
            cells = {
                "file": files[entry],
                "group": group,
                "id": id_text(int(resolver.ids[entry]) or None),
            }
            if not (row := known.get(int(resolver.ids[entry]))):
                added.append(cells)
            elif row.label != f"group {group}" and overwrite:
                changed[row.line] = cells
            elif row.label != f"group {group}":
                conflicts.append(f"{files[entry]} is in {row.label}, not {group}")
    if changed or added:
        save_text(paths.GROUPS, group_table(paths.GROUPS, text).edited(changed, added))
    return len(changed) + len(added)


def identified(
    sources: Sequence[Source], wanted: Sequence[int], params: Params
) -> tuple[Array, Array]:
    """Each entry's id, height and width, or zeros. The next run finds the pictures in the cache."""
    listing, view = listing_of(sources), view_for(params)
    view = replace(view, height=view.height or 1, width=view.width or 1)
    files = list(chain(*(source.entries for source in sources)))
    ids, sizes = np.zeros(len(listing.labels), np.uint64), np.zeros((len(listing.labels), 2), int)
    pictures = {}
    for place in np.unique(listing.files_of(np.array(wanted, int))).tolist():
        file, span = files[place], slice(*listing.starts[place : place + 2])
        if isinstance(file, Picture):
            pictures[file.path] = span
        else:
            ids[span] = np.concatenate([digests() for _, digests in stack_blocks(file, view)])
            sizes[span] = file.size
    with picture_decoder(len(pictures), paths.cache()) as decode:
        for picture in chain.from_iterable(
            reported("images", decode(list(pictures), view), len(pictures))
        ):
            ids[pictures[picture.path]], sizes[pictures[picture.path]] = (
                picture.id,
                picture.size or (0, 0),
            )
    return ids, sizes
