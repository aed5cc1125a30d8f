"""From the catalog and the user's tables to the training and test sets."""

from collections.abc import Sequence
from dataclasses import fields
from itertools import chain
from typing import NamedTuple

import numpy as np

from selftaught.config import paths
from selftaught.config.params import Params
from selftaught.core.errors import UserError
from selftaught.core.storage import load_arrays
from selftaught.dataset.catalog import Catalog
from selftaught.dataset.collection import Collection
from selftaught.dataset.split import Rules, Split
from selftaught.labels.assignment import assigned
from selftaught.labels.groups import named_groups
from selftaught.labels.memory import Memory
from selftaught.labels.rows import Row


class Given(NamedTuple):
    """The rows of the user's tables."""

    labels: Sequence[Row] = ()
    groups: Sequence[Row] = ()
    marks: Sequence[Row] = ()
    memory: Memory = Memory()

    def rows(self) -> list[Row]:
        return [*self.labels, *self.marks, *self.groups]


def is_read() -> bool:
    """Whether a run has stored the catalog, and not one from before 0.3.0."""
    if not (paths.CATALOG.exists() and paths.IDS.exists()):
        return False
    with np.load(paths.CATALOG) as stored:
        return {field.name for field in fields(Catalog)} == set(stored)


def load_collection() -> Collection:
    if not is_read():
        raise UserError("The project's images are not read yet. Run `dvc repro` or `dvc pull`.")
    return Collection(Catalog(**load_arrays(paths.CATALOG)), np.load(paths.IDS))


def split_images(collection: Collection, given: Given, params: Params) -> Split:
    rules = Rules(
        params.labeled_classes,
        params.unlabeled_classes,
        params.split_method,
        params.test_fraction,
        params.labels_per_class,
        params.seed,
    )
    tables = {paths.LABELS: given.labels, paths.GROUPS: given.groups, paths.MARKS: given.marks}
    results = [collection.resolver.match(rows, given.memory, path) for path, rows in tables.items()]
    (rows, grouped, marks), notes = zip(*results, strict=True)
    catalog, ids = collection.catalog, collection.ids
    labels = assigned(catalog, ids, rows, marks, params.several_labels)
    split = Split(catalog, ids, labels, named_groups(catalog, grouped, params.group_by), rules)
    split.grouped = grouped
    split.notes += chain(*notes)
    split.note_moves(
        {entry: collection.resolver.stated_id(row, given.memory) for row, entry in rows}
    )
    return split
