"""Accuracy against the number of labels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from selftaught.core.arrays import Floats, Integers, ranks_in_class
from selftaught.core.blocks import LOCAL
from selftaught.evaluation.metrics import accuracy
from selftaught.method.softmax import Trainer, predict_labels

COUNTS = (1, 2, 5, 10, 30, 100, 300)  # labels a class


@dataclass(frozen=True)
class CurvePoint:
    labels_per_class: int  # at most: a rare class may have fewer
    labels: int
    accuracy: float  # the mean over the draws
    lowest: float
    highest: float


@dataclass(frozen=True)
class TrainTestFeatures:
    """The same training and test images, in some representation."""

    train: Floats
    train_labels: Integers
    test: Floats
    test_labels: Integers
    measure: Callable[[Integers, Integers], float] = accuracy

    def predictions(self, trainer: Trainer, rows: Integers | slice = slice(None)) -> Integers:
        return predict_labels(trainer.fit(self.train[rows], self.train_labels[rows]), self.test)

    def score(self, trainer: Trainer, rows: Integers | slice = slice(None)) -> float:
        return self.measure(self.predictions(trainer, rows), self.test_labels)

    def curve(self, trainer: Trainer, seed: int, said: Integers | None = None) -> list[CurvePoint]:
        """Draws from the run's own labels, ending with all, whose answers may be `said` already."""
        sizes, points = np.bincount(self.train_labels), []
        ranks = [ranks_in_class(self.train_labels, (seed, draw)) for draw in range(5)]
        totals = {
            count: int(sizes.clip(max=count).sum()) for count in COUNTS if count < sizes.max()
        }
        draws = [
            (count, rank)
            for count, labels in totals.items()
            for rank in ranks[: _draws(count, labels / sizes.sum())]
        ]
        found = LOCAL.map(
            lambda draw: self.score(trainer, np.flatnonzero(draw[1] < draw[0])), draws
        )
        scores = np.array(list(found))
        for count, labels in totals.items():
            own = scores[[each == count for each, _ in draws]]
            points.append(
                CurvePoint(count, labels, *map(float, (own.mean(), own.min(), own.max())))
            )
        everything = self.score(trainer) if said is None else self.measure(said, self.test_labels)
        return [
            *points,
            CurvePoint(int(sizes.max()), int(sizes.sum()), everything, everything, everything),
        ]


def _draws(count: int, share: float) -> int:
    """Large draws are slow, and agree: the more so if each has nearly all the labels."""
    return 5 if count < 100 else 3 if share < 0.8 else 1
