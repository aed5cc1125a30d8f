"""What is usual for each product, by the labeled good parts, and which of those to distrust."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.features.local import highest
from selftaught.heads.learner import ranks_in_class
from selftaught.tasks.inspection.bank import Bank
from selftaught.tasks.inspection.good_parts import Workshop
from selftaught.tasks.inspection.limits import limit_for, scale_of
from selftaught.tasks.inspection.parts import Parts, parts_of
from selftaught.tasks.inspection.predictor import NEVER, Look, Product, likest_product
from selftaught.tasks.inspection.spots import Spotter
from selftaught.tasks.inspection.whole import SIDE, Whole, unexplained

MOST_GOOD = 400  # images
FEWEST_FOR_WHOLE = 5  # things
SPREAD, LEAST_SPREAD = 0.15, (0.05, 0.1, 0.1)  # for each reason, in the logarithm of its score
# In spreads. Harmless changes, such as compression, move colour and the whole more than good parts
# differ, and so those two must stand out further than a spot.
TINT_HANDICAP, WHOLE_HANDICAP, FOR_DISORDER = 2.5, 1.2, 10
MOST_WRONG = 0.25  # of the labels. More far parts than that are the product's own variety
SUSPECTS, MOST_SUSPECTS = 0.12, 12  # the share of a product's parts that get a second look
MUTE = 100  # the handicap of a reason that cannot be judged
FAR, ROUNDS = 5, 2  # the level beyond which a good label is distrusted
GAIN = 0.12  # a spread, in the logarithm of the oddness


@dataclass(frozen=True)
class Scale:
    """Of one product."""

    centre: Floats
    whole: Whole | None
    medians: Floats  # for each reason
    spreads: Floats
    handicaps: Floats

    def cells(self, look: Look) -> Floats:
        return self.whole.cells(look.layout) if self.whole else np.ones(SIDE**2)

    def level(self, look: Look, cells: Floats) -> float:
        """How many spreads the image lies above the median, for its worst reason."""
        return float(
            np.max((np.log(look.scores(cells)) - self.medians) / self.spreads - self.handicaps)
        )

    def product(self, limit: float, lead: float = NEVER) -> Product:
        """Whose oddness is 1 at that level."""
        offsets = -GAIN * (self.medians / self.spreads + self.handicaps + limit)
        return Product(self.centre, offsets, GAIN / self.spreads, lead, self.whole)


class Rated(NamedTuple):
    look: Look
    product: int
    cells: Floats
    level: float


@dataclass(frozen=True)
class Standard:
    banks: list[Bank]
    centres: Floats  # that `good.products` refer to
    scales: list[Scale]
    good: Parts
    rated: list[Rated]  # each of those, without its own thing

    @classmethod
    def of(cls, shop: Workshop, centres: Floats, good: Parts, stand_ins: Parts) -> "Standard":
        """Stand-ins show more of what is usual, but no scale comes from them."""
        banks, both, count = shop.banks(good, stand_ins), good.joined(stand_ins), len(good.rows)
        looks, scales, rated = shop.looks(banks, both.rows), list[Scale](), dict[int, Rated]()
        for number in np.unique(good.products):
            own = np.flatnonzero(both.products == number)
            whole, cells, handicap = _whole([looks[place] for place in own], both.things[own])
            labeled = list(zip(own[own < count].tolist(), cells, strict=False))
            scores = np.log([looks[place].scores(left) for place, left in labeled])
            things = good.things[good.products == number]
            medians, spreads = np.transpose(
                [
                    scale_of(x, things, SPREAD, low)
                    for x, low in zip(scores.T, LEAST_SPREAD, strict=True)
                ]
            )
            handicaps = np.array([0, TINT_HANDICAP if banks[0].tints.size else MUTE, handicap])
            scale = Scale(centres[number], whole, medians, spreads, handicaps)
            for place, left in labeled:
                rated[place] = Rated(
                    looks[place], len(scales), left, scale.level(looks[place], left)
                )
            scales.append(scale)
        return cls(banks, centres, scales, good, [rated[place] for place in range(count)])

    def rate(self, shop: Workshop, rows: Integers) -> list[Rated]:
        """Other images than its own."""

        def rated(look: Look) -> Rated:
            scale = self.scales[
                product := likest_product([s.centre for s in self.scales], look.layout)
            ]
            return Rated(look, product, cells := scale.cells(look), scale.level(look, cells))

        return list(map(rated, shop.looks(self.banks, rows)))

    def unmasked(self, shop: Workshop) -> list[Rated]:
        """Like defects vouch for each other in the bank. So the parts that are oddest, in the pile
        or here, are rated again without one another."""
        store, levels = shop.material.store, np.array([each.level for each in self.rated])
        assert isinstance(store.encoder.spotter, Spotter)
        in_pile, rated = store.encoder.spotter.oddness_in(store.of(self.good.rows)), [*self.rated]
        for own, scale in zip(self.members, self.scales, strict=True):
            count = min(MOST_SUSPECTS, round(SUSPECTS * len(own)))
            odd = own[np.union1d(highest(in_pile[own], count), highest(levels[own], count))]
            looks = shop.looks(self.banks, rows := self.good.rows[odd], without=rows)
            for place, look in zip(odd.tolist(), looks, strict=True):
                level = scale.level(look, rated[place].cells)
                rated[place] = rated[place]._replace(look=look, level=level)
        return rated

    @property
    def members(self) -> list[Integers]:
        """The places of each product's good parts."""
        products = np.array([each.product for each in self.rated])
        return [np.flatnonzero(products == number) for number in range(len(self.scales))]

    def limits(self, rate: float, other_levels: Floats | float = -np.inf) -> list[float]:
        """For each product. A good part's `other_levels` are those of one more way to reject it."""
        levels = np.maximum([each.level for each in self.rated], other_levels)
        return [limit_for(levels[own], self.good.things[own], rate) for own in self.members]


class Distrusted(NamedTuple):
    row: int
    level: float
    heat: Floats  # as `Predictor.heat` gives it


def trusted(
    shop: Workshop, centres: Floats, good: Parts, checked: Array
) -> tuple[Standard, list[Distrusted]]:
    """Without the parts that are far odder than the rest, unless the user stands by them."""
    turns = np.where(
        np.isin(good.rows, checked), -1, ranks_in_class(good.things, shop.material.params.seed)
    )
    good = good.part(np.sort(np.argsort(turns, kind="stable")[: shop.scaled(MOST_GOOD)]))
    standard, found = Standard.of(shop, centres, good, nothing := good.part(slice(0))), []
    for _ in range(ROUNDS):
        good, rated = standard.good, standard.unmasked(shop)
        levels = np.array([each.level for each in rated])
        is_far = (levels > FAR) & ~np.isin(good.rows, checked)
        if not 0 < is_far.sum() <= MOST_WRONG * len(levels):
            break
        for place in np.flatnonzero(is_far):
            look, product, cells, level = rated[place]
            _, heights = standard.scales[product].product(FAR).verdict(look, cells)
            found.append(Distrusted(good.rows[place], level, heights / 2))
        rest = parts_of(shop.material, good.rows[~is_far], centres)
        standard = Standard.of(shop, centres, rest, nothing)
    return standard, found


def _whole(looks: Sequence[Look], things: Array) -> tuple[Whole | None, Floats, float]:
    """With its left-out cells and its handicap. Where parts lie at any angle, it is noise."""
    if len(set(things)) < FEWEST_FOR_WHOLE:
        return None, np.ones((len(looks), SIDE**2)), MUTE
    whole, cells = Whole.fit(layouts := np.array([look.layout for look in looks]), things)
    return whole, cells, WHOLE_HANDICAP + FOR_DISORDER * unexplained(whole, layouts, cells)
