"""Classification metrics with their intervals: accuracy, balanced accuracy, precision, coverage."""

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, duplicate_indices
from selftaught.evaluation.statistics import class_weights, effective_sample_size, wilson_interval

ENOUGH_TEST_IMAGES = 100  # with fewer, the interval at 90% is over 12 points wide


def accuracy(predicted: Integers, truth: Integers) -> float:
    """Return the share of the predicted labels that are right."""
    return float(np.mean(predicted == truth))


def balanced_accuracy(predicted: Integers, truth: Integers) -> float:
    """Return the mean recall of the classes that `truth` has."""
    counts = np.bincount(truth)
    return float(np.mean(np.bincount(truth, predicted == truth)[counts > 0] / counts[counts > 0]))


def with_interval(
    name: str, is_right: Array, groups: Array, weights: Floats | None = None
) -> dict[str, float]:
    """Return the weighted mean of `is_right` (images,) under this name, and its 95% interval, which
    counts groups rather than images."""
    weights = np.ones(len(is_right)) if weights is None else weights
    share = float(weights @ is_right / weights.sum())
    low, high = wilson_interval(min(share, 1), effective_sample_size(weights, groups))
    return {name: share, f"{name}_low": low, f"{name}_high": high}


def class_row(name: str, images: int, figures: dict[str, float]) -> dict[str, object]:
    """Return one class's row of recall.csv."""
    rounded = {key: round(value, 4) for key, value in figures.items()}
    return {"class": name, "recall": rounded["recall"], "images": images} | rounded


def accuracies(predicted: Integers, truth: Integers, groups: Array) -> dict[str, float]:
    """Return the accuracy and the balanced accuracy, each with its interval."""
    balanced = with_interval("balanced_accuracy", predicted == truth, groups, class_weights(truth))
    return with_interval("accuracy", predicted == truth, groups) | balanced


def coverage_at_precision(
    confidence: Floats, is_right: Array, groups: Array, precision: float
) -> tuple[float, float]:
    """Return the largest share of the answers, the most confident first, that can be promised this
    precision, and the lowest confidence among them. The share is 0 if the test proves it for none.
    """
    shares, _, lowest = precision_coverage_curve(confidence, is_right)
    fitting = np.flatnonzero(promised_precisions(confidence, is_right, groups) >= precision)
    return (float(shares[fitting[-1]]), float(lowest[fitting[-1]])) if len(fitting) else (0, 1)


def promised_precisions(confidence: Floats, is_right: Array, groups: Array) -> Floats:
    """Return the lower end of the 95% interval of each precision in `precision_coverage_curve`."""
    shares, precisions, _ = precision_coverage_curve(confidence, is_right)
    counts = np.round(shares * len(groups)).astype(int)
    # Kish's effective size is n² / Σ (group sizes)². A group's kth member adds 2k − 1 to that sum.
    ranks = np.ones(len(groups))
    for members in duplicate_indices(groups[np.argsort(-confidence, kind="stable")]):
        ranks[members] += np.arange(len(members))
    sizes = counts**2 / np.cumsum(2 * ranks - 1)[counts - 1]
    return np.array([wilson_interval(*pair)[0] for pair in zip(precisions, sizes, strict=True)])


def precision_coverage_curve(confidence: Floats, is_right: Array) -> tuple[Floats, Floats, Floats]:
    """Return three arrays, with a value for each distinct confidence from the highest down: the
    share of images that reach it, the share of those that are right, and the confidence."""
    order = np.argsort(-confidence, kind="stable")
    ends = np.flatnonzero(np.diff(confidence[order], append=-np.inf))
    return (
        (ends + 1) / len(order),
        is_right[order].cumsum()[ends] / (ends + 1),
        confidence[order][ends],
    )
