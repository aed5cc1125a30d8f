"""Accuracy against the number of labels."""

from dataclasses import dataclass

import numpy as np

from selftaught.classifier.learner import Trainer, ranks_in_class
from selftaught.core.arrays import Floats, Integers
from selftaught.evaluation.scores import accuracy

COUNTS = (1, 2, 5, 10, 30, 100, 300)  # labels a class


@dataclass(frozen=True)
class Point:
    labels_per_class: int
    accuracy: float  # the mean over the draws
    lowest: float
    highest: float


@dataclass(frozen=True)
class Task:
    """The same training and test images, in some representation."""

    train: Floats
    train_labels: Integers
    test: Floats
    test_labels: Integers

    def predictions(self, trainer: Trainer, rows: Integers | slice = slice(None)) -> Integers:
        return trainer.fit(self.train[rows], self.train_labels[rows]).predict(self.test)

    def score(self, trainer: Trainer, rows: Integers | slice = slice(None)) -> float:
        return accuracy(self.predictions(trainer, rows), self.test_labels)

    def curve(self, trainer: Trainer, seed: int) -> list[Point]:
        """Draws from the run's own labels, ending with all of them."""
        sizes, points = np.bincount(self.train_labels), []
        ranks = [ranks_in_class(self.train_labels, (seed, draw)) for draw in range(5)]
        for count in COUNTS:
            if count <= sizes.min() and count < round(sizes.mean()):
                draws = ranks if count < 100 else ranks[:3]  # large draws are slow, and agree
                scores = [self.score(trainer, np.flatnonzero(rank < count)) for rank in draws]
                points.append(Point(count, float(np.mean(scores)), min(scores), max(scores)))
        everything = self.score(trainer)
        return [*points, Point(round(sizes.mean()), everything, everything, everything)]
