"""What an image shows at each place of a grid, for the parts of a model that say where."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers


class Local(NamedTuple):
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


def blurred(grid: Floats, share: float) -> Floats:
    """Each place with this share of the mean of its 3×3 block. Edges repeat."""
    padded = np.pad(grid, [(1, 1), (1, 1), *[(0, 0)] * (grid.ndim - 2)], "edge")
    strips = padded[:-2] + padded[1:-1] + padded[2:]
    block = strips[:, :-2] + strips[:, 1:-1] + strips[:, 2:]
    block *= share / 9
    block += (1 - share) * grid
    return block


def highest(values: Floats, count: int) -> Integers:
    """Their places, the highest first."""
    return np.argsort(-values, kind="stable")[:count]
