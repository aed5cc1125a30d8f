"""What an image shows at each place of a grid, for the parts of a model that say where.

An image's places in an ONNX graph.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats, pixel_values
from selftaught.core.onnx_tensor import Tensor
from selftaught.features.patches import pooling_windows
from selftaught.io.images.packing import unpack

# Saved models rely on these.
WINDOW = 0.3  # a window's σ, in places
DARK = 0.08  # added to each colour, since the tint of a dark place is mostly noise


class PatchGrid(NamedTuple):
    vectors: Floats  # of unit length, row by row
    shape: tuple[int, int]


def centres(shape: tuple[int, int]) -> Floats:
    """The x and y of each place, from 0 to 1."""
    y, x = (np.indices(shape).reshape(2, -1) + 0.5) / np.array(shape)[:, None]
    return np.column_stack([x, y])


def inside(
    shape: tuple[int, int], boxes: Sequence[Sequence[float]] | Array, margin: float = 0
) -> Array:
    """Which places have their centre in one of the boxes, widened by so many places."""
    corners = np.reshape(boxes, (-1, 1, 4))
    points, room = centres(shape), margin / np.array(shape[::-1])
    is_within = (corners[..., :2] - room <= points) & (
        points <= corners[..., :2] + corners[..., 2:] + room
    )
    return np.asarray(is_within.all(axis=2).any(axis=0))


def pool_patches(grid: Array, shape: Sequence[int]) -> Floats:
    """(rows, columns, depth) averaged down to another shape, in windows that overlap a little."""
    down, across = (
        pooling_windows([n], m, WINDOW) for n, m in zip(grid.shape, shape, strict=False)
    )
    strips = down.T @ grid.reshape(len(grid), -1).astype(np.float32, copy=False)
    return np.asarray(across.T @ strips.reshape(len(strips), grid.shape[1], -1))


def tints_of(image: Array, shape: tuple[int, int]) -> Floats:
    """Each place's shares of red, green and blue, which the exposure hardly moves."""
    colours = (
        pool_patches(pixel_values(unpack(image)), shape).reshape(shape[0] * shape[1], -1) + DARK
    )
    return np.asarray(colours / colours.sum(axis=1, keepdims=True))


def blurred(grid: Floats, share: float) -> Floats:
    """Each place with this share of the mean of its 3×3 block. Edges repeat."""
    padded = np.pad(grid, [(1, 1), (1, 1), *[(0, 0)] * (grid.ndim - 2)], "edge")
    strips = padded[:-2] + padded[1:-1] + padded[2:]
    block = strips[:, :-2] + strips[:, 1:-1] + strips[:, 2:]
    block *= share / 9
    block += (1 - share) * grid
    return block


class PatchTensors(NamedTuple):
    vectors: Tensor  # (places, depth)
    rows: Tensor
    columns: Tensor
    fewest: int  # places that any image has


def pool_patches_onnx(grid: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """As `local.pooled`, but with the depth first."""

    def windows(axis: int, count: Tensor) -> Tensor:
        length = grid("Shape")("Gather", np.array(axis)).floats()
        gaps = (length.middles() - count.middles().reshape(-1, 1)) * count / WINDOW
        return (-0.5 * gaps * gaps)("Softmax", axis=-1)

    result: Tensor = windows(1, rows) @ grid @ windows(2, columns).transpose()
    return result
