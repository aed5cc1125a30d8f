"""Unsupervised anomaly scores against the unlabeled pile. They show the oddest images before any is
labeled, and find images by their most anomalous spot. Models of formats 3 and 4 name defects so."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from selftaught.core.arrays import Array, Floats, split_by_name, top_indices
from selftaught.core.blocks import LOCAL, Rows
from selftaught.core.model_parts import part_names
from selftaught.core.onnx_tensor import Tensor, traced
from selftaught.features.patch_grid import PatchGrid, PatchTensors
from selftaught.tasks.anomaly.memory_bank import Describe, MemoryBank, image_score
from selftaught.tasks.anomaly.memory_bank_onnx import image_score_onnx, patch_scores_onnx
from selftaught.tasks.anomaly.scoring import spot_of

BANK_PATCHES, IMAGES = 3600, 300  # that the bank is drawn from
KEPT_SHARE = 0.85  # the share of those patches that it keeps
BLUR = 0.6  # single anomalous tokens are mostly noise
# Saved models rely on these: changing one needs a new kind of part.
SPOT_PATCHES = 48
FEATURE_WEIGHT, SCORE_WEIGHT = 0.25, 0.5  # of the other features and the score. The spot's is 1


def fit_patch_scorer(
    describe: Describe,
    images: Rows,
    groups: Array,
    ignored: Sequence[Sequence[float]] | None,
    seed: int,
) -> "PatchScorer":
    """Fit a `PatchScorer` to unlabeled images. `describe` gives an image's patches."""
    some = Rows(np.arange(len(images))).sample(IMAGES, seed).read()
    bank = MemoryBank.empty(BLUR, ignored).filled(
        describe, images[some].blocks(1), groups[some], BANK_PATCHES, seed
    )
    return PatchScorer.fit(
        bank.trimmed(KEPT_SHARE).indexed().knowing(images, groups), describe, images
    )


@dataclass(frozen=True)
class PatchScorer:
    """Adds two parts to an image's features: its most anomalous spot, and its anomaly score against
    a memory bank of the pile."""

    bank: MemoryBank
    log_median: float  # the median logarithm of the pile's anomaly scores
    spread: float

    weight = FEATURE_WEIGHT

    @classmethod
    def fit(cls, bank: MemoryBank, describe: Describe, images: Rows) -> Self:
        def score(one: Rows) -> float:
            (image,) = one.read()
            return image_score(bank.anomaly_map(describe(image), image))

        logarithms = np.log(list(LOCAL.map(score, images.sample(60, 0).blocks(1))))
        return cls(bank, float(np.median(logarithms)), max(float(logarithms.std()), 0.05))

    def __call__(self, whole: Floats, grids: Iterable[PatchGrid], images: Array) -> Floats:
        """Return the images' other features, their spots, and last their standardised scores."""
        rows = []
        for local, image in zip(grids, images, strict=True):
            anomaly_map = self.bank.anomaly_map(local, image).ravel()
            indices = top_indices(anomaly_map, SPOT_PATCHES)
            spot = spot_of(local.vectors[indices], anomaly_map[indices], self.bank.centre)
            level = (np.log(image_score(anomaly_map)) - self.log_median) / self.spread
            rows.append(np.append(spot, SCORE_WEIGHT * level))
        return np.hstack([FEATURE_WEIGHT * whole, rows], dtype=np.float32)

    def named(self, features: Floats) -> dict[str, Floats]:
        """Split what calling it gives into `whole`, `spot` and `pile_score`."""
        return split_by_name(features, spot=len(self.bank.centre), pile_score=1)

    def scores_in(self, features: Floats) -> Floats:
        """Return the anomaly scores (images,) that these features hold."""
        level = self.named(features)["pile_score"].ravel() / SCORE_WEIGHT
        return np.asarray(np.exp(self.log_median + self.spread * level))

    def to_onnx(self, patches: PatchTensors) -> dict[str, Tensor]:
        scores, _ = patch_scores_onnx(self.bank, patches)
        top, indices = scores.top_k(min(SPOT_PATCHES, patches.fewest))
        spot = traced(spot_of, patches.vectors("Gather", indices), top, self.bank.centre)
        level = (image_score_onnx(scores, patches)("Log") - self.log_median) / self.spread
        return {"spot": spot[None], "pile_score": SCORE_WEIGHT * level.reshape(1, 1)}

    def forgetting(self) -> Self:
        return replace(self, bank=self.bank.forgetting())

    def arrays(self) -> dict[str, Array]:
        own = {"pile_usual": np.array(self.log_median), "pile_spread": np.array(self.spread)}
        return own | self.bank.arrays("pile_") | part_names(spotter="pile")

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        return cls(
            MemoryBank.from_arrays(arrays, "pile_"),
            float(arrays["pile_usual"]),
            float(arrays["pile_spread"]),
        )


def saved(arrays: dict[str, Array]) -> PatchScorer:
    """Restore the patch scorer from a model file's arrays."""
    return PatchScorer.from_arrays(arrays)
