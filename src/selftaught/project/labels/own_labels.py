"""The user's own labels for `sort`, also of pictures that are new since the last run."""

import os
from collections.abc import Sequence
from contextlib import redirect_stderr
from io import StringIO

import numpy as np

from selftaught.core import paths
from selftaught.core.params import Params
from selftaught.dataset.identifying import identified
from selftaught.dataset.label_assignment import Tags, assign_labels
from selftaught.dataset.row_matching import Matched, Resolver
from selftaught.dataset.sources import has_sources, open_sources
from selftaught.io.annotations.label_rows import LabelRow
from selftaught.io.images.listing import NO_LABEL, listing_of
from selftaught.project.labels.store import LabelStore
from selftaught.project.stages.running import is_read, load_collection


def labels_by_id(params: Params) -> dict[int | None, Tags]:
    """Return each labeled picture's classes. One that has left the source keeps its last ones."""
    stored = load_collection().resolver if is_read() else None
    labels = _labels(stored, params, is_whole=False) if stored else {}
    if not has_sources(params):
        return labels
    today = _today(stored, params)
    present = set(today.ids.tolist())
    gone = {id: tags for id, tags in labels.items() if id not in present}
    return gone | _labels(today, params, is_whole=True)


def _labels(resolver: Resolver, params: Params, is_whole: bool) -> dict[int | None, Tags]:
    """Unless the resolver `is_whole`, a row may name a picture that it lacks."""
    given = LabelStore(resolver, params.several_labels).whole_rows()

    def matched(rows: Sequence[LabelRow], table: object) -> Matched:
        usable = [row for row in rows if is_whole or resolver.id_of(row, given.memory)]
        return resolver.match(usable, given.memory, table)[0]

    rows, marks = matched(given.labels, paths.LABELS), matched(given.marks, paths.MARKS)
    labels = assign_labels(resolver.listing, resolver.ids, rows, marks, params.several_labels)
    if is_whole:
        labels.require_one_spelling()
    return labels.by_id(resolver.ids)


def _last_touched(path: str) -> int:
    status = os.stat(path)  # on Windows, st_ctime is its creation
    return max(status.st_ctime_ns, status.st_mtime_ns)


def _today(stored: Resolver | None, params: Params) -> Resolver:
    """Decodes only the pictures that have a label, and may not be what the last run read."""
    with redirect_stderr(StringIO()):  # its remarks belong to `dvc repro`
        listing = listing_of(sources := open_sources(params))
    names = listing.names(np.arange(len(listing.labels)))
    known: dict[str, int] = {}
    if stored:
        read = paths.IDS.stat().st_mtime_ns
        earlier = stored.listing.names(np.arange(len(stored.ids)))
        known = {
            name: id
            for name, id in zip(earlier, stored.ids.tolist(), strict=True)
            if not os.path.isfile(name) or _last_touched(name) < read
        }
    ids = np.array([known.get(name, 0) for name in names], np.uint64)
    wanted = set(np.flatnonzero((listing.labels != NO_LABEL) & (ids == 0)).tolist())
    resolver = Resolver(listing, ids)
    given = LabelStore(resolver, params.several_labels).rows()
    for row in (*given.labels, *given.marks):
        id = resolver.stated_id(row, given.memory)
        wanted.update(e for e in resolver.names.entries(row.file) if int(ids[e]) != id)
    fresh = identified(sources, sorted(wanted), params)[0]
    return Resolver(listing, np.where(fresh != 0, fresh, ids))
