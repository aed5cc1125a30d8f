"""Training the classifier, with or without spreading, and cross-validating that."""

import numpy as np

from selftaught.classifier.softmax import Softmax, SoftmaxTrainer
from selftaught.core.arrays import Floats, Integers

FOLDS = 5


class Learner:
    """The first rows of `features` have the `labels`. Labels are spread to any others."""

    def __init__(
        self, features: Floats, labels: Integers, trainer: SoftmaxTrainer, seed: int
    ) -> None:
        self.features, self.labels, self.trainer, self.seed = features, labels, trainer, seed
        self.spreader = None
        if len(features) > len(labels):
            from selftaught.classifier.spreading import Spreader  # faiss is slow to import

            self.spreader = Spreader(features, trainer, seed)

    def fit(self) -> Softmax:
        if not self.spreader:
            return self.trainer.fit(self.features, self.labels)
        targets = self.spreader.targets(np.arange(len(self.labels)), self.labels)
        return self.trainer.fit_targets(self.features, targets)

    def cross_validate(self) -> tuple[Integers, Floats]:
        """Labeled rows, and their probabilities as found without their own fold's labels."""
        fold_of = folds(self.labels, self.seed)
        probabilities = np.zeros((len(self.labels), self.trainer.classes), np.float32)
        for fold in np.unique(fold_of[fold_of >= 0]):
            held, kept = np.flatnonzero(fold_of == fold), np.flatnonzero(fold_of != fold)
            if self.spreader:  # the last softmax would only imitate these targets, slowly
                probabilities[held] = self.spreader.targets(kept, self.labels[kept])[held]
            else:
                softmax = self.trainer.fit(self.features[kept], self.labels[kept])
                probabilities[held] = softmax.probabilities(self.features[held])
        return np.flatnonzero(fold_of >= 0), probabilities[fold_of >= 0]


def ranks_in_class(labels: Integers, seed: int | tuple[int, ...]) -> Integers:
    """Number the members of each class from 0, at random."""
    order = np.lexsort((np.random.default_rng(seed).random(len(labels)), labels))
    ranks = np.empty(len(labels), int)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def folds(labels: Integers, seed: int) -> Integers:
    """Stratified folds. A class's only label is never held out, and gets −1."""
    return np.where(np.bincount(labels)[labels] > 1, ranks_in_class(labels, seed) % FOLDS, -1)
