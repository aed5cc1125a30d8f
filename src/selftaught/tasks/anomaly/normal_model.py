"""What is usual for each product, by the labeled good parts, and which of those to distrust."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, ranks_in_class, top_indices
from selftaught.tasks.anomaly.bank_builder import BankBuilder
from selftaught.tasks.anomaly.global_layout import SIDE, LayoutModel, unexplained
from selftaught.tasks.anomaly.memory_bank import MemoryBank
from selftaught.tasks.anomaly.patch_scorer import PatchScorer
from selftaught.tasks.anomaly.predictor import NEVER, AnomalyMaps, Product, nearest_product
from selftaught.tasks.anomaly.products import GroupedImages, grouped_images
from selftaught.tasks.anomaly.thresholds import robust_scale, threshold_for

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
class ProductScale:
    """Of one product."""

    centre: Floats
    whole: LayoutModel | None
    medians: Floats  # for each reason
    spreads: Floats
    handicaps: Floats

    def cells(self, look: AnomalyMaps) -> Floats:
        return self.whole.cells(look.layout) if self.whole else np.ones(SIDE**2)

    def level(self, look: AnomalyMaps, cells: Floats) -> float:
        """How many spreads the image lies above the median, for its worst reason."""
        return float(
            np.max((np.log(look.scores(cells)) - self.medians) / self.spreads - self.handicaps)
        )

    def product(self, limit: float, lead: float = NEVER) -> Product:
        """Whose oddness is 1 at that level."""
        offsets = -GAIN * (self.medians / self.spreads + self.handicaps + limit)
        return Product(self.centre, offsets, GAIN / self.spreads, lead, self.whole)


class ScoredImage(NamedTuple):
    look: AnomalyMaps
    product: int
    cells: Floats
    level: float


@dataclass(frozen=True)
class NormalModel:
    banks: list[MemoryBank]
    centres: Floats  # that `good.products` refer to
    scales: list[ProductScale]
    good: GroupedImages
    rated: list[ScoredImage]  # each of those, without its own thing

    @classmethod
    def of(
        cls, builder: BankBuilder, centres: Floats, good: GroupedImages, stand_ins: GroupedImages
    ) -> "NormalModel":
        """Stand-ins show more of what is usual, but no scale comes from them."""
        banks, both, count = builder.banks(good, stand_ins), good.joined(stand_ins), len(good.rows)
        looks, scales, rated = (
            builder.looks(banks, both.rows),
            list[ProductScale](),
            dict[int, ScoredImage](),
        )
        for number in np.unique(good.products):
            own = np.flatnonzero(both.products == number)
            whole, cells, handicap = _whole([looks[place] for place in own], both.things[own])
            labeled = list(zip(own[own < count].tolist(), cells, strict=False))
            scores = np.log([looks[place].scores(left) for place, left in labeled])
            things = good.things[good.products == number]
            medians, spreads = np.transpose(
                [
                    robust_scale(x, things, SPREAD, low)
                    for x, low in zip(scores.T, LEAST_SPREAD, strict=True)
                ]
            )
            handicaps = np.array([0, TINT_HANDICAP if banks[0].tints.size else MUTE, handicap])
            scale = ProductScale(centres[number], whole, medians, spreads, handicaps)
            for place, left in labeled:
                rated[place] = ScoredImage(
                    looks[place], len(scales), left, scale.level(looks[place], left)
                )
            scales.append(scale)
        return cls(banks, centres, scales, good, [rated[place] for place in range(count)])

    def rate(self, builder: BankBuilder, rows: Integers) -> list[ScoredImage]:
        """Other images than its own."""

        def rated(look: AnomalyMaps) -> ScoredImage:
            scale = self.scales[
                product := nearest_product([s.centre for s in self.scales], look.layout)
            ]
            return ScoredImage(look, product, cells := scale.cells(look), scale.level(look, cells))

        return list(map(rated, builder.looks(self.banks, rows)))

    def unmasked(self, builder: BankBuilder) -> list[ScoredImage]:
        """Like defects vouch for each other in the bank. So the parts that are oddest, in the pile
        or here, are rated again without one another."""
        store, levels = builder.feature_data.store, np.array([each.level for each in self.rated])
        assert isinstance(store.encoder.patch_scorer, PatchScorer)
        in_pile, rated = (
            store.encoder.patch_scorer.oddness_in(store.of(self.good.rows)),
            [*self.rated],
        )
        for own, scale in zip(self.members, self.scales, strict=True):
            count = min(MOST_SUSPECTS, round(SUSPECTS * len(own)))
            odd = own[np.union1d(top_indices(in_pile[own], count), top_indices(levels[own], count))]
            looks = builder.looks(self.banks, rows := self.good.rows[odd], without=rows)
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
        return [threshold_for(levels[own], self.good.things[own], rate) for own in self.members]


class Outlier(NamedTuple):
    row: int
    level: float
    heat: Floats  # as `Predictor.heat` gives it


def fit_without_outliers(
    builder: BankBuilder, centres: Floats, good: GroupedImages, checked: Array
) -> tuple[NormalModel, list[Outlier]]:
    """Without the parts that are far odder than the rest, unless the user stands by them."""
    turns = np.where(
        np.isin(good.rows, checked),
        -1,
        ranks_in_class(good.things, builder.feature_data.params.seed),
    )
    good = good.part(np.sort(np.argsort(turns, kind="stable")[: builder.scaled(MOST_GOOD)]))
    standard, found = NormalModel.of(builder, centres, good, nothing := good.part(slice(0))), []
    for _ in range(ROUNDS):
        good, rated = standard.good, standard.unmasked(builder)
        levels = np.array([each.level for each in rated])
        is_far = (levels > FAR) & ~np.isin(good.rows, checked)
        if not 0 < is_far.sum() <= MOST_WRONG * len(levels):
            break
        for place in np.flatnonzero(is_far):
            look, product, cells, level = rated[place]
            _, heights = standard.scales[product].product(FAR).score(look, cells)
            found.append(Outlier(good.rows[place], level, heights / 2))
        rest = grouped_images(builder.feature_data, good.rows[~is_far], centres)
        standard = NormalModel.of(builder, centres, rest, nothing)
    return standard, found


def _whole(looks: Sequence[AnomalyMaps], things: Array) -> tuple[LayoutModel | None, Floats, float]:
    """With its left-out cells and its handicap. Where parts lie at any angle, it is noise."""
    if len(set(things)) < FEWEST_FOR_WHOLE:
        return None, np.ones((len(looks), SIDE**2)), MUTE
    whole, cells = LayoutModel.fit(layouts := np.array([look.layout for look in looks]), things)
    return whole, cells, WHOLE_HANDICAP + FOR_DISORDER * unexplained(whole, layouts, cells)
