"""An image's oddest spot in a pile, found without labels, as features that can name a defect."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from selftaught.core.arrays import Array, Floats, split_by_name, top_indices, unit_length
from selftaught.core.blocks import LOCAL, Rows
from selftaught.core.model_parts import part_names
from selftaught.core.onnx_tensor import Tensor
from selftaught.features.patch_grid import PatchGrid, PatchTensors
from selftaught.tasks.anomaly import memory_bank_onnx as bank_twin
from selftaught.tasks.anomaly.memory_bank import Describe, MemoryBank, image_score

PLACES, IMAGES = 3600, 300  # that the bank is drawn from
CALM = 0.85  # the share of those places that it keeps
BLUR = 0.6  # single odd tokens are mostly noise
# Saved models rely on these: changing one needs a new kind of part.
SPOT_PLACES, FOCUS = 48, 8  # a place counts by its share of the highest oddness, to this power
WHOLE, ODDNESS = 0.25, 0.5  # the weights of the other features and the oddness. The spot's is 1


def fit_patch_scorer(
    describe: Describe,
    images: Rows,
    groups: Array,
    ignored: Sequence[Sequence[float]] | None,
    seed: int,
) -> "PatchScorer":
    some = Rows(np.arange(len(images))).sample(IMAGES, seed).read()
    bank = MemoryBank.empty(BLUR, ignored).filled(
        describe, images[some].blocks(1), groups[some], PLACES, seed
    )
    return PatchScorer.fit(bank.calmest(CALM).knowing(images, groups), describe, images)


@dataclass(frozen=True)
class PatchScorer:
    bank: MemoryBank
    usual: float  # the median logarithm of the pile's oddness
    spread: float

    weight = WHOLE

    @classmethod
    def fit(cls, bank: MemoryBank, describe: Describe, images: Rows) -> Self:
        def oddness(one: Rows) -> float:
            (image,) = one.read()
            return image_score(bank.oddness(describe(image), image))

        logarithms = np.log(list(LOCAL.map(oddness, images.sample(60, 0).blocks(1))))
        return cls(bank, float(np.median(logarithms)), max(float(logarithms.std()), 0.05))

    def __call__(self, whole: Floats, locals: Iterable[PatchGrid], images: Array) -> Floats:
        """The images' other features, then their spots, and last their oddness."""
        rows = []
        for local, image in zip(locals, images, strict=True):
            oddness = self.bank.oddness(local, image).ravel()
            places = top_indices(oddness, SPOT_PLACES)
            weights = (oddness[places] / oddness[places[0]]) ** FOCUS
            level = (np.log(image_score(oddness)) - self.usual) / self.spread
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

    def to_onnx(self, places: PatchTensors) -> dict[str, Tensor]:
        oddness, _ = bank_twin.patch_scores_onnx(self.bank, places)
        top, where = oddness.highest(min(SPOT_PLACES, places.fewest))
        vectors = places.vectors("Gather", where.reshape(-1)) - self.centre
        spot = ((top / top.reduce("Max")) ** FOCUS @ vectors).unit_length()
        level = (bank_twin.image_score_onnx(oddness, places)("Log") - self.usual) / self.spread
        return {"spot": spot, "pile_oddness": ODDNESS * level}

    def forgetting(self) -> Self:
        return replace(self, bank=self.bank.forgetting())

    def arrays(self) -> dict[str, Array]:
        own = {"pile_usual": np.array(self.usual), "pile_spread": np.array(self.spread)}
        return own | self.bank.arrays("pile_") | part_names(spotter="pile")

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        return cls(
            MemoryBank.from_arrays(arrays, "pile_"),
            float(arrays["pile_usual"]),
            float(arrays["pile_spread"]),
        )


def saved(arrays: dict[str, Array]) -> PatchScorer:
    return PatchScorer.from_arrays(arrays)
