"""Accuracy, its interval, and where the mistakes fall."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from selftaught.compute.statistics import class_weights, independent_count, wilson_interval
from selftaught.core.arrays import Array, Floats, Integers
from selftaught.dataset.sets import LabeledSet

ENOUGH_TEST_IMAGES = 100  # with fewer, the interval at 90% is over 12 points wide


class Mistake(NamedTuple):
    row: int  # of the stored images
    name: str
    truth: str
    said: str
    confidence: float


@dataclass(frozen=True)
class Predictions:
    truth: LabeledSet
    probabilities: Floats

    @property
    def labels(self) -> Integers:
        return np.asarray(self.probabilities.argmax(axis=1))

    @property
    def confidence(self) -> Floats:
        return np.asarray(self.probabilities.max(axis=1))

    @property
    def accuracy(self) -> float:
        return accuracy(self.labels, self.truth.labels)

    def confusion(self) -> Integers:
        """Counts, with the true class down the rows."""
        classes = len(self.truth.classes)
        cells = self.truth.labels * classes + self.labels
        return np.bincount(cells, minlength=classes**2).reshape(classes, classes)

    def worst(self, count: int) -> list[Mistake]:
        """The most confident first."""
        truth, said, confidence = self.truth, self.labels, self.confidence
        wrong = np.flatnonzero(said != truth.labels)
        return [
            Mistake(
                truth.rows[i],
                truth.names[i].decode(),
                truth.classes[truth.labels[i]],
                truth.classes[said[i]],
                confidence[i],
            )
            for i in wrong[np.argsort(-confidence[wrong], kind="stable")[:count]]
        ]

    def by_image(self) -> Iterator[tuple[str, str, str, str]]:
        """File, predicted label, confidence, true label."""
        classes: Array = self.truth.classes
        columns = (
            self.truth.names,
            classes[self.labels],
            self.confidence,
            classes[self.truth.labels],
        )
        for name, label, confidence, truth in zip(*columns, strict=True):
            yield name.decode(), label, f"{confidence:.4f}", truth

    def by_class(self) -> Iterator[tuple[str, float, int]]:
        """Class, recall, number of images."""
        for place, counts in enumerate(self.confusion()):
            if total := int(counts.sum()):
                yield self.truth.classes[place], round(counts[place] / total, 4), total


def accuracy(predicted: Integers, truth: Integers) -> float:
    return float(np.mean(predicted == truth))


def balanced_accuracy(predicted: Integers, truth: Integers) -> float:
    """The mean recall of the classes that `truth` has."""
    counts = np.bincount(truth)
    return float(np.mean(np.bincount(truth, predicted == truth)[counts > 0] / counts[counts > 0]))


def with_interval(
    name: str, is_right: Array, groups: Array, weights: Floats | None = None
) -> dict[str, float]:
    """A share under this name, and its 95% interval, which counts groups rather than images."""
    weights = np.ones(len(is_right)) if weights is None else weights
    share = float(weights @ is_right / weights.sum())
    low, high = wilson_interval(min(share, 1), independent_count(weights, groups))
    return {name: share, f"{name}_low": low, f"{name}_high": high}


def accuracies(said: Integers, truth: Integers, groups: Array) -> dict[str, float]:
    balanced = with_interval("balanced_accuracy", said == truth, groups, class_weights(truth))
    return with_interval("accuracy", said == truth, groups) | balanced


def unseen_share(confidence: Floats, is_right: Array, precision: float) -> tuple[float, float]:
    """The largest share of the images, the surest first, of which this share is right, and the
    lowest confidence among them."""
    shares, precisions, lowest = surest_first(confidence, is_right)
    fitting = np.flatnonzero(precisions >= precision)
    return (float(shares[fitting[-1]]), float(lowest[fitting[-1]])) if len(fitting) else (0, 1)


def surest_first(confidence: Floats, is_right: Array) -> tuple[Floats, Floats, Floats]:
    """For each confidence, from the highest: the share of images that reach it, the share of those
    that are right, and itself."""
    order = np.argsort(-confidence, kind="stable")
    ends = np.flatnonzero(np.diff(confidence[order], append=-np.inf))
    return (
        (ends + 1) / len(order),
        is_right[order].cumsum()[ends] / (ends + 1),
        confidence[order][ends],
    )
