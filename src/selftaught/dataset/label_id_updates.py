"""Updating data/label_ids.csv: after a run, for new rows, and when the user says what changed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from selftaught.core.errors import UserError, short_list
from selftaught.dataset.changed_pictures import FileChange
from selftaught.dataset.label_ids import LabelIds, key_of
from selftaught.dataset.row_matching import Matched, Resolver
from selftaught.io.annotations.label_rows import LabelRow

Known = TypeVar("Known")


def after_a_run(
    old: LabelIds, resolver: Resolver, rows: Sequence[LabelRow], matched: Matched
) -> LabelIds:
    """Add what a run has found for the `matched` rows, and forget what none of `rows` needs."""
    ids, edited, replaced = dict(old.ids), dict(old.edited_into), dict(old.replaced_by)
    for row, entry in matched:
        now = int(resolver.ids[entry])
        was = row.id or ids.setdefault(key_of(row), now)
        if was != now:
            edited[was] = now
    for _, was, entry in resolver.changed(rows, old):
        if resolver.change(was, entry, old) == FileChange.REPLACED:
            replaced[was] = int(resolver.ids[entry])
    named = {key_of(r) for r in rows if r.id is None or not resolver.copies(edited.get(r.id, r.id))}
    new = LabelIds(
        {key: id for key, id in ids.items() if key in named}, old.looks, edited, replaced
    )
    needed = {id for row in rows for id in new.versions(row)}

    def kept(known: Mapping[int, Known]) -> dict[int, Known]:
        return {id: value for id, value in known.items() if id in needed}

    return with_looks(
        LabelIds(new.ids, kept(old.looks), kept(edited), kept(replaced)), resolver, rows
    )


def with_looks(old: LabelIds, resolver: Resolver, rows: Sequence[LabelRow]) -> LabelIds:
    """Add the perceptual hashes of the rows' pictures, while those are there to be seen."""
    ids = {resolver.stated_id(row, old) for row in rows} - old.looks.keys()
    entries = [entry for id in ids if id for entry in resolver.copies(id)[:1]]
    return replace(old, looks={**old.looks, **resolver.change_detector.hashes(sorted(entries))})


def as_told(
    old: LabelIds, resolver: Resolver, rows: Sequence[LabelRow], files: Sequence[str], is_edit: bool
) -> tuple[LabelIds, int]:
    """Add the user's word that changed files were edited, or else replaced, and count them.

    Without `files` it is about all that a run asks about. For named ones it overrules a run.
    """
    named = {name: resolver.names.entries(name) for name in files}
    ids = {int(resolver.ids[entry]) for entries in named.values() for entry in entries}
    edited, replaced = (
        {was: now for was, now in known.items() if now not in ids}
        for known in (old.edited_into, old.replaced_by)
    )
    undecided = replace(old, edited_into=edited, replaced_by=replaced)
    told = {
        was: int(resolver.ids[entry])
        for row, was, entry in resolver.changed(rows, undecided)
        if int(resolver.ids[entry]) in ids
        or (not files and resolver.question(row, resolver.change(was, entry, old)))
    }
    changed = set(told.values())
    if others := [
        n for n, found in named.items() if len(changed & {*resolver.ids[found].tolist()}) != 1
    ]:
        raise UserError(
            f"{short_list(others, 5)}: is no file that has changed under its row. Give the names "
            "that `dvc repro` lists."
        )
    (edited if is_edit else replaced).update(told)
    return replace(old, edited_into=edited, replaced_by=replaced), len(told)
