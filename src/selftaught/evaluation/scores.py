"""Accuracy, its interval, and where the mistakes fall."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.labels.sets import LabeledSet

Z_95 = 1.959964
ENOUGH_TEST_IMAGES = 100  # with fewer, the interval at 90% is over 12 points wide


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

    def mistakes(self) -> Integers:
        """Their places, the most confident first."""
        wrong = np.flatnonzero(self.labels != self.truth.labels)
        return wrong[np.argsort(-self.confidence[wrong], kind="stable")]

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


def verdict(share: float, count: int) -> str:
    """An accuracy, with what it takes to know how far to trust it."""
    if not count:
        return "There is no labeled test image, so the accuracy is unknown."
    low, high = wilson_interval(share, count)
    images = f"{count:,} test image{'s' * (count != 1)}"
    if count >= ENOUGH_TEST_IMAGES:
        return f"accuracy {share:.2%} (95% interval {low:.2%} to {high:.2%}) on {images}"
    return (
        f"accuracy {share:.0%} (95% interval {low:.0%} to {high:.0%}) on {images}: too few to "
        "rely on.\nAdd more with the spot check in `selftaught label`."
    )


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """The 95% interval of a proportion. Unlike ±2σ it holds near 100% and for few images."""
    pull = Z_95**2 / count
    centre = (share + pull / 2) / (1 + pull)
    half = (pull * share * (1 - share) + pull**2 / 4) ** 0.5 / (1 + pull)
    return max(0.0, centre - half), min(1.0, centre + half)


def chance_of_split(gained: int, lost: int) -> float:
    """McNemar's exact test: how often two equally good models would disagree this unevenly."""
    count = gained + lost
    heads = np.arange(1, min(gained, lost) + 1)
    log_ways = np.append(0, np.cumsum(np.log((count - heads + 1) / heads)))
    return min(1.0, 2 * float(np.exp(log_ways - count * np.log(2)).sum()))
