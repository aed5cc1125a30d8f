"""From an image's patches to a map with a hill on each thing, and from that to the things.

Each step has its ONNX twin beside it. Lengths are in patches.
"""

from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Floats, unit_length
from selftaught.core.onnx_tensor import Tensor, joined

# Saved models rely on these.
FINE = 4  # cells of a map along a patch, so that places are finer than patches
HINGE = 0.25  # the cosine below which a patch is nothing like an example
SMOOTHING, LEAST_SMOOTHING = 0.4, 0.7  # a share of a hill's σ, and in cells


class PatchRegressors(NamedTuple):
    """A patch's token, its likeness to each of some example patches, and a constant."""

    mean: Floats
    axes: Floats  # in which likeness is measured
    examples: Floats
    offsets: Floats  # these two standardise the inputs
    scales: Floats

    def __call__(self, vectors: Floats) -> Floats:
        centred = vectors - self.mean
        likeness = (unit_length(centred @ self.axes) @ self.examples.T - HINGE).clip(min=0)
        X = np.hstack([centred, likeness**2, 0 * centred[:, :1]])
        X -= self.offsets
        X *= self.scales
        return X

    def to_onnx(self, vectors: Tensor) -> Tensor:
        centred = vectors - self.mean
        likeness = ((centred @ self.axes).unit_length() @ self.examples.T - HINGE)("Relu")
        X = joined([centred, likeness * likeness, 0 * centred.part(0, 1)])
        return (X - self.offsets) * self.scales


def target_heat_map(points: Floats, shape: tuple[int, int], width: float) -> Floats:
    """The map to learn, as a row of FINE² cells for each patch. `width` is a hill's σ."""
    heights = np.zeros((shape[0] * FINE, shape[1] * FINE), np.float32)
    x, y = ((np.arange(n * FINE) + 0.5) / FINE for n in shape[::-1])
    across, down = (
        np.exp(-0.5 * ((axis - at[:, None]) / width) ** 2)
        for axis, at in zip((x, y), points.T, strict=True)
    )
    for column, row in zip(down, across, strict=True):
        near = np.flatnonzero(column > 1e-3)
        heights[near] = np.maximum(heights[near], np.outer(column[near], row))
    return heights.reshape(shape[0], FINE, shape[1], FINE).swapaxes(1, 2).reshape(-1, FINE**2)


def assemble_heat_map(pieces: Floats, shape: tuple[int, int], width: float) -> Floats:
    """The patches' pieces side by side, with their seams smoothed."""
    heights = pieces.reshape(*shape, FINE, FINE).swapaxes(1, 2).reshape(shape[0] * FINE, -1)
    bell = _bell(width)
    for _ in range(2):
        padded = np.pad(heights, [(len(bell) // 2,) * 2, (0, 0)], "edge")
        heights = np.sum([w * padded[n : n + len(heights)] for n, w in enumerate(bell)], axis=0).T
    return heights


def assemble_heat_map_onnx(pieces: Tensor, rows: Tensor, width: float) -> Tensor:
    """(1, 1, rows, columns)."""
    heights = pieces.reshape(rows, -1, FINE, FINE).transpose(0, 2, 1, 3)
    half = len(bell := _bell(width)) // 2
    padded = heights.reshape(1, 1, rows * FINE, -1)("Pad", [0, 0, half, half] * 2, mode="edge")
    return padded("Conv", bell.reshape(1, 1, -1, 1))("Conv", bell.reshape(1, 1, 1, -1))


def peaks(heights: Floats, width: float, lowest: float) -> Floats:
    """Rows of x, y and height, the highest first."""
    radius, around = _radius(width), heights
    for _ in range(2):
        padded = np.pad(around, [(radius, radius), (0, 0)], "edge")
        around = np.max([padded[n : n + len(around)] for n in range(2 * radius + 1)], axis=0).T
    y, x = np.nonzero((heights >= around) & (heights > lowest))
    found = np.column_stack([(x + 0.5) / FINE, (y + 0.5) / FINE, heights[y, x]])
    return found[np.argsort(-found[:, 2], kind="stable")]


def peaks_onnx(heights: Tensor, width: float) -> Tensor:
    """Whether each cell is a peak above 0."""
    radius = _radius(width)
    around = heights("MaxPool", kernel_shape=[2 * radius + 1] * 2, pads=[radius] * 4)
    return (heights >= around)("And", heights > 0)


def _radius(width: float) -> int:
    return max(1, round(width * FINE))


def _bell(width: float) -> Floats:
    spread = max(SMOOTHING * width * FINE, LEAST_SMOOTHING)
    bell = np.exp(-0.5 * (np.arange(-(half := round(3 * spread)), half + 1) / spread) ** 2)
    return np.asarray(bell / bell.sum(), np.float32)
