"""Inspection: a part passes unless it is odd, or plainly has a known defect.

docs/inspection.md explains the limit, and the rate of false alarms that it promises.
"""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, fields
from math import ceil
from typing import Any, Self

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, sigmoid
from selftaught.core.parts import named
from selftaught.features.bank import Bank, image_oddness
from selftaught.features.local import Local, highest
from selftaught.heads.softmax import Softmax, normalised

ODD = "_odd"
STEEPNESS = 12  # of the chance of a defect, in the logarithm of oddness over its limit
NEVER = 1e9
# Saved models rely on these: changing one needs a new kind of part.
NAMED, LIKEST = 16, 2  # of so many oddest places, so many speak for a class


@dataclass(frozen=True)
class GoodParts:
    """The mapper: how far each place is from all that good parts show, and what it looks like."""

    banks: Sequence[Bank]  # their mean counts
    names: Softmax  # for a single place, each class's lead over the normal one

    def maps(self, local: Local, image: Array) -> Floats:
        """The oddness, and then each class's lead."""
        leads = self.names.scores(local.vectors).T.reshape(-1, *local.shape)
        return np.vstack([mean_oddness(self.banks, local, image)[None], leads])

    def levels(self, maps: Floats) -> Floats:
        """Here the oddness comes last."""
        leads = maps[1:].reshape(len(maps) - 1, -1)[:, oddest_places(maps[0])]
        return np.append(likest(leads), np.float32(image_oddness(maps[0])))

    def arrays(self) -> dict[str, Array]:
        own = (bank.arrays(f"good_{number}_") for number, bank in enumerate(self.banks))
        names = {"place_W": self.names.W, "place_b": self.names.b}
        return dict(ChainMap(*own)) | names | named(mapper="good_parts")

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        count = max(1, sum(name.startswith("good_") and name.endswith("_blur") for name in arrays))
        banks = [Bank.from_arrays(arrays, f"good_{number}_") for number in range(count)]
        return cls(banks, Softmax(arrays["place_W"], arrays["place_b"]))


@dataclass(frozen=True)
class Inspection:
    """The head. X ends with the spot, its oddness in the pile, and `GoodParts.levels`."""

    names: Softmax  # over all the classes. One without labels has a bias of −NEVER
    normal: int  # the places of two of those classes
    odd: int
    limit: float
    lead: float  # by which a defect's score must pass the normal class's, to reject on its own
    spots: Floats  # of the labeled defects
    likeness: float  # the cosine to one of those, below which a defect is of a new kind
    things: int  # the different good parts that set the limit
    promised: float  # the share of good parts that it rejects, at most

    def scores(self, X: Floats) -> Floats:
        return np.asarray(np.log(self.probabilities(X) + 1e-12))

    def probabilities(self, X: Floats) -> Floats:
        return self.decided(self.names.scores(X[:, :-1]), X[:, -1], self.is_known(X))

    @property
    def spot_columns(self) -> slice:
        end = -2 - len(self.names.b)
        return slice(end - self.spots.shape[1], end)

    def is_known(self, X: Floats) -> Array:
        cosines = X[:, self.spot_columns] @ self.spots.T
        return np.asarray(cosines.max(axis=1, initial=-1) >= self.likeness)

    def decided(self, scores: Floats, oddness: Floats, is_known: Array) -> Floats:
        """Probabilities whose highest is the answer."""
        defects = np.where(np.arange(scores.shape[1]) == self.normal, -NEVER, scores)
        excess = np.maximum(
            STEEPNESS * np.log(oddness / self.limit),
            leads(scores, self.normal) - self.lead,
        )
        shares = np.where(
            is_known[:, None], normalised(defects), np.arange(scores.shape[1]) == self.odd
        )
        chance = sigmoid(excess.copy())
        probabilities = shares * chance[:, None]
        # A rejected part is never called good, however its chance is divided among the defects.
        most = np.where(excess > 0, 0.99 * probabilities.max(axis=1), 1)
        probabilities[:, self.normal] = np.minimum(1 - chance + 1e-6, most)
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True), np.float32)

    def arrays(self) -> dict[str, Array]:
        own = {f"inspection_{f.name}": np.asarray(getattr(self, f.name)) for f in fields(self)[1:]}
        return self.names.arrays() | own | named(head="inspection")

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        own = (arrays[f"inspection_{field.name}"] for field in fields(cls)[1:])
        values: list[Any] = [x if x.ndim else x.item() for x in own]
        return cls(Softmax.from_arrays(arrays), *values)


def mean_oddness(
    banks: Sequence[Bank], local: Local, image: Array, without: Sequence[Array] = ()
) -> Floats:
    """A map. `without` are training images whose groups are left out."""
    return np.asarray(np.mean([bank.oddness(local, image, without) for bank in banks], axis=0))


def oddest_places(oddness: Floats) -> Integers:
    """Always NAMED of them: a smaller map's are repeated."""
    return np.resize(highest(oddness.ravel(), NAMED), NAMED)


def likest(leads: Floats) -> Floats:
    """A class's level, from its leads at those places along the last axis."""
    return np.asarray(np.sort(leads)[..., -LIKEST:].mean(axis=-1))


def leads(scores: Floats, normal: int) -> Floats:
    """Of the likeliest defect over the normal class."""
    return np.asarray(np.delete(scores, normal, axis=1).max(axis=1) - scores[:, normal])


def limit_for(left_out: Floats, things: int, rate: float) -> tuple[float, float]:
    """The oddness that a new good part passes with at most this chance, and the chance that can be
    promised. A new thing is as likely as any of the others to be the oddest of them all, so
    it counts as one more that lies past any limit (Lee, Barber and Willett, 2023)."""
    share = min(1, (things + 1) * (1 - rate) / things)
    limit = np.sort(left_out)[ceil(share * len(left_out) - 1e-9) - 1]
    return float(limit), max(rate, 1 / (things + 1))


def things_needed(rate: float) -> int:
    return ceil(1 / rate - 1e-9) - 1
