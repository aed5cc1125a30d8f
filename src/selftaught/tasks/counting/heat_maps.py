"""Heat maps for counting: from an image's patches to a map with a Gaussian on each object, and from
that to its peaks. Lengths are in patches."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats, gaussian_kernel, unit_length
from selftaught.core.onnx_tensor import Tensor

# Saved models rely on these.
FINE = 4  # cells of a map along a patch, so that positions are finer than patches
HINGE = 0.25  # the cosine below which a patch is nothing like an example
SMOOTHING, LEAST_SMOOTHING = 0.4, 0.7  # a share of a Gaussian's σ, and in cells

CONTEXT = 8  # patches: as far as the smoothing and the search for peaks reach together


class PatchRegressors(NamedTuple):
    """The regression's inputs: a patch's token, its similarity to each of some example patches, and
    a constant."""

    mean: Floats
    axes: Floats  # in which similarity is measured
    examples: Floats
    offsets: Floats  # these two standardise the inputs
    scales: Floats

    def __call__(self, vectors: Floats) -> Floats:
        """Turn patch vectors (patches, depth) into inputs (patches, depth + examples + 1)."""
        centred = vectors - self.mean
        similarity = (unit_length(centred @ self.axes) @ self.examples.T - HINGE).clip(min=0)
        X = np.hstack([centred, similarity**2, 0 * centred[:, :1]])
        X -= self.offsets
        X *= self.scales
        return X


def target_heat_map(points: Floats, shape: tuple[int, int], width: float) -> Floats:
    """Return the map to learn (patches, FINE²), with a Gaussian of σ `width` on each point."""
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
    """Lay the patches' pieces (patches, FINE²) side by side, and smooth their seams."""
    heights = pieces.reshape(*shape, FINE, FINE).swapaxes(1, 2).reshape(shape[0] * FINE, -1)
    kernel = _smoothing_kernel(width)
    for _ in range(2):
        padded = np.pad(heights, [(len(kernel) // 2,) * 2, (0, 0)], "edge")
        heights = np.sum([w * padded[n : n + len(heights)] for n, w in enumerate(kernel)], axis=0).T
    return heights


def assemble_heat_map_onnx(pieces: Tensor, rows: Tensor, width: float) -> Tensor:
    """Do as `assemble_heat_map` in an ONNX graph. The map is (1, 1, rows, columns)."""
    heights = pieces.reshape(rows, -1, FINE, FINE).transpose(0, 2, 1, 3)
    return heights.reshape(1, 1, rows * FINE, -1).smoothed(_smoothing_kernel(width))


def peaks(heights: Floats, width: float, lowest: float) -> Floats:
    """Return the local maxima above `lowest`, as rows of x, y and height, the highest first."""
    radius = _radius(width)
    around = heights
    for _ in range(2):
        padded = np.pad(around, [(radius, radius), (0, 0)], "edge")
        around = np.max([padded[n : n + len(around)] for n in range(2 * radius + 1)], axis=0).T
    y, x = np.nonzero((heights >= around) & (heights > lowest))
    found = np.column_stack([(x + 0.5) / FINE, (y + 0.5) / FINE, heights[y, x]])
    return found[np.argsort(-found[:, 2], kind="stable")]


def is_inside(found: Floats, shape: tuple[int, int]) -> Array:
    """Return which peaks are not in the map's outermost cells. A map that still rises there has
    its peak outside, so that object belongs to the next picture."""
    gaps = np.minimum(found[:, :2], shape[::-1] - found[:, :2])
    return np.asarray(gaps.min(axis=1) > 1 / FINE)


def with_neighbours(bands: Iterable[Floats]) -> Iterator[tuple[Floats, int, int]]:
    """Yield each band of pieces (classes, rows, columns, FINE²) with some rows of those above and
    below it, and where its own rows start and stop. So an object on a seam has just one peak."""
    above: list[Floats] = []
    for band, below in pairwise(chain(bands, [None])):
        assert band is not None
        parts = [*above, band] if below is None else [*above, band, below[:, :CONTEXT]]
        start = sum(part.shape[1] for part in above)
        yield np.concatenate(parts, axis=1), start, start + band.shape[1]
        above = [band[:, -CONTEXT:]]


def peaks_onnx(heights: Tensor, width: float) -> Tensor:
    """Return which cells are `peaks` above 0."""
    radius = _radius(width)
    around = heights("MaxPool", kernel_shape=[2 * radius + 1] * 2, pads=[radius] * 4)
    return (heights >= around) & (heights > 0)


def _radius(width: float) -> int:
    return max(1, round(width * FINE))


def _smoothing_kernel(width: float) -> Floats:
    return gaussian_kernel(max(SMOOTHING * width * FINE, LEAST_SMOOTHING), 3)
