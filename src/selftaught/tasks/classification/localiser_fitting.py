"""From marks to a model that says where each class is."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats
from selftaught.core.blocks import LOCAL, Rows
from selftaught.dataset.sets import LabeledSet
from selftaught.features.store import FeatureStore
from selftaught.tasks.classification.localiser import (
    Localiser,
    MarkedImage,
    PatchStatistics,
    fit_localiser,
)
from selftaught.tasks.training_data import Effort, TrainingData

FOLDS = 3


class PatchBudget(NamedTuple):
    places: int  # of all the images that it learns from
    others: int  # images that help to judge it


BUDGETS = {Effort.THOROUGH: PatchBudget(100_000, 600), Effort.QUICK: PatchBudget(25_000, 24)}


def cross_validated_localiser(data: TrainingData, effort: Effort) -> tuple[Localiser, Floats]:
    """As `LocaliserFitter.fit` gives it."""
    usual, seed = data.feature_data.usual, data.params.seed
    return LocaliserFitter(data.store, data.train, usual, seed, BUDGETS[effort]).fit(data.things)


class LocaliserFitter:
    """The finders that a labeled set gives. With several labels, it need have no marks."""

    def __init__(
        self,
        store: FeatureStore,
        train: LabeledSet,
        usual: PatchStatistics,
        seed: int,
        room: PatchBudget,
    ) -> None:
        self.store, self.train, self.usual, self.seed = store, train, usual, seed
        self.room = room

    @cached_property
    def examples(self) -> dict[int, MarkedImage]:
        """By place. Each class gets its marked images in turn, whole while there is room. The
        other marked ones give their marks, and share a little more room for their background."""
        train, encoder, images = self.train, self.store.encoder, self.store.images.pixels.array
        states = train.presence
        turns = 1e6 + np.random.default_rng(self.seed).random(len(train))
        for label in np.unique(train.marks[:, 1]):
            places = np.flatnonzero(np.isin(train.rows, train.marks[train.marks[:, 1] == label, 0]))
            turns[places] = np.minimum(turns[places], np.argsort(turns[places] % 1).argsort())
        turns[turns >= 1e6] = 3 * np.argsort(turns[turns >= 1e6]).argsort() + 2.5

        def example(place: int) -> MarkedImage:
            marks = train.marks[train.marks[:, 0] == train.rows[place], 1:]
            return MarkedImage(encoder.local(images[train.rows[place]]), states[place], marks)

        room = max(
            len(np.unique(train.marks[:, 1])), self.room.places // len(example(0).local.vectors)
        )
        chosen = np.argsort(turns, kind="stable")[:room].tolist()
        rest = np.setdiff1d(np.flatnonzero(np.isin(train.rows, train.marks[:, 0])), chosen).tolist()

        def thinned(place: int) -> MarkedImage:
            rng = np.random.default_rng([self.seed, place])
            return example(place).thinned(self.room.places // 4 // len(rest), rng)

        examples = [*LOCAL.map(example, chosen), *LOCAL.map(thinned, rest)]
        return dict(zip(chosen + rest, examples, strict=True))

    def fit(self, groups: Array) -> tuple[Localiser, Floats]:
        """The finder, and its levels for each labeled image when its group is left out. Those are
        NaN where the rest has no mark of the class, and past a sample of the images."""
        rng, (names, members) = (
            np.random.default_rng(self.seed),
            np.unique(groups, return_inverse=True),
        )
        is_marked = np.isin(
            np.arange(len(names)), members[np.isin(self.train.rows, self.train.marks[:, 0])]
        )
        fold_of = (np.argsort(is_marked + rng.random(len(names))).argsort() % FOLDS)[members]
        examples = self.examples
        whole = {place: each.local for place, each in examples.items() if each.kept is None}

        def without(fold: int) -> Localiser | None:
            kept = [example for place, example in examples.items() if fold_of[place] != fold]
            return (
                fit_localiser(kept, self.usual, not self.train.has_several, self.seed)
                if kept
                else None
            )

        shipped, *others = LOCAL.map(without, [-1, *range(FOLDS)])

        def levels(place: int) -> Floats:
            if not (localiser := others[fold_of[place]]):
                return np.full(len(self.train.classes), np.nan)
            image = self.store.images.pixels.array[self.train.rows[place]]
            local = whole.get(place) or self.store.encoder.local(image)
            return np.where(localiser.has_learned, localiser.levels(localiser.maps(local)), np.nan)

        rest = Rows(np.setdiff1d(np.arange(len(groups)), list(whole)))
        asked = [*whole, *rest.sample(self.room.others, self.seed).read().tolist()]
        left_out = np.full((len(groups), len(self.train.classes)), np.nan, np.float32)
        left_out[asked] = list(LOCAL.map(levels, asked))
        assert shipped
        return shipped, left_out
