"""Training the classifier, cross-validating that, and making its confidence mean what it says."""

from dataclasses import dataclass

import numpy as np

from selftaught.compute.blocks import LOCAL
from selftaught.core.arrays import Array, Floats, Integers
from selftaught.features.things import clustered
from selftaught.heads.calibration import sharpness
from selftaught.heads.head import Teacher, Trainer
from selftaught.heads.repeats import Opinions
from selftaught.heads.softmax import Softmax, normalised

FOLDS = 5


@dataclass(frozen=True)
class Trained:
    head: Softmax
    held_out: Integers  # which of the labels were cross-validated
    probabilities: Floats  # for those, as found without their own fold's labels


@dataclass(frozen=True)
class Learner:
    features: Floats
    places: Integers  # of the labeled rows in `features`
    labels: Integers
    trainer: Trainer
    groups: Array  # of each label: images of one thing, which are held out together
    teacher: Teacher | None = None

    def fit(self, which: Integers | slice = slice(None)) -> Softmax:
        """On some or all of the labels."""
        places, labels = self.places[which], self.labels[which]
        if self.teacher:
            return self.teacher.fit(places, labels)
        return self.trainer.fit(self.features[places], labels)

    def train(self, seed: int, repeats: Opinions | None = None) -> Trained:
        """With `repeats`, only their images are held out, each without its look-alikes."""
        alikes = (
            dict(zip(repeats.places.tolist(), repeats.look_alikes, strict=True)) if repeats else {}
        )
        fold_of = folds(self.labels, seed, clustered(self.groups, alikes))
        held, kept = [], [np.arange(len(fold_of))]
        for fold in np.unique(fold_of[fold_of >= 0]):
            is_held, is_kept = fold_of == fold, fold_of != fold
            if repeats:
                is_held &= np.isin(np.arange(len(fold_of)), repeats.places)
                for place in np.flatnonzero(is_held).tolist():
                    is_kept[alikes[place]] = False
            if is_held.any() and is_kept.any():
                held.append(is_held)
                kept.append(np.flatnonzero(is_kept))
        shipped, *others = LOCAL.map(self.fit, kept)
        scores = np.zeros((len(self.labels), self.trainer.classes), np.float32)
        for head, is_held in zip(others, held, strict=True):
            scores[is_held] = head.scores(self.features[self.places[is_held]])
        held_out = np.flatnonzero(np.any(held, axis=0))
        factor = sharpness(scores[held_out], self.labels[held_out])
        return Trained(shipped.times(factor), held_out, normalised(factor * scores[held_out]))


def ranks_in_class(labels: Integers, seed: int | tuple[int, ...]) -> Integers:
    """Number the members of each class from 0, at random."""
    order = np.lexsort((np.random.default_rng(seed).random(len(labels)), labels))
    ranks = np.empty(len(labels), int)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def folds(labels: Integers, seed: int, groups: Array) -> Integers:
    """Stratified folds of whole groups, each of which counts as its rarest class. A class's only
    group is never held out, and gets −1."""
    order = np.argsort(np.bincount(labels)[labels], kind="stable")
    _, firsts, members = np.unique(groups[order], return_index=True, return_inverse=True)
    leader_of = np.empty(len(labels), int)
    leader_of[order] = order[firsts][members]
    leaders = np.unique(leader_of)
    own = labels[leaders]
    fold_of = np.where(np.bincount(own)[own] > 1, ranks_in_class(own, seed) % FOLDS, -1)
    return np.asarray(fold_of[leaders.searchsorted(leader_of)])
