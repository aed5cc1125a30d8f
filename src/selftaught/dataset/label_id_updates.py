"""What is added to the memory: by a run, by new labels, and by the user's word on changed files."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from selftaught.dataset.changed_pictures import FileChange
from selftaught.dataset.label_ids import LabelIds, key_of
from selftaught.dataset.row_matching import Matched, Resolver
from selftaught.io.annotations.label_rows import LabelRow

Known = TypeVar("Known")


def after_a_run(
    old: LabelIds, resolver: Resolver, rows: Sequence[LabelRow], matched: Matched
) -> LabelIds:
    """`matched` are those of the `rows` that it used. What no row needs any more is forgotten."""
    ids, edited, replaced = dict(old.ids), dict(old.edited_into), dict(old.replaced_by)
    for row, entry in matched:
        now = int(resolver.ids[entry])
        if row.id is None:
            ids[key_of(row)] = now
        elif row.id != now:
            edited[row.id] = now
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
    """Of the rows' pictures, while they are there to be seen."""
    ids = {resolver.stated_id(row, old) for row in rows} - old.looks.keys()
    entries = [entry for id in ids if id for entry in resolver.copies(id)[:1]]
    return replace(old, looks={**old.looks, **resolver.likeness.looks(sorted(entries))})


def as_told(
    old: LabelIds,
    resolver: Resolver,
    rows: Sequence[LabelRow],
    files: Collection[int],
    is_edit: bool,
) -> tuple[LabelIds, int]:
    """Of the entries in `files` or, without any, of all that the run asks about. Also how many."""
    told = {
        was: int(resolver.ids[entry])
        for row, was, entry in resolver.changed(rows, old)
        if (entry in files if files else resolver.question(row, resolver.change(was, entry, old)))
    }
    if is_edit:
        return replace(old, edited_into={**old.edited_into, **told}), len(told)
    return replace(old, replaced_by={**old.replaced_by, **told}), len(told)
