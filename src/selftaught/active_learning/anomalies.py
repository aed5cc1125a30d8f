"""Unsupervised anomaly scores and anomaly maps for the images of a pile. They need no label."""

from functools import cached_property

import numpy as np

from selftaught.core.arrays import Floats, Integers, top_indices
from selftaught.core.blocks import LOCAL, Rows, gather
from selftaught.core.params import Params
from selftaught.core.progress import with_progress
from selftaught.dataset.sets import Pool
from selftaught.features.patch_grid import centres
from selftaught.features.store import FeatureStore
from selftaught.tasks.anomaly.patch_scorer import PatchScorer, fit_patch_scorer
from selftaught.tasks.anomaly.scoring import spot_of

PATCHES_PER_CLICK = 2  # the nearest patches stand for a click
THRESHOLD_DEVIATIONS = 1.5  # above the pile's usual log score, where a map draws its line


class PileAnomalies:
    """Scores images against a memory bank of patches from the pile's own training side.

    An image's *spot* is a vector that describes its most anomalous patches."""

    def __init__(self, store: FeatureStore, pool: Pool, params: Params) -> None:
        self.store, self.pool, self.params = store, pool, params
        self.images, self.local = store.images.pixels, store.encoder.local

    @cached_property
    def patch_scorer(self) -> PatchScorer:
        """The project's own patch scorer, or else one that is fitted to the pile now."""
        stored = self.store.encoder.patch_scorer
        if isinstance(stored, PatchScorer):
            return stored
        rows = self.pool.training_side
        groups = self.pool.groups_of(rows)
        return fit_patch_scorer(
            self.local, self.images[rows], groups, self.params.ignore_regions, self.params.seed
        )

    def features(self, rows: Integers) -> Floats:
        """Return features (images, features) that include each image's spot and anomaly score.

        An inspection project has them stored. In any other, each image is scanned now."""
        if self.store.encoder.patch_scorer:
            return self.store.of(rows)
        patch_scorer = self.patch_scorer

        def scanned(one: Rows) -> Floats:
            image = one.read()
            return patch_scorer(np.empty((1, 0)), map(self.local, image), image)

        blocks = LOCAL.map(scanned, self.images[rows].blocks(1))
        return gather(with_progress("oddness", blocks, len(rows)), len(rows))

    def anomaly_maps(self, rows: Integers) -> list[Floats]:
        """Return each image's anomaly scores by patch, as (grid height, grid width)."""
        bank = self.patch_scorer.bank
        images = [self.images.array[row] for row in rows]
        return list(LOCAL.map(lambda image: bank.anomaly_map(self.local(image), image), images))

    def heat_map(self, row: int) -> Floats:
        """Return an image's anomaly map on the scale of `inference.overlays`: 0.5 is the line."""
        (anomaly_map,) = self.anomaly_maps(np.array([row]))
        scorer = self.patch_scorer
        threshold = np.exp(scorer.log_median + THRESHOLD_DEVIATIONS * scorer.spread)
        return np.asarray(anomaly_map / (2 * threshold))

    def spot_at(self, row: int, x: float, y: float) -> Floats:
        """Return the spot (channels,) at a click, given as shares of the width and the height."""
        vectors, shape, _ = self.local(self.images.array[row])
        offsets = (centres(shape) - (x, y)) * shape[::-1]  # in patches
        patches = top_indices(-np.square(offsets).sum(axis=1), PATCHES_PER_CLICK)
        centre = self.patch_scorer.bank.centre
        return spot_of(vectors[patches], np.ones(len(patches), np.float32), centre)
