"""The limit that keeps a rate of false alarms. docs/inspection.md explains the promise."""

from math import ceil

import numpy as np

from selftaught.core.arrays import Floats


def limit_for(left_out: Floats, things: int, rate: float) -> tuple[float, float]:
    """The oddness that a new good part passes with at most this chance, and the chance that can be
    promised. A new thing is as likely as any of the others to be the oddest of them all, so
    it counts as one more that lies past any limit (Lee, Barber and Willett, 2023)."""
    share = min(1, (things + 1) * (1 - rate) / things)
    limit = np.sort(left_out)[ceil(share * len(left_out) - 1e-9) - 1]
    return float(limit), max(rate, 1 / (things + 1))


def things_needed(rate: float) -> int:
    return ceil(1 / rate - 1e-9) - 1
