"""Statistics: effective sample size, Wilson's interval, AUROC and McNemar's p-value."""

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers

Z_95 = 1.959964


def class_weights(labels: Integers) -> Floats:
    """Return a weight for each label. They add up to 1, equally for each class that occurs."""
    counts = np.bincount(labels)
    return np.asarray(1 / counts[labels] / np.count_nonzero(counts))


def effective_sample_size(weights: Floats, groups: Array) -> float:
    """Return Kish's effective sample size: how many images a weighted mean is worth, if those of a
    group are right or wrong together."""
    totals = np.bincount(np.unique(groups, return_inverse=True)[1], weights)
    return float(totals.sum() ** 2 / np.square(totals).sum())


def wilson_interval(share: float, count: float) -> tuple[float, float]:
    """Return the 95% interval of a proportion. Unlike ±2σ it holds near 100% and for few images."""
    pull = Z_95**2 / count
    centre = (share + pull / 2) / (1 + pull)
    half = (pull * share * (1 - share) + pull**2 / 4) ** 0.5 / (1 + pull)
    return max(0.0, centre - half), min(1.0, centre + half)


def auroc(scores: Floats, is_bad: Array) -> float:
    """Return the area under the ROC curve: the chance that a bad part scores above a good one."""
    good = np.sort(scores[~is_bad])
    below = good.searchsorted(scores[is_bad]) + good.searchsorted(scores[is_bad], "right")
    return float(below.mean() / 2 / len(good))


def mcnemar_p_value(gained: int, lost: int) -> float:
    """McNemar's exact test: how often two equally good models would disagree this unevenly."""
    count = gained + lost
    heads = np.arange(1, min(gained, lost) + 1)
    log_ways = np.append(0, np.cumsum(np.log((count - heads + 1) / heads)))
    return min(1.0, 2 * float(np.exp(log_ways - count * np.log(2)).sum()))
