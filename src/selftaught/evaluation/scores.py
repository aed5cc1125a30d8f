"""Shares of right answers, and their intervals."""

import numpy as np

from selftaught.compute.statistics import class_weights, independent_count, wilson_interval
from selftaught.core.arrays import Array, Floats, Integers

ENOUGH_TEST_IMAGES = 100  # with fewer, the interval at 90% is over 12 points wide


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


def class_row(name: str, images: int, figures: dict[str, float]) -> dict[str, object]:
    """For recall.csv."""
    rounded = {key: round(value, 4) for key, value in figures.items()}
    return {"class": name, "recall": rounded["recall"], "images": images} | rounded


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
