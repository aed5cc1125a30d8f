"""The rows of the user's tables, and handing them to `Split`, which draws the two sets."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import Array
from selftaught.core.params import Params
from selftaught.dataset.catalog import Collection
from selftaught.dataset.groups import group_key, group_names, named_groups
from selftaught.dataset.label_assignment import assign_labels
from selftaught.dataset.label_ids import LabelIds
from selftaught.dataset.sets import Pool
from selftaught.dataset.split import Split, SplitRules
from selftaught.io.annotations.label_rows import LabelRow


class UserRows(NamedTuple):
    """The rows of the user's tables."""

    labels: Sequence[LabelRow] = ()
    groups: Sequence[LabelRow] = ()
    marks: Sequence[LabelRow] = ()
    memory: LabelIds = LabelIds()

    def rows(self) -> list[LabelRow]:
        """Return those of all three tables."""
        return [*self.labels, *self.marks, *self.groups]


def split_images(collection: Collection, given: UserRows, params: Params) -> Split:
    """Match the rows to the images, give each image its label, and divide them into the sets."""
    rules = SplitRules(
        params.labeled_classes,
        params.unlabeled_classes,
        params.split_method,
        params.test_fraction,
        params.labels_per_class,
        params.seed,
        params.uses_marks_alone,
    )
    tables = {paths.LABELS: given.labels, paths.GROUPS: given.groups, paths.MARKS: given.marks}
    results = [collection.resolver.match(rows, given.memory, path) for path, rows in tables.items()]
    (rows, grouped, marks), notes = zip(*results, strict=True)
    catalog, ids = collection.catalog, collection.ids
    labels = assign_labels(catalog, ids, rows, marks, params.several_labels)
    split = Split(catalog, ids, labels, named_groups(catalog, grouped, params.group_by), rules)
    split.grouped = grouped
    split.notes += chain(*notes)
    split.note_moves(
        {entry: collection.resolver.stated_id(row, given.memory) for row, entry in rows}
    )
    return split


def training_keys(split: Split, pool: Pool, params: Params) -> Array:
    """Return the hashes by which a model knows the images that it learned from: of their ids, their
    pixels as it sees them, and their groups."""
    catalog = split.catalog
    rows = catalog.rows[split.train]
    if not params.uses_marks_alone:
        rows = np.concatenate([rows, pool.rows, pool.training_side])
    entries = np.flatnonzero(np.isin(catalog.rows, rows))
    names = group_names(catalog, split.grouped, params.group_by)
    groups = [group_key(names[entry]) for entry in entries.tolist() if entry in names]
    keys = split.ids[entries], catalog.prints[rows], np.array(groups, np.uint64)
    return np.unique(np.concatenate(keys))
