"""An image's oddest spot in a pile, found without labels, as features that can name a defect."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from selftaught.backbone.tensors import Tensor
from selftaught.compute.blocks import LOCAL, Rows
from selftaught.core.arrays import Array, Floats, split_by_name
from selftaught.core.parts import named
from selftaught.features.embedding import unit_length
from selftaught.features.local import Local, highest
from selftaught.features.twins import Places
from selftaught.tasks.inspection import bank_twin
from selftaught.tasks.inspection.bank import Bank, Describe, image_oddness

PLACES, IMAGES = 3600, 300  # that the bank is drawn from
CALM = 0.85  # the share of those places that it keeps
BLUR = 0.6  # single odd tokens are mostly noise
# Saved models rely on these: changing one needs a new kind of part.
SPOT_PLACES, FOCUS = 48, 8  # a place counts by its share of the highest oddness, to this power
WHOLE, ODDNESS = 0.25, 0.5  # the weights of the other features and the oddness. The spot's is 1


def fit_spotter(
    describe: Describe,
    images: Rows,
    groups: Array,
    ignored: Sequence[Sequence[float]] | None,
    seed: int,
) -> "Spotter":
    some = Rows(np.arange(len(images))).sample(IMAGES, seed).read()
    bank = Bank.empty(BLUR, ignored).filled(
        describe, images[some].blocks(1), groups[some], PLACES, seed
    )
    return Spotter.fit(bank.calmest(CALM).knowing(images, groups), describe, images)


@dataclass(frozen=True)
class Spotter:
    bank: Bank
    usual: float  # the median logarithm of the pile's oddness
    spread: float

    weight = WHOLE

    @classmethod
    def fit(cls, bank: Bank, describe: Describe, images: Rows) -> Self:
        def oddness(one: Rows) -> float:
            (image,) = one.read()
            return image_oddness(bank.oddness(describe(image), image))

        logarithms = np.log(list(LOCAL.map(oddness, images.sample(60, 0).blocks(1))))
        return cls(bank, float(np.median(logarithms)), max(float(logarithms.std()), 0.05))

    def __call__(self, whole: Floats, locals: Iterable[Local], images: Array) -> Floats:
        """The images' other features, then their spots, and last their oddness."""
        rows = []
        for local, image in zip(locals, images, strict=True):
            oddness = self.bank.oddness(local, image).ravel()
            places = highest(oddness, SPOT_PLACES)
            weights = (oddness[places] / oddness[places[0]]) ** FOCUS
            level = (np.log(image_oddness(oddness)) - self.usual) / self.spread
            rows.append(np.append(self.spot(local.vectors[places], weights), ODDNESS * level))
        return np.hstack([WHOLE * whole, rows], dtype=np.float32)

    def spot(self, vectors: Floats, weights: Floats) -> Floats:
        """How some places differ from the usual one."""
        return np.asarray(unit_length((weights @ (vectors - self.centre))[None])[0])

    @cached_property
    def centre(self) -> Floats:
        return np.asarray(self.bank.unit.mean(axis=0))

    def named(self, features: Floats) -> dict[str, Floats]:
        """The parts of what calling it gives."""
        return split_by_name(features, spot=len(self.centre), pile_oddness=1)

    def oddness_in(self, features: Floats) -> Floats:
        level = self.named(features)["pile_oddness"].ravel() / ODDNESS
        return np.asarray(np.exp(self.usual + self.spread * level))

    def twin(self, places: Places) -> dict[str, Tensor]:
        oddness, _ = bank_twin.bank_oddness(self.bank, places)
        top, where = oddness.highest(min(SPOT_PLACES, places.fewest))
        vectors = places.vectors("Gather", where.reshape(-1)) - self.centre
        spot = ((top / top.reduce("Max")) ** FOCUS @ vectors).unit_length()
        level = (bank_twin.image_oddness(oddness, places)("Log") - self.usual) / self.spread
        return {"spot": spot, "pile_oddness": ODDNESS * level}

    def forgetting(self) -> Self:
        return replace(self, bank=self.bank.forgetting())

    def arrays(self) -> dict[str, Array]:
        own = {"pile_usual": np.array(self.usual), "pile_spread": np.array(self.spread)}
        return own | self.bank.arrays("pile_") | named(spotter="pile")

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        return cls(
            Bank.from_arrays(arrays, "pile_"),
            float(arrays["pile_usual"]),
            float(arrays["pile_spread"]),
        )


def saved(arrays: dict[str, Array]) -> Spotter:
    return Spotter.from_arrays(arrays)
