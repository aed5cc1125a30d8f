"""Choosing the localiser's training images within a budget, and cross-validating it."""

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
    """How much a fit may look at."""

    patches: int  # of all the images that it learns from
    others: int  # images that help to cross-validate it


BUDGETS = {Effort.THOROUGH: PatchBudget(100_000, 600), Effort.QUICK: PatchBudget(25_000, 24)}


def cross_validated_localiser(data: TrainingData, effort: Effort) -> tuple[Localiser, Floats]:
    """Return what `LocaliserFitter.fit` gives for the training data."""
    usual, seed = data.feature_data.patch_statistics, data.params.seed
    return LocaliserFitter(data.store, data.train, usual, seed, BUDGETS[effort]).fit(data.groups)


class LocaliserFitter:
    """Fits localisers to a labeled set. With several labels, it need have no marks."""

    def __init__(
        self,
        store: FeatureStore,
        train: LabeledSet,
        usual: PatchStatistics,
        seed: int,
        budget: PatchBudget,
    ) -> None:
        self.store, self.train, self.usual, self.seed = store, train, usual, seed
        self.budget = budget

    @cached_property
    def examples(self) -> dict[int, MarkedImage]:
        """The training images, by index. Each class gets its marked images in turn, whole while
        there is room. The other marked ones give their marks, and share a little more room for
        their background."""
        train, encoder, images = self.train, self.store.encoder, self.store.images.pixels.array
        states = train.presence
        turns = 1e6 + np.random.default_rng(self.seed).random(len(train))
        for label in np.unique(train.marks[:, 1]):
            indices = np.flatnonzero(
                np.isin(train.rows, train.marks[train.marks[:, 1] == label, 0])
            )
            turns[indices] = np.minimum(turns[indices], np.argsort(turns[indices] % 1).argsort())
        turns[turns >= 1e6] = 3 * np.argsort(turns[turns >= 1e6]).argsort() + 2.5

        def example(index: int) -> MarkedImage:
            marks = train.marks[train.marks[:, 0] == train.rows[index], 1:]
            return MarkedImage(encoder.local(images[train.rows[index]]), states[index], marks)

        room = max(
            len(np.unique(train.marks[:, 1])), self.budget.patches // len(example(0).local.vectors)
        )
        chosen = np.argsort(turns, kind="stable")[:room].tolist()
        rest = np.setdiff1d(np.flatnonzero(np.isin(train.rows, train.marks[:, 0])), chosen).tolist()

        def thinned(index: int) -> MarkedImage:
            rng = np.random.default_rng([self.seed, index])
            return example(index).thinned(self.budget.patches // 4 // len(rest), rng)

        examples = [*LOCAL.map(example, chosen), *LOCAL.map(thinned, rest)]
        return dict(zip(chosen + rest, examples, strict=True))

    def fit(self, groups: Array) -> tuple[Localiser, Floats]:
        """Return the localiser, and its levels (images, classes) when each image's fold is left
        out. Those are NaN where the rest has no mark of the class, and past a sample of the images.
        """
        rng = np.random.default_rng(self.seed)
        names, members = np.unique(groups, return_inverse=True)
        is_marked = np.isin(
            np.arange(len(names)), members[np.isin(self.train.rows, self.train.marks[:, 0])]
        )
        fold_of = (np.argsort(is_marked + rng.random(len(names))).argsort() % FOLDS)[members]
        examples = self.examples
        whole = {index: each.local for index, each in examples.items() if each.kept is None}

        def without(fold: int) -> Localiser | None:
            kept = [example for index, example in examples.items() if fold_of[index] != fold]
            return (
                fit_localiser(kept, self.usual, not self.train.has_several, self.seed)
                if kept
                else None
            )

        shipped, *others = LOCAL.map(without, [-1, *range(FOLDS)])

        def levels(index: int) -> Floats:
            localiser = others[fold_of[index]]
            if not localiser:
                return np.full(len(self.train.classes), np.nan)
            image = self.store.images.pixels.array[self.train.rows[index]]
            local = whole.get(index) or self.store.encoder.local(image)
            return np.where(localiser.has_learned, localiser.levels(localiser.maps(local)), np.nan)

        rest = Rows(np.setdiff1d(np.arange(len(groups)), list(whole)))
        asked = [*whole, *rest.sample(self.budget.others, self.seed).read().tolist()]
        left_out = np.full((len(groups), len(self.train.classes)), np.nan, np.float32)
        left_out[asked] = list(LOCAL.map(levels, asked))
        assert shipped
        return shipped, left_out
