"""An image as a grid of patch vectors, for the parts of a model that say where something is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, pixel_values
from selftaught.core.onnx_tensor import Tensor
from selftaught.features.patches import pooling_windows
from selftaught.io.images.packing import unpack

# Saved models rely on these.
WINDOW = 0.3  # a window's σ, in patches
DARK = 0.08  # added to each colour, since the tint of a dark patch is mostly noise


class PatchGrid(NamedTuple):
    """A vector for each patch of one image."""

    vectors: Floats  # (patches, depth): of unit length, row by row
    shape: tuple[int, int]
    twins: Integers | None = None  # (patches,): the patch whose vector each repeats, after pruning

    def distinct(self) -> tuple[Integers, Integers]:
        """Return the patches that have a vector of their own, and for each patch the index of its
        twin among those."""
        twins = np.arange(len(self.vectors)) if self.twins is None else self.twins
        return np.unique(twins, return_inverse=True)


def centres(shape: tuple[int, int]) -> Floats:
    """Return each patch's x and y (patches, 2), from 0 to 1."""
    y, x = (np.indices(shape).reshape(2, -1) + 0.5) / np.array(shape)[:, None]
    return np.column_stack([x, y])


def inside(
    shape: tuple[int, int], boxes: Sequence[Sequence[float]] | Array, margin: float = 0
) -> Array:
    """Return which patches have their centre in one of the boxes (x, y, width, height), widened by
    `margin` patches."""
    corners = np.reshape(boxes, (-1, 1, 4))
    points = centres(shape)
    room = margin / np.array(shape[::-1])
    starts, sizes = corners[..., :2], corners[..., 2:]
    is_within = (starts - room <= points) & (points <= starts + sizes + room)
    return np.asarray(is_within.all(axis=2).any(axis=0))


def pool_patches(grid: Array, shape: Sequence[int]) -> Floats:
    """Average a grid (rows, columns, depth) down to another shape, in windows that overlap a
    little."""
    down = pooling_windows([grid.shape[0]], shape[0], WINDOW)
    across = pooling_windows([grid.shape[1]], shape[1], WINDOW)
    strips = down.T @ grid.reshape(len(grid), -1).astype(np.float32, copy=False)
    return np.asarray(across.T @ strips.reshape(len(strips), grid.shape[1], -1))


def colours_of(image: Array, shape: tuple[int, int]) -> Floats:
    """Return the mean colour (patches, channels) of an image's patches, from 0 to 1."""
    return pool_patches(pixel_values(unpack(image)), shape).reshape(shape[0] * shape[1], -1)


def chromaticity(colours: Floats) -> Floats:
    """Return the shares of red, green and blue in `colours` (patches, channels). The exposure
    hardly moves them."""
    lifted = colours + DARK
    shares: Floats = lifted / lifted.sum(axis=1, keepdims=True)
    return shares


def blurred(grid: Floats, share: float) -> Floats:
    """Mix each patch of a grid (rows, columns, ...) with this share of the mean of its 3×3 block.
    Edges repeat."""
    padded = np.pad(grid, [(1, 1), (1, 1), *[(0, 0)] * (grid.ndim - 2)], "edge")
    strips = padded[:-2] + padded[1:-1] + padded[2:]
    block = strips[:, :-2] + strips[:, 1:-1] + strips[:, 2:]
    block *= share / 9
    block += (1 - share) * grid
    return block


class PatchTensors(NamedTuple):
    """A `PatchGrid` in an ONNX graph, where its shape may depend on the image."""

    vectors: Tensor  # (patches, depth)
    rows: Tensor
    columns: Tensor
    fewest: int  # patches that any image has
    twins: Tensor | None = None


def pool_patches_onnx(grid: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Do as `pool_patches`, on a grid (depth, rows, columns) whose shape is not known yet."""

    def windows(axis: int, count: Tensor) -> Tensor:
        offsets = grid.length(axis).cell_centres() - count.cell_centres()[:, None]
        gaps = offsets * count / WINDOW
        return (-0.5 * gaps * gaps)("Softmax", axis=-1)

    result: Tensor = windows(1, rows) @ grid @ windows(2, columns).T
    return result
