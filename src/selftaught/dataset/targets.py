"""What a labeled set knows beyond one label an image: several classes, and marks."""

from collections.abc import Sequence

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import Array, Integers
from selftaught.dataset.catalog import Catalog
from selftaught.dataset.label_assignment import Labels
from selftaught.dataset.row_matching import refuse


def states_of(labels: Labels, entries: Integers, classes: Sequence[str]) -> Array:
    """As in `LabeledSet`."""
    if labels.tags is None:
        return np.empty(0, np.int8)
    states = np.zeros((len(entries), len(classes)), np.int8)
    place_of = {name: place for place, name in enumerate(classes)}
    for row, entry in zip(states, entries.tolist(), strict=True):
        present, unknown = labels.tags_of(entry)
        for names, state in ((classes if unknown is None else unknown, -1), (present, 1)):
            row[[place_of[name] for name in names if name in place_of]] = state
    return states


def unfinished_of(catalog: Catalog, labels: Labels, entries: Integers) -> Integers:
    """As in `LabeledSet`."""
    tags = ((entry, labels.tags_of(entry)) for entry in entries.tolist() if labels.tags)
    return catalog.rows[[e for e, (has, unknown) in tags if unknown is None or unknown & has]]


def marks_of(catalog: Catalog, labels: Labels, entries: Integers, classes: Sequence[str]) -> Array:
    """As in `LabeledSet`."""
    wanted, place_of = set(entries.tolist()), {name: place for place, name in enumerate(classes)}
    found, problems = [], []
    for row, entry in ((row, entry) for row, entry in labels.marks if entry in wanted):
        height, width = catalog.sizes[catalog.files_of([entry])[0]]
        box = np.divide(row.box or (), [width, height] * 2)
        if not np.all((box[:2] + box[2:] >= 0) & (box[:2] <= 1)):
            problems.append(f"line {row.line}: lies outside {row.file}, which is {width}×{height}")
        start, end = box[:2].clip(0, 1), (box[:2] + box[2:]).clip(0, 1)
        found.append((catalog.rows[entry], place_of[row.label], *start, *(end - start)))
    refuse(paths.MARKS, problems)
    return np.array(sorted(found)).reshape(-1, 6)
