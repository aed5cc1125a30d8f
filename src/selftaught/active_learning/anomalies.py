"""How odd each image of a pile is, and where, without any label."""

from functools import cached_property

import numpy as np

from selftaught.core.arrays import Floats, Integers, top_indices
from selftaught.core.blocks import LOCAL, Rows, gather
from selftaught.core.params import Params
from selftaught.core.progress import reported
from selftaught.dataset.sets import Pool
from selftaught.features.patch_grid import centres
from selftaught.features.store import FeatureStore
from selftaught.tasks.anomaly.patch_scorer import PatchScorer, fit_patch_scorer

CLICKED = 2  # places that stand for a click
UNUSUAL = 1.5  # deviations above the pile's usual oddness, where a map draws its line


class PileAnomalies:
    def __init__(self, store: FeatureStore, pool: Pool, params: Params) -> None:
        self.store, self.pool, self.params = store, pool, params
        self.images, self.local = store.images.pixels, store.encoder.local

    @cached_property
    def patch_scorer(self) -> PatchScorer:
        rows, ignored, seed = self.pool.training_side, self.params.ignore_regions, self.params.seed
        if isinstance(stored := self.store.encoder.patch_scorer, PatchScorer):
            return stored
        return fit_patch_scorer(
            self.local, self.images[rows], self.pool.groups_of(rows), ignored, seed
        )

    def features(self, rows: Integers) -> Floats:
        """With the spot and its oddness. An inspection project has them stored."""
        if self.store.encoder.patch_scorer:
            return self.store.of(rows)
        patch_scorer = self.patch_scorer

        def scanned(one: Rows) -> Floats:
            return patch_scorer(np.empty((1, 0)), map(self.local, image := one.read()), image)

        blocks = LOCAL.map(scanned, self.images[rows].blocks(1))
        return gather(reported("oddness", blocks, len(rows)), len(rows))

    def maps(self, rows: Integers) -> list[Floats]:
        bank = self.patch_scorer.bank
        images = [self.images.array[row] for row in rows]
        return list(LOCAL.map(lambda image: bank.oddness(self.local(image), image), images))

    def heat(self, row: int) -> Floats:
        """Its map, on the scale of `inference.maps`."""
        (own,) = self.maps(np.array([row]))
        return np.asarray(
            own / (2 * np.exp(self.patch_scorer.usual + UNUSUAL * self.patch_scorer.spread))
        )

    def spot_at(self, row: int, x: float, y: float) -> Floats:
        """For a click, as shares of the picture's width and height."""
        vectors, shape = self.local(self.images.array[row])
        places = top_indices(
            -np.square((centres(shape) - (x, y)) * shape[::-1]).sum(axis=1), CLICKED
        )
        return self.patch_scorer.spot(vectors[places], np.ones(len(places), np.float32))
