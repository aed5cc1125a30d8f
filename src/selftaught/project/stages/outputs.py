"""The files that the stages up to `extract_features` hand on."""

from collections.abc import Callable
from functools import cache
from itertools import chain

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import Integers
from selftaught.core.blocks import Workers
from selftaught.core.storage import load_arrays, save_arrays, save_blocks
from selftaught.dataset.catalog import Catalog, originals_of
from selftaught.dataset.sets import Pool
from selftaught.features.autoencoder_inputs import AutoencoderInputs
from selftaught.features.near_duplicates import NearDuplicates, sketches_of
from selftaught.features.sources import FeatureSource, saved_source
from selftaught.features.store import FeatureStore, StoredImages
from selftaught.io.images.originals import Original
from selftaught.io.images.view import View
from selftaught.project.stages.running import stored_images
from selftaught.tasks import saved_encoder


def load_images() -> StoredImages:
    pixels = stored_images()

    @cache  # only a task that looks at the originals reads these two files
    def originals() -> Callable[[int], Original]:
        view = View.from_arrays(load_arrays(paths.VIEW))
        return originals_of(Catalog(**load_arrays(paths.CATALOG)), view, pixels)

    return StoredImages(pixels, np.load(paths.IDS), lambda row: originals()(row))


def load_pool() -> Pool:
    return Pool(**load_arrays(paths.UNLABELED))


def load_source() -> FeatureSource:
    return saved_source(load_arrays(paths.SOURCE), paths.cache())


def load_inputs(source: FeatureSource, pool: Pool) -> AutoencoderInputs:
    return AutoencoderInputs.from_arrays(
        load_arrays(paths.PREPROCESSING), source, stored_images(pool.rows)
    )


def load_store(source: FeatureSource, files: paths.StoreFiles) -> FeatureStore:
    arrays = load_arrays(files.encoder)
    encoder, features = saved_encoder(arrays, source), np.load(files.features, mmap_mode="r")
    return FeatureStore(encoder, load_images(), arrays["ids"], features)


def save_store(
    files: paths.StoreFiles, store: FeatureStore, rows: Integers, workers: Workers
) -> None:
    """With the features of these rows, and any others that it already has."""
    ids = store.images.ids[rows]
    others = np.flatnonzero(~np.isin(store.ids, ids))
    rest = [store.features[others]] if len(others) or not len(rows) else []
    save_blocks(files.features, chain(store.blocks(rows, workers), rest))
    save_arrays(files.encoder, store.encoder.arrays() | {"ids": np.append(ids, store.ids[others])})


def save_sketches(store: FeatureStore, rows: Integers) -> None:
    rows = np.unique(rows)
    save_blocks(paths.SKETCHES, [sketches_of(store.encoder.source, store.images.pixels[rows])])
    save_blocks(paths.SKETCHED, [rows])


def load_look_alikes(store: FeatureStore, pool: Pool) -> NearDuplicates:
    rows, sketches = np.load(paths.SKETCHED), np.load(paths.SKETCHES, mmap_mode="r")
    pile = np.intersect1d(pool.training_side, rows)
    return NearDuplicates(store.encoder.source, store.images.pixels, pile, rows, sketches)
