"""The project in this folder as the labelling commands need it: a pile, and its labels."""

import sys
import threading
from collections.abc import Sequence
from dataclasses import replace
from tempfile import TemporaryFile

import numpy as np

from selftaught.active_learning.pile import Pile
from selftaught.active_learning.share import WHOLE, Share
from selftaught.active_learning.state import LabellingState
from selftaught.core import paths
from selftaught.core.arrays import Array
from selftaught.core.blocks import Rows
from selftaught.core.errors import short_list
from selftaught.core.params import load_params
from selftaught.dataset.catalog import Collection, originals_of
from selftaught.dataset.row_matching import Resolver
from selftaught.dataset.user_rows import UserRows, split_images
from selftaught.io.annotations.label_rows import LabelRow
from selftaught.io.images.view import View
from selftaught.pipeline.outputs import outputs
from selftaught.project.labels.editing import Editor
from selftaught.project.labels.sheets import CLASSES
from selftaught.project.labels.store import LabelStore
from selftaught.project.looking import update_features
from selftaught.project.stages.running import load_collection
from selftaught.project.workspace import project_params
from selftaught.tasks.training_data import FeatureData

LOCKS_MAPPED_FILES = sys.platform == "win32"
UP_TO_FEATURES = "dvc", "repro", "extract_features"


class Session:
    """A pile with its label store. The store may know more images, if the pile is a sample."""

    def __init__(self, pile: Pile, store: LabelStore, share: Share = WHOLE) -> None:
        self.pile, self.store, self.share = pile, store, share
        self.is_sample = store.resolver is not pile.resolver
        self.editor = Editor(store)
        self._lock = threading.Lock()
        self._latest: tuple[object, LabellingState] | None = None

    def state(self) -> LabellingState:
        """Return the state of active learning under the tables as they are now."""
        pile, resolver = self.pile, self.store.resolver
        with self._lock:
            with self.store.frozen():
                given, classes = self.store.rows(), set(self.store.values(CLASSES))
            if not self._latest or self._latest[0] != (given, classes):
                seen = known_rows(given, resolver, pile.collection) if self.is_sample else given
                split = split_images(pile.collection, seen, pile.params)
                self._latest = (given, classes), LabellingState(pile, split, classes, self.share)
            return self._latest[1]

    def is_test_image(self, id: int) -> bool:
        """Return an image's side in the latest state: a save must not wait for a new one."""
        split = (self._latest[1] if self._latest else self.state()).split
        return bool(split.on_test_side[self.pile.resolver.copies(id)].any())

    def notices(self) -> list[str]:
        """Return whatever keeps a label that is given here from being used."""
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


def known_rows(given: UserRows, resolver: Resolver, sample: Collection) -> UserRows:
    """Return the rows about a sample's images, with ids: among fewer files, a name is ambiguous."""

    def known(rows: Sequence[LabelRow]) -> list[LabelRow]:
        found = (row._replace(id=resolver.id_of(row, given.memory)) for row in rows)
        return [row for row in found if row.id and sample.resolver.copies(row.id)]

    return given._replace(
        labels=known(given.labels), groups=known(given.groups), marks=known(given.marks)
    )


def open_session(share: Share = WHOLE) -> Session:
    """Return the session for a command that only looks, with the features brought up to date."""
    project_params()
    update_features()
    session = stored_session(share)
    session.store.whole_rows()
    return session


def stored_session(share: Share = WHOLE) -> Session:
    """Return the session on the features that the pipeline last stored."""
    collection, store = load_collection(), outputs.load_store(outputs.load_source(), paths.LEARNED)
    pool, params = outputs.load_pool(), load_params()
    pixels = Rows(_released(store.images.pixels.array))
    view = View.from_arrays(outputs.load_arrays(paths.VIEW))  # now, since a run may replace it
    images = replace(
        store.images, pixels=pixels, originals=originals_of(collection.catalog, view, pixels)
    )
    store = replace(store, images=images, features=_released(store.features))
    near_duplicates = outputs.load_near_duplicates(store, pool)
    near_duplicates = replace(near_duplicates, stored=_released(near_duplicates.stored))
    pile = Pile(FeatureData(store, pool, near_duplicates, params), collection)
    return Session(pile, LabelStore(collection.resolver, params.several_labels), share)


def _released(mapped: Array) -> Array:
    """Windows cannot replace a file that is mapped, and DVC runs while the page is open."""
    if not (LOCKS_MAPPED_FILES and mapped.size):
        return mapped
    with TemporaryFile() as file:
        copy = np.memmap(file, mapped.dtype, "w+", shape=mapped.shape)
    copy[:] = mapped
    return copy
