"""Training the classifier, cross-validating that, and making its confidence mean what it says."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from selftaught.classifier.calibration import sharpness
from selftaught.classifier.softmax import Softmax, normalised
from selftaught.core.arrays import Floats, Integers
from selftaught.core.blocks import LOCAL

FOLDS = 5


class Trainer(Protocol):
    """Learns from labeled rows alone."""

    @property
    def classes(self) -> int: ...

    def fit(self, X: Floats, labels: Integers) -> Softmax: ...


class Teacher(Protocol):
    """Learns from the labels of some `places` in its features, and from all the other rows too."""

    def fit(self, places: Integers, labels: Integers) -> Softmax: ...


@dataclass(frozen=True)
class Trained:
    softmax: Softmax
    held_out: Integers  # which of the labels were cross-validated
    probabilities: Floats  # for those, as found without their own fold's labels


@dataclass(frozen=True)
class Learner:
    features: Floats
    places: Integers  # of the labeled rows in `features`
    labels: Integers
    trainer: Trainer
    teacher: Teacher | None = None

    def fit(self, which: Integers | slice = slice(None)) -> Softmax:
        """On some or all of the labels."""
        places, labels = self.places[which], self.labels[which]
        if self.teacher:
            return self.teacher.fit(places, labels)
        return self.trainer.fit(self.features[places], labels)

    def train(self, seed: int) -> Trained:
        fold_of = folds(self.labels, seed)
        held = [fold_of == fold for fold in np.unique(fold_of[fold_of >= 0])]
        kept = [np.arange(len(fold_of)), *(np.flatnonzero(~is_held) for is_held in held)]
        shipped, *others = LOCAL.map(self.fit, kept)
        scores = np.zeros((len(self.labels), self.trainer.classes), np.float32)
        for softmax, is_held in zip(others, held, strict=True):
            scores[is_held] = softmax.scores(self.features[self.places[is_held]])
        held_out = np.flatnonzero(fold_of >= 0)
        factor = sharpness(scores[held_out], self.labels[held_out])
        return Trained(shipped.times(factor), held_out, normalised(factor * scores[held_out]))


def ranks_in_class(labels: Integers, seed: int | tuple[int, ...]) -> Integers:
    """Number the members of each class from 0, at random."""
    order = np.lexsort((np.random.default_rng(seed).random(len(labels)), labels))
    ranks = np.empty(len(labels), int)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def folds(labels: Integers, seed: int) -> Integers:
    """Stratified folds. A class's only label is never held out, and gets −1."""
    return np.where(np.bincount(labels)[labels] > 1, ranks_in_class(labels, seed) % FOLDS, -1)
