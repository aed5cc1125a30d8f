"""Intervals and tests for shares of right answers."""

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers

Z_95 = 1.959964


def class_weights(labels: Integers) -> Floats:
    """They add up to 1, with the same for each class that occurs."""
    counts = np.bincount(labels)
    return np.asarray(1 / counts[labels] / np.count_nonzero(counts))


def effective_sample_size(weights: Floats, groups: Array) -> float:
    """How many images a weighted mean is worth, if those of a group are right or wrong together
    (Kish's effective sample size)."""
    totals = np.bincount(np.unique(groups, return_inverse=True)[1], weights)
    return float(totals.sum() ** 2 / np.square(totals).sum())


def wilson_interval(share: float, count: float) -> tuple[float, float]:
    """The 95% interval of a proportion. Unlike ±2σ it holds near 100% and for few images."""
    pull = Z_95**2 / count
    centre = (share + pull / 2) / (1 + pull)
    half = (pull * share * (1 - share) + pull**2 / 4) ** 0.5 / (1 + pull)
    return max(0.0, centre - half), min(1.0, centre + half)


def auroc(oddness: Floats, is_bad: Array) -> float:
    """The chance that a bad part is odder than a good one."""
    good = np.sort(oddness[~is_bad])
    below = good.searchsorted(oddness[is_bad]) + good.searchsorted(oddness[is_bad], "right")
    return float(below.mean() / 2 / len(good))


def mcnemar_p_value(gained: int, lost: int) -> float:
    """McNemar's exact test: how often two equally good models would disagree this unevenly."""
    count = gained + lost
    heads = np.arange(1, min(gained, lost) + 1)
    log_ways = np.append(0, np.cumsum(np.log((count - heads + 1) / heads)))
    return min(1.0, 2 * float(np.exp(log_ways - count * np.log(2)).sum()))
