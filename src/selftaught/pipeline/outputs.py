"""The files that the stages hand on to each other."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import Array, Integers
from selftaught.core.blocks import Rows, Workers
from selftaught.core.params import Params
from selftaught.core.storage import load_arrays, save_arrays, save_blocks
from selftaught.dataset.catalog import Catalog, originals_of
from selftaught.dataset.sets import LabeledSet, Pool
from selftaught.features.autoencoder_inputs import AutoencoderInputs
from selftaught.features.invariance import Nuisance
from selftaught.features.near_duplicates import NearDuplicates, sketches_of
from selftaught.features.sources import FeatureSource, saved_source
from selftaught.features.store import FeatureStore, StoredImages
from selftaught.io.images.originals import Original
from selftaught.io.images.view import View
from selftaught.method.autoencoder_weights import Weights
from selftaught.method.softmax import CostFunction, softmax_cost
from selftaught.tasks import saved_encoder
from selftaught.tasks.training_data import FeatureData


@dataclass(frozen=True)
class Outputs:
    """The stages' files below one folder: a project, or the place in which `fit` works."""

    root: Path = Path()

    def __truediv__(self, path: Path) -> Path:
        return self.root / path

    def load_arrays(self, path: Path) -> dict[str, Array]:
        """Return the arrays of one of the .npz files in `paths`."""
        return load_arrays(self / path)

    def load_pixels(self, rows: Integers | None = None) -> Rows:
        """Return these rows of the stored images (rows, height, width, channels), or all."""
        return Rows(np.load(self / paths.IMAGES, mmap_mode="r"), rows)

    def load_images(self) -> StoredImages:
        """Return all stored images, with their ids and the way to their originals."""
        pixels = self.load_pixels()

        @cache  # only a task that looks at the originals reads these two files
        def originals() -> Callable[[int], Original]:
            view = View.from_arrays(self.load_arrays(paths.VIEW))
            return originals_of(Catalog(**self.load_arrays(paths.CATALOG)), view, pixels)

        return StoredImages(pixels, np.load(self / paths.IDS), lambda row: originals()(row))

    def load_pool(self) -> Pool:
        """Return the unlabeled pool."""
        return Pool(**self.load_arrays(paths.UNLABELED))

    def load_labeled(self, path: Path) -> LabeledSet:
        """Return the labeled set at `paths.TRAIN` or `paths.TEST`."""
        return LabeledSet(**self.load_arrays(path))

    def load_source(self) -> FeatureSource:
        """Return the feature source: whole images, pixel patches, or a backbone's tokens."""
        return saved_source(self.load_arrays(paths.SOURCE), paths.cache())

    def load_inputs(self, source: FeatureSource, pool: Pool) -> AutoencoderInputs:
        """Return the autoencoder's inputs, with their preprocessing."""
        arrays = self.load_arrays(paths.PREPROCESSING)
        return AutoencoderInputs.from_arrays(arrays, source, self.load_pixels(pool.rows))

    def save_inputs(self, inputs: AutoencoderInputs) -> None:
        """Store what `load_source` and `load_inputs` return."""
        save_arrays(self / paths.SOURCE, inputs.source.arrays())
        save_arrays(self / paths.PREPROCESSING, inputs.arrays())

    def load_weights(self) -> Weights:
        """Return the trained autoencoder's weights."""
        return Weights.of(**self.load_arrays(paths.AUTOENCODER))

    def load_store(self, source: FeatureSource, files: paths.StoreFiles) -> FeatureStore:
        """Return the feature store at `paths.LEARNED` or `paths.UNTRAINED`."""
        arrays = self.load_arrays(files.encoder)
        encoder = saved_encoder(arrays, source)
        features = np.load(self / files.features, mmap_mode="r")
        nuisance = Nuisance.from_arrays(arrays)
        return FeatureStore(encoder, self.load_images(), arrays["ids"], features, nuisance)

    def save_store(
        self, files: paths.StoreFiles, store: FeatureStore, rows: Integers, workers: Workers
    ) -> None:
        """Store the encoder, the features of these rows, and any others that it already has."""
        ids = store.images.ids[rows]
        others = np.flatnonzero(~np.isin(store.ids, ids))
        rest = [store.features[others]] if len(others) or not len(rows) else []
        save_blocks(self / files.features, chain(store.blocks(rows, workers), rest))
        all_ids = np.append(ids, store.ids[others])
        nuisance = store.nuisance.arrays() if store.nuisance else {}
        save_arrays(self / files.encoder, store.encoder.arrays() | nuisance | {"ids": all_ids})

    def save_sketches(self, store: FeatureStore, rows: Integers) -> None:
        """Store the sketches by which near duplicates are found among these rows."""
        rows = np.unique(rows)
        sketches = sketches_of(store.encoder.source, store.images.pixels[rows])
        save_blocks(self / paths.SKETCHES, [sketches])
        save_blocks(self / paths.SKETCHED, [rows])

    def load_near_duplicates(self, store: FeatureStore, pool: Pool) -> NearDuplicates:
        """Return the finder of near duplicates, over the stored sketches."""
        rows = np.load(self / paths.SKETCHED)
        sketches = np.load(self / paths.SKETCHES, mmap_mode="r")
        pile = np.intersect1d(pool.training_side, rows)
        source, pixels = store.encoder.source, store.images.pixels
        return NearDuplicates(source, pixels, pile, rows, sketches, paths.cache())

    def load_feature_data(self, params: Params, cost: CostFunction = softmax_cost) -> FeatureData:
        """Return the images and their learned features: all that a task needs but labels."""
        store = self.load_store(self.load_source(), paths.LEARNED)
        pool = self.load_pool()
        return FeatureData(store, pool, self.load_near_duplicates(store, pool), params, cost)


outputs = Outputs()  # those of the project in the working folder
