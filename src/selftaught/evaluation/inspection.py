"""An inspection's figures: good and bad parts are counted separately."""

import numpy as np

from selftaught.compute.statistics import wilson_interval
from selftaught.core.arrays import Array, Floats
from selftaught.evaluation.scores import with_interval


def auroc(oddness: Floats, is_bad: Array) -> float:
    """The chance that a bad part is odder than a good one."""
    good = np.sort(oddness[~is_bad])
    below = good.searchsorted(oddness[is_bad]) + good.searchsorted(oddness[is_bad], "right")
    return float(below.mean() / 2 / len(good))


def inspection_metrics(
    oddness: Floats, is_rejected: Array, is_bad: Array, groups: Array
) -> dict[str, float]:
    metrics = dict[str, float](n_test_good=int(np.sum(~is_bad)), n_test_bad=int(is_bad.sum()))
    if is_bad.any():
        metrics |= with_interval("missed", ~is_rejected[is_bad], groups[is_bad])
    if not is_bad.all():
        metrics |= with_interval("false_alarms", is_rejected[~is_bad], groups[~is_bad])
    if is_bad.any() and not is_bad.all():
        # It varies at most as much as a share of the smaller side (Birnbaum and Klose, 1957).
        share, things = auroc(oddness, is_bad), min(len(set(groups[s])) for s in (is_bad, ~is_bad))
        low, high = wilson_interval(share, things)
        metrics |= {"auroc": share, "auroc_low": low, "auroc_high": high}
    return metrics
