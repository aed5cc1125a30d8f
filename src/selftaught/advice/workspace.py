"""The project in this folder, as the labelling commands need it."""

import sys
from dataclasses import replace
from tempfile import TemporaryFile

import numpy as np

from selftaught.advice.pile import Pile
from selftaught.advice.session import Session
from selftaught.compute.blocks import Rows
from selftaught.config import paths
from selftaught.config.params import load_params
from selftaught.core.arrays import Array
from selftaught.core.errors import UserError
from selftaught.pipeline import outputs
from selftaught.pipeline.project import project_params, start
from selftaught.pipeline.split import load_collection
from selftaught.pipeline.tables import Tables
from selftaught.tasks.lesson import Material

LOCKS_MAPPED_FILES = sys.platform == "win32"
UP_TO_FEATURES = "dvc", "repro", "extract_features"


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
    look_alikes = outputs.load_look_alikes(store, pool)
    look_alikes = replace(look_alikes, stored=_released(look_alikes.stored))
    pile = Pile(Material(store, pool, look_alikes, params), collection)
    return Session(pile, Tables(collection.resolver, params.several_labels))


def _released(mapped: Array) -> Array:
    """Windows cannot replace a file that is mapped, and DVC runs while the page is open."""
    if not (LOCKS_MAPPED_FILES and mapped.size):
        return mapped
    with TemporaryFile() as file:
        copy = np.memmap(file, mapped.dtype, "w+", shape=mapped.shape)
    copy[:] = mapped
    return copy
