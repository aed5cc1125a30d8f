"""Robust scales and thresholds, from good parts' left-out anomaly scores. Each group has one vote,
however many images it has. docs/method.md has the whole recipe."""

from math import ceil
from statistics import NormalDist

import numpy as np

from selftaught.core.arrays import Array, Floats

HEAVY_TAIL = (
    1.5  # the most anomalous good parts lie this much farther out than a bell curve has them
)
PRIOR_GROUPS = 3  # that a guess at the spread is worth


def quantile(values: Floats, groups: Array, share: float, count: float) -> float:
    """Return the value below which a new one falls with the chance `share`, if these are worth
    `count` independent ones. Past the highest, that is the highest."""
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.argsort(values, kind="stable")
    weights = (1 / sizes[members] / len(sizes))[order]
    ranks = (count * (weights.cumsum() - weights / 2) + 0.5) / (count + 1)
    return float(np.interp(share, ranks, values[order]))


def robust_scale(values: Floats, groups: Array, guess: float, least: float) -> tuple[float, float]:
    """Return the median and a spread, neither of which a few wrong labels move."""
    count = len(set(groups))
    centre = quantile(values, groups, 0.5, count)
    spread = 1.48 * quantile(np.abs(values - centre), groups, 0.5, count)
    squares = (count - 1) * spread**2 + PRIOR_GROUPS * guess**2
    return centre, max(least, (squares / (count - 1 + PRIOR_GROUPS)) ** 0.5)


def threshold_for(levels: Floats, groups: Array, rate: float) -> float:
    """Return the level that a new good part exceeds with the chance `rate`.

    `levels` are in spreads from the median. Too few groups do not reach that far, and then the
    threshold lies where it usually does.
    """
    limit = quantile(levels, groups, 1 - rate, _effective_size(levels, groups))
    is_short = len(set(groups)) < groups_needed(rate)
    return max(limit, HEAVY_TAIL * NormalDist().inv_cdf(1 - rate)) if is_short else limit


def groups_needed(rate: float) -> int:
    """Return how many good groups it takes to promise this rate of false alarms. A new one is as
    likely as any of them to score highest."""
    return ceil(1 / rate - 1e-9) - 1


def _effective_size(levels: Floats, groups: Array) -> float:
    """Return the effective sample size: a group's images count for more than one, as far as they
    differ."""
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    ranks = levels.argsort().argsort().astype(float)
    means = np.bincount(members, ranks) / sizes
    within = np.square(ranks - means[members]).sum() / max(1, len(ranks) - len(sizes))
    correlation = np.clip(1 - within / (ranks.var() + 1e-9), 0, 1)
    return float(len(sizes) / (correlation + (1 - correlation) * np.mean(1 / sizes)))
