"""From marks to a model that says where each class is."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from selftaught.compute.blocks import LOCAL, Rows
from selftaught.core.arrays import Array, Floats, Integers
from selftaught.dataset.sets import LabeledSet, Pool
from selftaught.features.store import FeatureStore
from selftaught.heads.calibration import sharpness
from selftaught.heads.finder import Example, Finder, Usual, fit_finder
from selftaught.heads.learner import Trained
from selftaught.heads.softmax import Softmax, normalised, one_hot

FOLDS = 3
USUAL_IMAGES, USUAL_PLACES = 100, 6000
WEIGHTS, OFFSETS = (0.25, 0.5, 1, 2, 4), np.linspace(-4, 4, 9)


class Effort(NamedTuple):
    places: int  # of all the images that it learns from
    others: int  # images that help to judge it


THOROUGH, QUICK = Effort(100_000, 600), Effort(25_000, 24)


def usual_places(store: FeatureStore, pool: Pool, seed: int) -> Usual:
    images = store.images.pixels[pool.training_side].sample(USUAL_IMAGES, seed).blocks(1)

    def some(one: Rows) -> Floats:
        vectors = store.encoder.local(one.read()[0]).vectors
        return Rows(vectors).sample(USUAL_PLACES // len(images), seed).read()

    return Usual.of(np.vstack(list(LOCAL.map(some, images))))


class Marked:
    """The finders that a labeled set gives. With several labels, it need have no marks."""

    def __init__(
        self, store: FeatureStore, train: LabeledSet, usual: Usual, seed: int, effort: Effort
    ) -> None:
        self.store, self.train, self.usual, self.seed = store, train, usual, seed
        self.effort = effort

    @cached_property
    def examples(self) -> dict[int, Example]:
        """By place. Each class gets its marked images in turn, whole while there is room. The
        other marked ones give their marks, and share a little more room for their background."""
        train, encoder, images = self.train, self.store.encoder, self.store.images.pixels.array
        states = train.states if train.has_several else one_hot(train.labels, len(train.classes))
        turns = 1e6 + np.random.default_rng(self.seed).random(len(train))
        for label in np.unique(train.marks[:, 1]):
            places = np.flatnonzero(np.isin(train.rows, train.marks[train.marks[:, 1] == label, 0]))
            turns[places] = np.minimum(turns[places], np.argsort(turns[places] % 1).argsort())
        turns[turns >= 1e6] = 3 * np.argsort(turns[turns >= 1e6]).argsort() + 2.5

        def example(place: int) -> Example:
            marks = train.marks[train.marks[:, 0] == train.rows[place], 1:]
            return Example(encoder.local(images[train.rows[place]]), states[place], marks)

        room = max(
            len(np.unique(train.marks[:, 1])), self.effort.places // len(example(0).local.vectors)
        )
        chosen = np.argsort(turns, kind="stable")[:room].tolist()
        rest = np.setdiff1d(np.flatnonzero(np.isin(train.rows, train.marks[:, 0])), chosen).tolist()

        def thinned(place: int) -> Example:
            rng = np.random.default_rng([self.seed, place])
            return example(place).thinned(self.effort.places // 4 // len(rest), rng)

        examples = [*LOCAL.map(example, chosen), *LOCAL.map(thinned, rest)]
        return dict(zip(chosen + rest, examples, strict=True))

    def fit(self, groups: Array) -> tuple[Finder, Floats]:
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

        def without(fold: int) -> Finder | None:
            kept = [example for place, example in examples.items() if fold_of[place] != fold]
            return (
                fit_finder(kept, self.usual, not self.train.has_several, self.seed)
                if kept
                else None
            )

        shipped, *others = LOCAL.map(without, [-1, *range(FOLDS)])

        def levels(place: int) -> Floats:
            if not (finder := others[fold_of[place]]):
                return np.full(len(self.train.classes), np.nan)
            image = self.store.images.pixels.array[self.train.rows[place]]
            local = whole.get(place) or self.store.encoder.local(image)
            return np.where(finder.has_learned, finder.levels(finder.maps(local, image)), np.nan)

        rest = Rows(np.setdiff1d(np.arange(len(groups)), list(whole)))
        asked = [*whole, *rest.sample(self.effort.others, self.seed).read().tolist()]
        left_out = np.full((len(groups), len(self.train.classes)), np.nan, np.float32)
        left_out[asked] = list(LOCAL.map(levels, asked))
        assert shipped
        return shipped, left_out


def with_marks(
    trained: Trained,
    labels: Integers,
    finder: Finder,
    left_out: Floats,
    otherwise: Softmax | None = None,
) -> Trained:
    """With one label an image. The finder gets a say only if the left-out labels show clearly that
    it helps. If not it only shows where, and `otherwise` may replace the head."""
    head = trained.head
    assert isinstance(head, Softmax)
    levels, truth = left_out[trained.held_out], labels[trained.held_out]
    scores, is_known = np.log(trained.probabilities + 1e-9), ~np.isnan(levels)

    def blended(weight: float, offset: float) -> Floats:
        return np.asarray(scores + weight * np.where(is_known, levels + offset, 0))

    def losses(choice: tuple[float, float]) -> Floats:
        """Brier's, which one very wrong answer cannot dominate."""
        shares = normalised(sharpness(own := blended(*choice), truth) * own)
        return np.asarray(np.square(shares - one_hot(truth, shares.shape[1])).sum(axis=1))

    weight = offset = 0.0
    if len(truth) > 1:
        best = min(((w, o) for w in WEIGHTS for o in OFFSETS), key=lambda c: losses(c).sum())
        gains = losses((0, 0)) - losses(best)
        if gains.mean() > 2 * gains.std() / len(gains) ** 0.5:
            weight, offset = best
    factor, says = (
        sharpness(blended(weight, offset), truth) if weight else 1,
        weight * finder.has_learned,
    )
    head = head if weight else otherwise or head
    W, b = np.hstack([head.W, np.diag(says)], dtype="f"), (head.b + says * offset).astype("f")
    probabilities = normalised(factor * blended(weight, offset))
    return replace(
        trained, head=Softmax(W, b).times(factor), probabilities=probabilities, mapper=finder
    )
