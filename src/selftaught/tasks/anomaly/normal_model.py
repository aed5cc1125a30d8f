"""The model of normal parts: memory banks, each product's scale of scores, and the outliers among
the good labels.

A *level* is a score in robust standard deviations (spreads) above the good parts' median.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, ranks_in_class, top_indices
from selftaught.tasks.anomaly.bank_builder import BankBuilder
from selftaught.tasks.anomaly.global_layout import SIDE, LayoutModel
from selftaught.tasks.anomaly.memory_bank import MemoryBank
from selftaught.tasks.anomaly.patch_scorer import PatchScorer
from selftaught.tasks.anomaly.predictor import NEVER
from selftaught.tasks.anomaly.products import GroupedImages, grouped_images
from selftaught.tasks.anomaly.scoring import AnomalyMaps, Product, nearest_product
from selftaught.tasks.anomaly.thresholds import robust_scale, threshold_for

MOST_GOOD = 400  # images
FEWEST_FOR_LAYOUT = 5  # groups
SPREAD, LEAST_SPREAD = 0.15, (0.05, 0.1, 0.1)  # for each reason, in the logarithm of its score
# In spreads. Harmless changes, such as compression, move colour and the whole more than good parts
# differ, and so those two must stand out further than a spot.
TINT_HANDICAP, LAYOUT_HANDICAP, FOR_DISORDER = 2.5, 1.2, 10
MOST_WRONG = 0.25  # of the labels. More far parts than that are the product's own variety
SUSPECTS, MOST_SUSPECTS = 0.12, 12  # the share of a product's parts that get a second look
MUTE = 100  # the handicap of a reason that cannot be measured
FAR, ROUNDS = 5, 2  # the level beyond which a good label is distrusted
GAIN = 0.12  # a spread, in the logarithm of the anomaly score


@dataclass(frozen=True)
class ProductScale:
    """How one product's good parts score: a median, a spread and a handicap for each reason."""

    centre: Floats
    layout_model: LayoutModel | None
    medians: Floats  # for each reason
    spreads: Floats
    handicaps: Floats

    def cells(self, maps: AnomalyMaps) -> Floats:
        return self.layout_model.cells(maps.layout) if self.layout_model else np.ones(SIDE**2)

    def level(self, maps: AnomalyMaps, cells: Floats) -> float:
        """Return how many spreads the image lies above the median, for its worst reason."""
        return float(
            np.max((np.log(maps.scores(cells)) - self.medians) / self.spreads - self.handicaps)
        )

    def product(self, limit: float, lead: float = NEVER) -> Product:
        """Return the `Product` whose anomaly score is 1 at the level `limit`."""
        offsets = -GAIN * (self.medians / self.spreads + self.handicaps + limit)
        return Product(self.centre, offsets, GAIN / self.spreads, lead, self.layout_model)


class ScoredImage(NamedTuple):
    """An image's maps, with its product's index, its layout's residuals and its level."""

    maps: AnomalyMaps
    product: int
    cells: Floats
    level: float


@dataclass(frozen=True)
class NormalModel:
    """What is learned from good parts alone."""

    banks: list[MemoryBank]
    centres: Floats  # that `good.products` refer to
    scales: list[ProductScale]
    good: GroupedImages
    scored: list[ScoredImage]  # each of those, without its own group
    pseudo_normal_maps: list[AnomalyMaps]

    @classmethod
    def of(
        cls,
        builder: BankBuilder,
        centres: Floats,
        good: GroupedImages,
        pseudo_normal: GroupedImages,
    ) -> "NormalModel":
        """Fit to the good parts. `pseudo_normal` images show more of what is normal, but no scale
        comes from them."""
        banks = builder.banks(good, pseudo_normal)
        both = good.joined(pseudo_normal)
        count = len(good.rows)
        all_maps = builder.anomaly_maps(banks, both.rows)
        scales: list[ProductScale] = []
        scored: dict[int, ScoredImage] = {}
        for number in np.unique(good.products):
            own = np.flatnonzero(both.products == number)
            layout_model, cells, handicap = _fit_layout(
                [all_maps[index] for index in own], both.groups[own]
            )
            labeled = list(zip(own[own < count].tolist(), cells, strict=False))
            scores = np.log([all_maps[index].scores(residuals) for index, residuals in labeled])
            groups = good.groups[good.products == number]
            medians, spreads = np.transpose(
                [
                    robust_scale(x, groups, SPREAD, low)
                    for x, low in zip(scores.T, LEAST_SPREAD, strict=True)
                ]
            )
            handicaps = np.array([0, TINT_HANDICAP if banks[0].tints.size else MUTE, handicap])
            scale = ProductScale(centres[number], layout_model, medians, spreads, handicaps)
            for index, residuals in labeled:
                scored[index] = ScoredImage(
                    all_maps[index], len(scales), residuals, scale.level(all_maps[index], residuals)
                )
            scales.append(scale)
        return cls(
            banks,
            centres,
            scales,
            good,
            [scored[index] for index in range(count)],
            all_maps[count:],
        )

    def score(self, builder: BankBuilder, rows: Integers) -> list[ScoredImage]:
        """Score other images than its own."""
        centres = [scale.centre for scale in self.scales]
        scored = []
        for maps in builder.anomaly_maps(self.banks, rows):
            product = nearest_product(centres, maps.layout)
            scale = self.scales[product]
            cells = scale.cells(maps)
            scored.append(ScoredImage(maps, product, cells, scale.level(maps, cells)))
        return scored

    def unmasked(self, builder: BankBuilder) -> list[ScoredImage]:
        """Score the good parts again. Like defects vouch for each other in the bank, so the most
        anomalous parts, in the pile or here, are scored without one another."""
        store = builder.feature_data.store
        levels = np.array([each.level for each in self.scored])
        assert isinstance(store.encoder.patch_scorer, PatchScorer)
        in_pile = store.encoder.patch_scorer.scores_in(store.of(self.good.rows))
        scored = list(self.scored)
        for own, scale in zip(self.members, self.scales, strict=True):
            count = min(MOST_SUSPECTS, round(SUSPECTS * len(own)))
            suspects = own[
                np.union1d(top_indices(in_pile[own], count), top_indices(levels[own], count))
            ]
            rows = self.good.rows[suspects]
            all_maps = builder.anomaly_maps(self.banks, rows, without=rows)
            for index, maps in zip(suspects.tolist(), all_maps, strict=True):
                level = scale.level(maps, scored[index].cells)
                scored[index] = scored[index]._replace(maps=maps, level=level)
        return scored

    def outlier(self, row: int, scored: ScoredImage) -> "Outlier":
        """Return an image as an outlier, with the map that shows why."""
        _, heights = self.scales[scored.product].product(FAR).score(scored.maps, scored.cells)
        return Outlier(row, scored.level, heights / 2)

    @property
    def members(self) -> list[Integers]:
        """The indices of each product's good parts."""
        products = np.array([each.product for each in self.scored])
        return [np.flatnonzero(products == number) for number in range(len(self.scales))]

    def limits(self, rate: float, other_levels: Floats | float = -np.inf) -> list[float]:
        """Return each product's threshold, as a level, for this `rate` of false alarms. A good
        part's `other_levels` are those of one more way to reject it."""
        levels = np.maximum([each.level for each in self.scored], other_levels)
        return [threshold_for(levels[own], self.good.groups[own], rate) for own in self.members]


class Outlier(NamedTuple):
    """An image that is labeled good, and scores far above the other good parts."""

    row: int
    level: float
    heat: Floats  # as `Answer.heat_map` gives it


def fit_without_outliers(
    builder: BankBuilder, centres: Floats, good: GroupedImages, checked: Array
) -> tuple[NormalModel, list[Outlier]]:
    """Fit a normal model without the parts that score far above the rest, and return it with those.
    The rows that the user has `checked` always stay."""
    turns = np.where(
        np.isin(good.rows, checked),
        -1,
        ranks_in_class(good.groups, builder.feature_data.params.seed),
    )
    good = good.subset(np.sort(np.argsort(turns, kind="stable")[: builder.scaled(MOST_GOOD)]))
    nothing = good.subset(slice(0))
    model = NormalModel.of(builder, centres, good, nothing)
    outliers = []
    for _ in range(ROUNDS):
        good = model.good
        scored = model.unmasked(builder)
        levels = np.array([each.level for each in scored])
        is_far = (levels > FAR) & ~np.isin(good.rows, checked)
        if not 0 < is_far.sum() <= MOST_WRONG * len(levels):
            break
        outliers += [model.outlier(good.rows[i], scored[i]) for i in np.flatnonzero(is_far)]
        rest = grouped_images(builder.feature_data, good.rows[~is_far], centres)
        model = NormalModel.of(builder, centres, rest, nothing)
    return model, outliers


def _fit_layout(
    all_maps: Sequence[AnomalyMaps], groups: Array
) -> tuple[LayoutModel | None, Floats, float]:
    """Return a layout model, its left-out residuals (images, cells) and its handicap. Where parts
    lie at any angle, the layout is noise."""
    if len(set(groups)) < FEWEST_FOR_LAYOUT:
        return None, np.ones((len(all_maps), SIDE**2)), MUTE
    layouts = np.array([maps.layout for maps in all_maps])
    layout_model, cells, disorder = LayoutModel.fit(layouts, groups)
    return layout_model, cells, LAYOUT_HANDICAP + FOR_DISORDER * disorder
