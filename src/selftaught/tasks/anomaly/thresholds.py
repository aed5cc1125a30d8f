"""Scales and limits, from good parts' left-out scores. Each thing has one vote, however often it
was shot. docs/method.md has the whole recipe."""

from math import ceil
from statistics import NormalDist

import numpy as np

from selftaught.core.arrays import Array, Floats

HEAVY_TAIL = 1.5  # the oddest good parts lie this much farther out than a bell curve has them
PRIOR_THINGS = 3  # that a guess at the spread is worth


def quantile(values: Floats, things: Array, share: float, count: float) -> float:
    """The value below which a new one falls with this chance, if these are worth `count`
    independent ones. Past the highest, that is the highest."""
    _, members, sizes = np.unique(things, return_inverse=True, return_counts=True)
    order = np.argsort(values, kind="stable")
    weights = (1 / sizes[members] / len(sizes))[order]
    ranks = (count * (weights.cumsum() - weights / 2) + 0.5) / (count + 1)
    return float(np.interp(share, ranks, values[order]))


def robust_scale(values: Floats, things: Array, guess: float, least: float) -> tuple[float, float]:
    """The median and a spread, neither of which a few wrong labels move."""
    count = len(set(things))
    centre = quantile(values, things, 0.5, count)
    spread = 1.48 * quantile(np.abs(values - centre), things, 0.5, count)
    squares = (count - 1) * spread**2 + PRIOR_THINGS * guess**2
    return centre, max(least, (squares / (count - 1 + PRIOR_THINGS)) ** 0.5)


def threshold_for(levels: Floats, things: Array, rate: float) -> float:
    """The level that a new good part exceeds with this chance. `levels` are in spreads from the
    median. Too few things do not reach that far, and then the limit lies where it usually does."""
    limit = quantile(levels, things, 1 - rate, _worth(levels, things))
    is_short = len(set(things)) < groups_needed(rate)
    return max(limit, HEAVY_TAIL * NormalDist().inv_cdf(1 - rate)) if is_short else limit


def groups_needed(rate: float) -> int:
    """A new thing is as likely as any of the others to be the oddest of them all."""
    return ceil(1 / rate - 1e-9) - 1


def _worth(levels: Floats, things: Array) -> float:
    """As independent values: a thing's shots count for more than one, as far as they differ."""
    _, members, sizes = np.unique(things, return_inverse=True, return_counts=True)
    ranks = levels.argsort().argsort().astype(float)
    means = np.bincount(members, ranks) / sizes
    within = np.square(ranks - means[members]).sum() / max(1, len(ranks) - len(sizes))
    alike = np.clip(1 - within / (ranks.var() + 1e-9), 0, 1)
    return float(len(sizes) / (alike + (1 - alike) * np.mean(1 / sizes)))
