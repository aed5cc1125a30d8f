"""Adding imported labels to a project's tables, for `init --labels` and `labels import` alike."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from selftaught.config import paths
from selftaught.config.params import Params
from selftaught.core.arrays import Array
from selftaught.core.errors import itemised, warn
from selftaught.core.progress import reported
from selftaught.core.storage import save_text
from selftaught.exchange.matching import Imported
from selftaught.formats.decoding import picture_decoder, stack_blocks
from selftaught.formats.listing import listing_of
from selftaught.formats.source import Source
from selftaught.formats.stack import Picture
from selftaught.labels.groups import group_rows, group_table
from selftaught.labels.journal import Outcome
from selftaught.labels.resolve import Resolver
from selftaught.labels.rows import id_text
from selftaught.labels.table import read_text
from selftaught.pipeline.merging import Merger
from selftaught.pipeline.sources import view_for
from selftaught.pipeline.tables import Tables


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
