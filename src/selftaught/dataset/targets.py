"""The targets beyond one label: multilabel states, and marks (boxes, clicks and outlines)."""

from collections.abc import Sequence

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import Array, Integers
from selftaught.dataset.catalog import Catalog
from selftaught.dataset.label_assignment import Labels
from selftaught.dataset.row_matching import refuse
from selftaught.io.annotations.shapes import is_stroke


def states_of(labels: Labels, entries: Integers, classes: Sequence[str]) -> Array:
    """Return `LabeledSet.states` (entries, classes), or an empty array with one label an image."""
    if labels.tags is None:
        return np.empty(0, np.int8)
    states = np.zeros((len(entries), len(classes)), np.int8)
    index_of = {name: index for index, name in enumerate(classes)}
    for row, entry in zip(states, entries.tolist(), strict=True):
        present, unknown = labels.tags_of(entry)
        unknown_names = classes if unknown is None else unknown
        row[[index_of[name] for name in unknown_names if name in index_of]] = -1
        row[[index_of[name] for name in present if name in index_of]] = 1
    return states


def unfinished_of(catalog: Catalog, labels: Labels, entries: Integers) -> Integers:
    """Return `LabeledSet.unfinished`: the rows on which a class may have unmarked objects."""
    unfinished = []
    if labels.tags:
        for entry in entries.tolist():
            present, unknown = labels.tags_of(entry)
            if unknown is None or unknown & present:
                unfinished.append(entry)
    return catalog.rows[unfinished]


def marks_of(catalog: Catalog, labels: Labels, entries: Integers, classes: Sequence[str]) -> Array:
    """Return `LabeledSet.marks` (marks, 6) for these entries. A mark outside its image is
    refused."""
    wanted = set(entries.tolist())
    index_of = {name: index for index, name in enumerate(classes)}
    found, problems = [], []
    for row, entry in labels.marks:
        if entry not in wanted or is_stroke(row.shape):
            continue
        height, width = catalog.sizes[catalog.files_of([entry])[0]]
        box = np.divide(row.box or (), [width, height] * 2)
        if not np.all((box[:2] + box[2:] >= 0) & (box[:2] <= 1)):
            problems.append(f"line {row.line}: lies outside {row.file}, which is {width}×{height}")
        start, end = box[:2].clip(0, 1), (box[:2] + box[2:]).clip(0, 1)
        found.append((catalog.rows[entry], index_of[row.label], *start, *(end - start)))
    refuse(paths.MARKS, problems)
    return np.array(sorted(found)).reshape(-1, 6)


def outlines_of(
    catalog: Catalog, labels: Labels, entries: Integers, classes: Sequence[str]
) -> tuple[Array, Array]:
    """Return `LabeledSet.outlines` and `LabeledSet.shapes` for these entries."""
    wanted = set(entries.tolist())
    index_of = {name: index for index, name in enumerate(classes)}
    found, text = [], bytearray()
    for row, entry in labels.marks:
        if row.shape and entry in wanted:
            height, width = catalog.sizes[catalog.files_of([entry])[0]]
            box = np.divide(row.box or (), [width, height] * 2)
            span = len(text), len(text) + len(row.shape)
            found.append((catalog.rows[entry], index_of.get(row.label, -1), *box, *span))
            text += row.shape.encode()
    return np.array(found).reshape(-1, 8), np.array(text, np.uint8)
