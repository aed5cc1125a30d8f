"""What a task learns from, and what comes of that."""

from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.blocks import LOCAL, Rows
from selftaught.core.params import Params
from selftaught.dataset.sets import LabeledSet, Pool
from selftaught.features.near_duplicates import NearDuplicates, inferred_groups
from selftaught.features.store import FeatureStore
from selftaught.method import softmax
from selftaught.method.softmax import CostFunction
from selftaught.tasks.classification.localiser import PatchStatistics
from selftaught.tasks.classification.repeated_shots import RepeatDetector
from selftaught.tasks.predictor import Predictor

SAMPLED_IMAGES, SAMPLED_PATCHES = 100, 6000  # the sample for the patch statistics


class Effort(Enum):
    """How much data a fit looks at. It never changes the kind of model."""

    QUICK = "for the page, where somebody waits"
    THOROUGH = "for the pipeline and the estimators"


@dataclass(frozen=True)
class FeatureData:
    """The images and their features, whatever the labels."""

    store: FeatureStore
    pool: Pool
    near_duplicates: NearDuplicates
    params: Params
    softmax_cost: CostFunction = softmax.softmax_cost  # the J that `classifier: softmax` minimises
    kept: dict[object, Any] = field(default_factory=dict, init=False)  # a task's, between fits

    @cached_property
    def patch_statistics(self) -> PatchStatistics:
        """The mean and whitening of the training side's patches."""
        store, seed = self.store, self.params.seed
        images = store.images.pixels[self.pool.training_side].sample(SAMPLED_IMAGES, seed).blocks(1)

        def some(one: Rows) -> Floats:
            vectors = store.encoder.local(one.read()[0]).vectors
            return Rows(vectors).sample(SAMPLED_PATCHES // len(images), seed).read()

        return PatchStatistics.of(np.vstack(list(LOCAL.map(some, images))))

    def infer_groups(self, rows: Integers, most: int | None = None) -> Array:
        """Return a group number for each row, which the shots of one object share."""
        return inferred_groups(self.near_duplicates, rows, self.pool, self.params.seed, most)


@dataclass(frozen=True)
class TrainingData:
    """The labeled training images, with everything that a task needs to fit them."""

    feature_data: FeatureData
    train: LabeledSet
    store: FeatureStore  # `feature_data`'s, with any features that these labels call for

    @property
    def params(self) -> Params:
        return self.feature_data.params

    @cached_property
    def groups(self) -> Array:
        """Each training image's group, given or inferred from near duplicates."""
        return self.feature_data.infer_groups(self.train.rows)

    @cached_property
    def repeats(self) -> RepeatDetector:
        return RepeatDetector(self.store.of, self.feature_data.near_duplicates, self.train)

    def subset(self, indices: Integers) -> "TrainingData":
        """Return the data of the training images with these indices."""
        return replace(self, train=self.train.subset(indices))


@dataclass(frozen=True)
class Fitted:
    """A fitted predictor, with its cross-validation."""

    predictor: Predictor
    held_out: Integers  # the indices of the training images that were answered as if new
    probabilities: Floats  # for those, or whatever else `Predictor.answers_from` takes
    notes: list[str] = field(default_factory=list)  # what it found, for the user to hear of
