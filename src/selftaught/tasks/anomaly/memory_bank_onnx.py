"""The memory bank's nearest-neighbour search, in an ONNX graph."""

import numpy as np

from selftaught.core.arrays import unit_length
from selftaught.core.onnx_tensor import Tensor, traced
from selftaught.features.patch_grid import PatchTensors, chromaticity, pool_patches_onnx
from selftaught.tasks.anomaly.memory_bank import (
    BORROWED,
    STIFFNESS,
    TOP_COUNTS,
    TOP_SHARE,
    MemoryBank,
)

BLEND_STEPS = 8  # of conjugate gradients


def patch_scores_onnx(bank: MemoryBank, patches: PatchTensors) -> tuple[Tensor, Tensor]:
    """Return the anomaly scores (patches,), and each patch's nearest in the bank (patches, k)."""
    vectors, depth = patches.vectors, bank.vectors.shape[1]
    if bank.blur:
        grid = vectors.T.reshape(1, depth, patches.rows, -1)
        block = grid("Pad", [0, 0, 1, 1] * 2, mode="edge")("AveragePool", kernel_shape=[3, 3])
        blurred = bank.blur * block + (1 - bank.blur) * grid
        vectors = traced(unit_length, blurred.reshape(depth, -1).T)
    similarity = traced(bank.projected, vectors)("Gemm", bank.searched, transB=1)
    _, nearest = similarity.top_k(bank.asked)
    neighbours = vectors.constant(bank.unit)("Gather", nearest[:, : bank.neighbours])
    cosines = (neighbours @ vectors[:, :, None])[:, :, 0]
    explained = _blend(neighbours, cosines) if bank.is_blended else cosines.mean(axis=1)
    return _as_map(bank, patches, (1 - explained).maximum(1e-6)), nearest


def colour_distances_onnx(
    bank: MemoryBank, patches: PatchTensors, nearest: Tensor, pixels: Tensor
) -> Tensor:
    """Return how far (patches,) each patch's tint is from the likest of its `nearest` patches'."""
    colours = pool_patches_onnx(pixels / 255, patches.rows, patches.columns)
    tints = traced(chromaticity, colours.reshape(bank.tints.shape[1], -1).T)
    differences = pixels.constant(bank.tints)("Gather", nearest) - tints[:, None]
    distances = (differences * differences).sum(axis=2).min(axis=1)("Sqrt")
    return _as_map(bank, patches, distances)


def image_score_onnx(scores: Tensor, patches: PatchTensors) -> Tensor:
    """Do as `image_score`, for a number of scores (patches,) that is not known yet."""
    most = min(TOP_COUNTS[1], patches.fewest)
    count = (TOP_SHARE * patches.rows * patches.columns)("Round").clip(*TOP_COUNTS).minimum(most)
    top, _ = scores.top_k(most)
    is_counted = (count > np.arange(most)).floats()
    return (top * is_counted).sum(axis=0) / count


def _as_map(bank: MemoryBank, patches: PatchTensors, values: Tensor) -> Tensor:
    """Give each patch its twin's value (patches,), or 0 if either lies in an ignored region."""

    def within(count: Tensor, start: float, length: float) -> Tensor:
        centres = count.cell_centres()
        return ((centres >= start) & (centres <= start + length)).floats()

    is_heeded = 0 * values + 1
    for x, y, width, height in bank.ignored.astype(float).tolist():
        is_inside = within(patches.rows, y, height)[:, None] * within(patches.columns, x, width)
        is_heeded = is_heeded * (1 - is_inside.ravel())
    values = values * is_heeded
    if patches.twins is None:
        return values
    is_kept = patches.twins("Equal", values.length(0).arange().integers())
    return values("Gather", patches.twins) * is_heeded * traced(np.where, is_kept, 1, BORROWED)


def _blend(neighbours: Tensor, cosines: Tensor) -> Tensor:
    """Explain as a blended bank does, by conjugate gradients: ONNX cannot solve equations."""

    def dot(a: Tensor, b: Tensor) -> Tensor:
        return (a * b).sum(axis=2, keepdims=True)

    gram = neighbours @ neighbours.transpose(0, 2, 1)
    residual = direction = cosines[:, None]
    size = dot(residual, residual)
    explained = cosines.constant(0.0)
    for _ in range(BLEND_STEPS):
        product = direction @ gram + STIFFNESS * direction
        step = size / (dot(direction, product) + 1e-20)
        explained = explained + step * size
        residual = residual - step * product
        previous = size
        size = dot(residual, residual)
        direction = residual + size / (previous + 1e-20) * direction
    return explained.ravel()
