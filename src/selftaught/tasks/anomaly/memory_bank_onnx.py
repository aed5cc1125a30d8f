"""The memory bank's search, in an ONNX graph."""

import numpy as np

from selftaught.core.onnx_tensor import Tensor
from selftaught.features.patch_grid import DARK, PatchTensors, pool_patches_onnx
from selftaught.tasks.anomaly.memory_bank import STIFFNESS, TOP_COUNTS, TOP_SHARE, MemoryBank

BLEND_STEPS = 8


def colour_distances_onnx(
    bank: MemoryBank, places: PatchTensors, nearest: Tensor, pixels: Tensor
) -> Tensor:
    colours = pool_patches_onnx(pixels / 255, places.rows, places.columns).reshape(
        bank.tints.shape[1], -1
    )
    colours = (colours.transpose() + DARK)("Unsqueeze", [1])
    gaps = pixels.constant(bank.tints)("Gather", nearest) - colours / colours.reduce("Sum")
    return _heeded(bank, places, (gaps * gaps).reduce("Sum").reduce("Min", 1)("Sqrt"))


def patch_scores_onnx(bank: MemoryBank, places: PatchTensors) -> tuple[Tensor, Tensor]:
    """(1, places), and each place's nearest in the bank."""
    vectors, depth = places.vectors, bank.vectors.shape[1]
    if bank.blur:
        grid = vectors.transpose().reshape(1, depth, places.rows, -1)
        block = grid("Pad", [0, 0, 1, 1] * 2, mode="edge")("AveragePool", kernel_shape=[3, 3])
        blurred = bank.blur * block + (1 - bank.blur) * grid
        vectors = blurred.reshape(depth, -1).transpose().unit_length()
    unit = vectors.constant(bank.unit)
    cosines, nearest = vectors.node("Gemm", vectors, unit, transB=1).highest(bank.asked)
    cosines, own = cosines.part(0, bank.neighbours), nearest.part(0, bank.neighbours)
    explained = _blend(unit("Gather", own), cosines) if bank.is_blended else cosines.reduce("Mean")
    return _heeded(bank, places, (1 - explained).maximum(1e-6)), nearest


def _heeded(bank: MemoryBank, places: PatchTensors, values: Tensor) -> Tensor:
    oddness = values.reshape(places.rows, -1)
    for x, y, width, height in bank.ignored.astype(float).tolist():
        down, across = (
            (count.middles() >= start).floats() * (count.middles() <= start + length).floats()
            for count, start, length in ((places.rows, y, height), (places.columns, x, width))
        )
        oddness = oddness * (1 - down.reshape(-1, 1) * across)
    return oddness.reshape(1, -1)


def _blend(neighbours: Tensor, cosines: Tensor) -> Tensor:
    """ONNX cannot solve equations, so this takes steps of conjugate gradients."""
    products = neighbours @ neighbours.transpose(0, 2, 1)
    rest = direction = cosines("Unsqueeze", [1])
    size, explained = (rest * rest).reduce("Sum"), cosines.constant(0.0)
    for _ in range(BLEND_STEPS):
        image = direction @ products + STIFFNESS * direction
        step = size / ((direction * image).reduce("Sum") + 1e-20)
        explained, rest = explained + step * size, rest - step * image
        size, previous = (rest * rest).reduce("Sum"), size
        direction = rest + size / (previous + 1e-20) * direction
    return explained


def image_score_onnx(oddness: Tensor, places: PatchTensors) -> Tensor:
    most = min(TOP_COUNTS[1], places.fewest)
    count = (TOP_SHARE * places.rows * places.columns)("Round").clip(*TOP_COUNTS).minimum(most)
    top, _ = oddness.highest(most)
    return (top * (count > np.arange(most, dtype=float)).floats()).reduce("Sum") / count
