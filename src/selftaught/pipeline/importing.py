"""Adding imported labels to a project's tables, for `init --labels` and `labels import` alike."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from selftaught.config import paths
from selftaught.config.params import Params
from selftaught.core.arrays import Array
from selftaught.core.errors import itemised, listing
from selftaught.core.progress import reported
from selftaught.core.storage import save_text
from selftaught.exchange.matching import Imported
from selftaught.exchange.statements import Statement
from selftaught.formats.decoding import picture_decoder, stack_blocks
from selftaught.formats.listing import listing_of
from selftaught.formats.source import Source
from selftaught.formats.stack import Picture
from selftaught.labels.editing import LABELS, MARKS
from selftaught.labels.groups import group_rows, group_table
from selftaught.labels.journal import Change, Outcome
from selftaught.labels.resolve import Resolver
from selftaught.labels.rows import id_text
from selftaught.labels.sheets import Value, label_value
from selftaught.labels.table import read_text
from selftaught.pipeline.sources import view_for
from selftaught.pipeline.tables import Tables


def add_to_tables(
    imported: Imported, sources: Sequence[Source], params: Params, overwrite: bool
) -> str:
    """Rows get their image's id now, so that its file may be renamed at once. Returns a report."""
    entries = sorted(imported.by_entry)
    ids, sizes = _identified(sources, entries, params)
    tables = Tables(Resolver(listing_of(sources), ids), params.several_labels)
    files = dict(zip(entries, tables.resolver.names.shortest(entries), strict=True))
    tables.mend()
    counts, conflicts = dict.fromkeys(("new", "known already", "overwritten"), 0), list[str]()

    def decide() -> Outcome:
        rows, marks, own = *map(tables.ledger.values, (LABELS, MARKS)), tables.own_labels()
        changes = []
        for entry in (entry for entry in entries if imported.labels_of(entry)):
            key = id_text(int(ids[entry]) or None) or f"file {files[entry]}"
            row, boxes = _values(
                imported, entry, files[entry], sizes[entry], tables.labels.no_class
            )
            old = rows.get(key) or own.get(key)
            before = {*(old["labels"] if old else ()), *tables.marks.classes_in(marks.get(key))} - {
                ""
            }
            kind = (
                "new"
                if not before
                else "known already"
                if before == set(row["labels"])
                else "overwritten"
            )
            if kind == "overwritten" and not overwrite:
                conflicts.append(
                    f"{files[entry]} is {listing(sorted(before))}, not {listing(row['labels'])}"
                )
                continue
            counts[kind] += 1
            if kind != "known already" or (key not in rows and (row["set"] or not own.get(key))):
                kept = {"set": old["set"]} if old and not row["set"] else {}
                changes.append(Change(LABELS, key, rows.get(key), row | kept))
            merged = _with_marks(marks.get(key) if kind != "overwritten" else None, boxes)
            changes += [Change(MARKS, key, marks.get(key), merged)] * (merged != marks.get(key))
        return Outcome(changes, [])

    tables.ledger.apply(secrets.token_hex(), decide)
    grouped = _add_groups(imported, tables, files, overwrite, conflicts)
    told = ", ".join(
        f"{count:,} {kind}" for kind, count in counts.items() if count or kind == "new"
    )
    lines = [f"Imported: {told}.", *[f"Groups: {grouped:,} images got one."] * bool(grouped)]
    if conflicts:
        heading = f"{len(conflicts):,} keep your own label. --overwrite replaces it:"
        lines.append(itemised(heading, conflicts, 10))
    return "\n".join(lines)


def _values(
    imported: Imported, entry: int, file: str, size: Array, no_class: str
) -> tuple[dict[str, Any], Value]:
    statements, labels = imported.by_entry[entry], imported.labels_of(entry)
    unknown = (
        {name for statement in statements for name in statement.unknown} if no_class else set()
    )
    side, checked = max(s.set for s in statements), any(s.checked for s in statements)
    boxes = [[s.label, *in_pixels(s, size)] for s in statements if s.box and s.label]
    row = label_value(file, labels, side, checked, unknown - set(labels))
    return row, {"file": file, "marks": boxes} if boxes else None


def in_pixels(statement: Statement, size: Array) -> list[float]:
    scale = size[::-1] / np.array(statement.frame) if statement.frame else (1, 1)
    return list(np.round(np.multiply(statement.box or (), np.tile(scale, 2)), 2).tolist())


def _with_marks(old: Value, new: Value) -> Value:
    if not new:
        return old
    marks = dict.fromkeys(map(tuple, chain(old["marks"] if old else (), new["marks"])))
    return (old or new) | {"marks": list(map(list, marks))}


def _add_groups(
    imported: Imported, tables: Tables, files: dict[int, str], overwrite: bool, conflicts: list[str]
) -> int:
    resolver, text = tables.resolver, read_text(paths.GROUPS)
    known = {resolver.id_of(row, tables.memory()): row for row in group_rows(paths.GROUPS, text)}
    changed, added = {}, []
    for entry, statements in imported.by_entry.items():
        if group := max(statement.group for statement in statements):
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


def _identified(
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
