"""McNemar's test: whether one model is better than another by more than chance."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from selftaught.evaluation.statistics import mcnemar_p_value

SIGNIFICANT = 0.05
Errors = Mapping[int, tuple[int, int]]  # by an image's row: its number of errors, and its group


class McNemarTest(NamedTuple):
    """The outcome of comparing two models' errors on the same images."""

    gained: int  # errors that only the earlier model makes
    lost: int
    p_value: float  # the two-sided p-value
    direction: str  # better or worse, or empty if it could be chance

    @classmethod
    def of(cls, earlier: Errors, later: Errors) -> "McNemarTest":
        """Run the exact test on the images that both have, with one vote for each group."""
        gained = lost = 0
        votes = Counter[int]()
        for row in earlier.keys() & later.keys():
            errors, group = later[row]
            gain = earlier[row][0] - errors
            gained += max(gain, 0)
            lost += max(-gain, 0)
            votes[group] += gain
        better = sum(vote > 0 for vote in votes.values())
        worse = sum(vote < 0 for vote in votes.values())
        chance = mcnemar_p_value(better, worse)
        if chance >= SIGNIFICANT:
            return cls(gained, lost, chance, "")
        return cls(gained, lost, chance, "better" if better > worse else "worse")
