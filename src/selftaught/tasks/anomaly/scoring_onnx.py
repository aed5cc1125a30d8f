"""The anomaly scores of scoring.py, in an ONNX graph."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from selftaught.core.onnx_tensor import Tensor, concatenated, traced
from selftaught.features.patch_grid import PatchTensors, pool_patches_onnx
from selftaught.tasks.anomaly.global_layout import SIDE, layout_score, tinted
from selftaught.tasks.anomaly.memory_bank import MemoryBank
from selftaught.tasks.anomaly.memory_bank_onnx import (
    colour_distances_onnx,
    image_score_onnx,
    patch_scores_onnx,
)
from selftaught.tasks.anomaly.scoring import TINT_NOISE, TOP_PATCHES, Product, layout_map, rescaled


class ScoreTensors(NamedTuple):
    """One image's anomaly scores, by the scale of its nearest product."""

    by_reason: Tensor  # (reasons,)
    heights: Tensor  # (1, rows, columns): the map of the highest
    lead: Tensor  # that product's
    top_patches: Tensor  # (TOP_PATCHES, depth)
    top_scores: Tensor  # (TOP_PATCHES,)
    cast: Tensor  # (1, 4 × channels)


def scores_onnx(
    banks: Sequence[MemoryBank], products: Sequence[Product], patches: PatchTensors, pixels: Tensor
) -> ScoreTensors:
    """Do as `AnomalyMaps.at` and `Product.score`. `pixels` are (channels, height, width)."""
    vectors, rows, columns, fewest, _ = patches
    constant = vectors.constant
    by_bank, nearest = zip(*(patch_scores_onnx(bank, patches) for bank in banks), strict=True)
    spots = _stacked(by_bank).mean(axis=0)
    if banks[0].tints.size:
        tints = colour_distances_onnx(banks[0], patches, nearest[0], pixels) + TINT_NOISE
    else:
        tints = 0 * spots + TINT_NOISE
    is_heeded = (spots > 0).floats()
    side = constant(float(SIDE))

    def layout_of(grid: Tensor) -> Tensor:
        heeded = grid.reshape(-1, rows, columns) * is_heeded.reshape(rows, columns)
        return pool_patches_onnx(heeded, side, side).reshape(-1, SIDE**2).T

    layout = layout_of(vectors.T)
    whole = traced(tinted, layout, layout_of(pool_patches_onnx(pixels / 255, rows, columns)))
    centres = np.array([product.centre for product in products])
    index = (layout.mean(axis=0) @ centres.T)("ArgMax", axis=0, keepdims=0)
    offsets = constant(np.array([product.offsets for product in products]))("Gather", index)
    powers = constant(np.array([product.powers for product in products]))("Gather", index)
    lead = constant(np.array([float(product.lead) for product in products]))("Gather", index)
    cells = _stacked([_cells(product, whole) for product in products])("Gather", index)

    raw = image_score_onnx(spots, patches), image_score_onnx(tints, patches)
    by_reason = traced(rescaled, _stacked([*raw, traced(layout_score, cells)]), offsets, powers)
    coarse = (cells + 1e-6)("Sqrt").reshape(1, SIDE, SIDE)
    upsampled = pool_patches_onnx(coarse, rows, columns)[0]
    spot_map, tint_map = spots.reshape(rows, -1), tints.reshape(rows, -1)
    raw_maps = _stacked([spot_map, tint_map, traced(layout_map, upsampled, spot_map, cells)])
    maps = traced(rescaled, raw_maps, offsets[:, None, None], powers[:, None, None])
    heights = maps("Gather", by_reason("ArgMax", axis=0))

    _, top = spots.top_k(min(TOP_PATCHES, fewest))
    top = top("Gather", np.arange(TOP_PATCHES) % fewest)
    two = constant(2.0)
    cast = pool_patches_onnx(pixels / 255, two, two).transpose(1, 2, 0).reshape(1, -1)
    return ScoreTensors(
        by_reason, heights, lead, vectors("Gather", top), spots("Gather", top), cast
    )


def _cells(product: Product, layout: Tensor) -> Tensor:
    if not product.layout_model:
        return layout.constant(np.ones(SIDE**2))
    return traced(product.layout_model.cells, layout)


def _stacked(parts: Sequence[Tensor]) -> Tensor:
    return concatenated([part[None] for part in parts], axis=0)
