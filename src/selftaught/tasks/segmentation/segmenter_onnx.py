"""The segmenter in an ONNX graph, for pictures of one size."""

from math import prod

import numpy as np

from selftaught.core.arrays import Array
from selftaught.core.onnx_tensor import Tensor, traced
from selftaught.features.backbone.token_grid import GridShape
from selftaught.tasks.segmentation.filters import filter_responses
from selftaught.tasks.segmentation.pieces import SPECK, nearest_cells
from selftaught.tasks.segmentation.segmenter import Segmenter, enlarging, patch_maps


def pixel_logits(
    segmenter: Segmenter, vectors: Tensor, grid: GridShape, pixels: Tensor, size: GridShape
) -> Tensor:
    """Return the labels' logits (labels, pixels), from a picture's patch `vectors` and its working
    `pixels` (channels, height, width)."""
    maps = traced(patch_maps, vectors, segmenter.W).T.reshape(-1, *grid)
    down, across = map(enlarging, grid, size)
    shares = traced(np.matmul, down, maps) @ across.T
    X = traced(np.concatenate, [traced(filter_responses, pixels / 255), shares])
    return traced(segmenter.network.__call__, X.reshape(-1, prod(size)).T).T


def without_specks(is_inside: Tensor, size: GridShape) -> Tensor:
    """Return the masks (classes, pixels) of 0 and 1, less their pieces of under SPECK pixels.

    A graph cannot label connected parts. But each pixel can take the highest number around it,
    and so many turns give all of a speck one number. A piece that has not settled by then is large.
    """

    def spread(numbers: Tensor) -> Tensor:
        around = numbers.reshape(1, -1, *size)("MaxPool", kernel_shape=[3, 3], pads=[1] * 4)
        return around.reshape(-1, prod(size))

    numbers = is_inside * is_inside.length(1).arange()
    for _ in range(SPECK - 1):
        numbers = spread(numbers) * is_inside
    lowest = -spread(traced(np.where, is_inside > 0, -numbers, -prod(size)))
    is_unsettled = (spread(numbers) > lowest).floats()
    weights, indices = is_inside * (1 + SPECK * is_unsettled), numbers.integers()
    totals = (0 * numbers)("ScatterElements", indices, weights, axis=1, reduction="add")
    return is_inside * (totals("GatherElements", indices, axis=1) >= SPECK).floats()


def stretched(masks: Tensor, old: GridShape, new: tuple[int, ...]) -> Tensor:
    """Do as `pieces.stretched` on masks (classes, pixels), giving (classes, height, width)."""
    rows, columns = map(nearest_cells, old, new)
    return masks.reshape(-1, *old)("Gather", rows, axis=1)("Gather", columns, axis=2)


def within(masks: Tensor, is_heeded: Array) -> Tensor:
    """Return the masks, with 0 where a pixel is not heeded."""
    return masks if is_heeded.all() else masks * masks.constant(is_heeded).floats()
