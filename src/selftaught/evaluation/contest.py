"""Whether one model is better than another by more than chance."""

from typing import NamedTuple

import numpy as np

from selftaught.compute.statistics import chance_of_split
from selftaught.core.arrays import Array

SIGNIFICANT = 0.05


class Contest(NamedTuple):
    gained: int  # images that only the newer model gets right
    lost: int
    chance: float
    direction: str  # better or worse, or empty if it could be chance

    @classmethod
    def of(cls, was_right: Array, is_right: Array, groups: Array) -> "Contest":
        """McNemar's exact test, with one vote for each group."""
        gains = is_right.astype(int) - was_right
        votes = np.bincount(np.unique(groups, return_inverse=True)[1], gains)
        better, worse = int(np.sum(votes > 0)), int(np.sum(votes < 0))
        chance = chance_of_split(better, worse)
        direction = ("better" if better > worse else "worse") * (chance < SIGNIFICANT)
        return cls(int(np.sum(gains > 0)), int(np.sum(gains < 0)), chance, direction)
