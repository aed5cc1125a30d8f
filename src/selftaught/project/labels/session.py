"""A pile and its tables of labels, which any program may change.

The project in this folder, as the labelling commands need it.
"""

import sys
import threading
from collections.abc import Sequence
from dataclasses import replace
from tempfile import TemporaryFile

import numpy as np

from selftaught.active_learning.pile import Pile
from selftaught.active_learning.state import LabellingState
from selftaught.core import paths
from selftaught.core.arrays import Array
from selftaught.core.blocks import Rows
from selftaught.core.errors import UserError, short_list
from selftaught.core.params import load_params
from selftaught.dataset.catalog import Collection
from selftaught.dataset.splitting import UserRows, split_images
from selftaught.io.annotations.label_rows import LabelRow
from selftaught.project.labels.editing import CLASSES
from selftaught.project.labels.tables import Tables
from selftaught.project.stages import outputs
from selftaught.project.stages.running import load_collection
from selftaught.project.workspace import project_params, start
from selftaught.tasks.training_data import FeatureData

LOCKS_MAPPED_FILES = sys.platform == "win32"
UP_TO_FEATURES = "dvc", "repro", "extract_features"


class Session:
    def __init__(self, pile: Pile, tables: Tables) -> None:
        """The tables may know of more images than the pile has, if that is a sample."""
        self.pile, self.tables, self.ledger = pile, tables, tables.ledger
        self.is_sample = tables.resolver is not pile.resolver
        self.editor = tables.editor
        self._lock = threading.Lock()
        self._latest: tuple[object, LabellingState] | None = None

    def state(self) -> LabellingState:
        """For the tables as they are now."""
        with self._lock:
            texts, pile = self.ledger.read(), self.pile
            given, classes = self.tables.given(texts), set(self.ledger.values(CLASSES))
            if not self._latest or self._latest[0] != (given, classes):
                seen = known_rows(given, self.tables, pile.collection) if self.is_sample else given
                split = split_images(pile.collection, seen, pile.params)
                self._latest = (given, classes), LabellingState(pile, split, classes)
            return self._latest[1]

    def is_test_image(self, id: int) -> bool:
        """By the latest state, since saving a label must not wait for a new one."""
        split = (self._latest[1] if self._latest else self.state()).split
        return bool(split.on_test_side[self.pile.resolver.copies(id)].any())

    def notices(self) -> list[str]:
        """Whatever keeps a label that is given here from being used."""
        params, notices = self.pile.params, list(self.state().labels.notes)
        if params.labeled_classes is not None:
            classes = short_list(params.labeled_classes)
            notices.append(
                f"Only {classes} are learned: params.yaml lists them in labeled_classes."
            )
        if count := params.labels_per_class:
            notices.append(
                f"Only {count} labels a class are used: params.yaml sets labels_per_class."
            )
        return notices


def known_rows(given: UserRows, tables: Tables, sample: Collection) -> UserRows:
    """Those about a sample's images, with their ids: among fewer files, a name may mean another."""

    def known(rows: Sequence[LabelRow]) -> list[LabelRow]:
        found = (row._replace(id=tables.resolver.id_of(row, given.memory)) for row in rows)
        return [row for row in found if row.id and sample.resolver.copies(row.id)]

    return given._replace(
        labels=known(given.labels), groups=known(given.groups), marks=known(given.marks)
    )


def open_session() -> Session:
    """With the features brought up to date first."""
    project_params()
    if start(*UP_TO_FEATURES, stdout=sys.stderr).wait():
        raise UserError("The features could not be brought up to date. The cause is above.")
    session = stored_session()
    session.tables.mend()
    return session


def stored_session() -> Session:
    collection, store = load_collection(), outputs.load_store(outputs.load_source(), paths.LEARNED)
    pool, params = outputs.load_pool(), load_params()
    images = replace(store.images, pixels=Rows(_released(store.images.pixels.array)))
    store = replace(store, images=images, features=_released(store.features))
    near_duplicates = outputs.load_look_alikes(store, pool)
    near_duplicates = replace(near_duplicates, stored=_released(near_duplicates.stored))
    pile = Pile(FeatureData(store, pool, near_duplicates, params), collection)
    return Session(pile, Tables(collection.resolver, params.several_labels))


def _released(mapped: Array) -> Array:
    """Windows cannot replace a file that is mapped, and DVC runs while the page is open."""
    if not (LOCKS_MAPPED_FILES and mapped.size):
        return mapped
    with TemporaryFile() as file:
        copy = np.memmap(file, mapped.dtype, "w+", shape=mapped.shape)
    copy[:] = mapped
    return copy
