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

USUAL_IMAGES, USUAL_PLACES = 100, 6000


class Effort(Enum):
    """Only how much is looked at, never what kind of model comes of it."""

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
    kept: dict[object, Any] = field(default_factory=dict, init=False)  # a task's, between lessons

    @cached_property
    def usual(self) -> PatchStatistics:
        store, seed = self.store, self.params.seed
        images = store.images.pixels[self.pool.training_side].sample(USUAL_IMAGES, seed).blocks(1)

        def some(one: Rows) -> Floats:
            vectors = store.encoder.local(one.read()[0]).vectors
            return Rows(vectors).sample(USUAL_PLACES // len(images), seed).read()

        return PatchStatistics.of(np.vstack(list(LOCAL.map(some, images))))

    def things(self, rows: Integers, most: int | None = None) -> Array:
        """A number that the shots of one thing share."""
        return inferred_groups(self.near_duplicates, rows, self.pool, self.params.seed, most)


@dataclass(frozen=True)
class TrainingData:
    feature_data: FeatureData
    train: LabeledSet
    store: FeatureStore  # the material's, with any features that these labels call for

    @property
    def params(self) -> Params:
        return self.feature_data.params

    @cached_property
    def things(self) -> Array:
        return self.feature_data.things(self.train.rows)

    @cached_property
    def repeats(self) -> RepeatDetector:
        return RepeatDetector(self.store.of, self.feature_data.near_duplicates, self.train)

    def part(self, places: Integers) -> "TrainingData":
        return replace(self, train=self.train.part(places))


@dataclass(frozen=True)
class Fitted:
    predictor: Predictor
    held_out: Integers  # the places of the training images that were answered as if new
    probabilities: Floats  # for those, or whatever else `Predictor.worded` makes answers of
    notes: list[str] = field(default_factory=list)  # what it found, for the user to hear of
