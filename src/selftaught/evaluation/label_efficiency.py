"""Label efficiency: learning curves of accuracy against the number of labels."""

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
    """One point of a learning curve."""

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
        """Train on these `rows` of the training features, and return the predicted test labels."""
        return predict_labels(trainer.fit(self.train[rows], self.train_labels[rows]), self.test)

    def score(self, trainer: Trainer, rows: Integers | slice = slice(None)) -> float:
        """Return the `measure` of `predictions`."""
        return self.measure(self.predictions(trainer, rows), self.test_labels)

    def curve(
        self, trainer: Trainer, seed: int, predicted: Integers | None = None
    ) -> list[CurvePoint]:
        """Return a learning curve from draws of the run's own labels. It ends with all of them,
        whose test labels may be `predicted` already."""
        sizes = np.bincount(self.train_labels)
        ranks = [ranks_in_class(self.train_labels, (seed, draw)) for draw in range(5)]
        counts = [count for count in COUNTS if count < sizes.max()]
        totals = {count: int(sizes.clip(max=count).sum()) for count in counts}
        draws = []  # each is a number of labels a class, and the rows that were drawn
        for count, labels in totals.items():
            for rank in ranks[: _draws(count, labels / sizes.sum())]:
                draws.append((count, np.flatnonzero(rank < count)))
        scores = np.array(list(LOCAL.map(lambda draw: self.score(trainer, draw[1]), draws)))

        points = []
        for count, labels in totals.items():
            own = scores[[each == count for each, _ in draws]]
            points.append(
                CurvePoint(count, labels, float(own.mean()), float(own.min()), float(own.max()))
            )
        final = (
            self.score(trainer) if predicted is None else self.measure(predicted, self.test_labels)
        )
        return [*points, CurvePoint(int(sizes.max()), int(sizes.sum()), final, final, final)]


def _draws(count: int, share: float) -> int:
    """Return how often to draw. Large draws are slow, and agree: the more so if each has nearly
    all the labels."""
    if count < 100:
        return 5
    return 3 if share < 0.8 else 1
