"""From an image's patches to its anomaly score, for each of three reasons.

A *spot* is a patch that is far from the memory bank. A wrong *colour* is a patch whose tint is far
from that of similar patches. The *whole* is the residual of the part's layout. Each product
rescales the three, so that they share one threshold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from selftaught.core.arrays import Array, Floats, top_indices, unit_length
from selftaught.features.patch_grid import PatchGrid, colours_of, pool_patches
from selftaught.io.images.packing import unpack
from selftaught.tasks.anomaly.global_layout import (
    SIDE,
    LayoutModel,
    layout_of,
    layout_score,
    tinted,
)
from selftaught.tasks.anomaly.memory_bank import MemoryBank, image_score

# Saved models rely on these: changing one needs a new kind of part.
REASONS = "spot", "colour", "whole"
TINT_NOISE = 0.02  # added to the gap between two tints, so that smaller ones hardly count
TOP_PATCHES = 16  # the most anomalous ones, by which a defect is named
FOCUS = 8  # in a spot, a patch counts by its share of the highest score, to this power


class AnomalyMaps(NamedTuple):
    """What is measured on one image, before any product's scale or threshold."""

    spots: Floats  # (rows, columns): each patch's distance to the memory banks
    tints: Floats  # (rows, columns): its distance in colour
    layout: Floats  # (cells, depth + channels), as `tinted` gives it
    top_patches: Floats  # (TOP_PATCHES, depth): the most anomalous first
    top_scores: Floats  # (TOP_PATCHES,): their distances
    cast: Floats  # as `colour_cast` gives it

    @classmethod
    def at(
        cls,
        banks: Sequence[MemoryBank],
        local: PatchGrid,
        image: Array,
        without: Sequence[Array] = (),
    ) -> Self:
        """Measure an image. `without` are training images whose groups are left out."""
        colours = PatchGrid(colours_of(image, local.shape), local.shape)
        spots_by_bank, tints_by_bank = zip(
            *(bank.maps(local, image, without, colours.vectors) for bank in banks), strict=True
        )
        spots = np.mean(spots_by_bank, axis=0)
        is_heeded = banks[0].heeded_with_twin(local)
        layout = tinted(layout_of(local, is_heeded), layout_of(colours, is_heeded))
        # A smaller map's patches are repeated.
        top = np.resize(top_indices(spots.ravel(), TOP_PATCHES), TOP_PATCHES)
        tints = tints_by_bank[0] + TINT_NOISE
        return cls(spots, tints, layout, local.vectors[top], spots.ravel()[top], colour_cast(image))

    def scores(self, cells: Floats) -> Floats:
        """Return the raw score for each reason, given the layout's residuals (cells,)."""
        return np.array([image_score(self.spots), image_score(self.tints), layout_score(cells)])


@dataclass(frozen=True)
class Product:
    """One kind of part, or one view of it, with its own scale of anomaly scores."""

    centre: Floats  # of its layouts' cells, of unit length
    offsets: Floats  # these two are for `rescaled`, with a value for each reason
    powers: Floats
    lead: float  # the margin of a defect over the normal class that rejects a part on its own
    layout_model: LayoutModel | None  # format 3 has none

    def score(self, maps: AnomalyMaps, cells: Floats) -> tuple[Floats, Floats]:
        """Return the anomaly score for each reason, and the map (rows, columns) of the highest."""
        scores = rescaled(maps.scores(cells), self.offsets, self.powers)
        coarse = np.sqrt(cells + 1e-6).reshape(SIDE, SIDE, 1)
        upsampled = pool_patches(coarse, maps.spots.shape)[..., 0]
        by_reason = maps.spots, maps.tints, layout_map(upsampled, maps.spots, cells)
        top = scores.argmax()
        heights = rescaled(by_reason[top], self.offsets[top], self.powers[top])
        return scores.astype(np.float32), heights.astype(np.float32)

    def arrays(self, prefix: str) -> dict[str, Array]:
        """Return its arrays for the model file, under the names of its fields."""
        own = {name: value for name, value in vars(self).items() if name != "layout_model"}
        if self.layout_model:
            own |= vars(self.layout_model)
        return {prefix + name: np.asarray(value) for name, value in own.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], prefix: str) -> Self:
        own = {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
        layout_model = None
        if "axes" in own:
            layout_model = LayoutModel(*(own[f.name] for f in fields(LayoutModel) if f.name in own))
        return cls(own["centre"], own["offsets"], own["powers"], float(own["lead"]), layout_model)


def rescaled(raw: Floats, offsets: Floats, powers: Floats) -> Floats:
    """Turn raw scores into a product's anomaly scores: a linear map of their logarithms."""
    scores: Floats = np.exp(offsets) * raw**powers
    return scores


def layout_map(upsampled: Floats, spots: Floats, cells: Floats) -> Floats:
    """Return the map (rows, columns) of the layout's score, from its `upsampled` residuals. Those
    alone are too coarse to point with, so the map of spots sharpens them."""
    sharpened = upsampled * spots + 1e-9
    heights: Floats = sharpened * layout_score(cells) / sharpened.max(axis=(0, 1))
    return heights


def spot_of(patches: Floats, scores: Floats, centre: Floats) -> Floats:
    """Return the unit vector by which some patches (patches, depth) differ from the `centre` of a
    bank. Their anomaly `scores` come highest first, and the highest count most."""
    weights = (scores / scores[0]) ** FOCUS
    direction: Floats = unit_length((weights @ (patches - centre))[None])[0]
    return direction


def colour_cast(image: Array) -> Floats:
    """Return the mean colour of each quarter of an image, flattened."""
    return pool_patches(unpack(image), (2, 2)).ravel() / 255


def nearest_product(centres: Sequence[Floats], layout: Floats) -> int:
    """Return the index of the product whose centre is nearest to a layout, whatever its tints."""
    return int(np.argmax(np.array(centres) @ layout.mean(axis=0)[: len(centres[0])]))
