"""Token pruning: the network reads only the patches that are least like their neighbours.

Its time grows faster than the number of tokens, and most of a picture repeats itself: background,
an even surface, a straight edge. A defect is what does not repeat, so its patches stay. Each other
patch gets the token of its *twin*, a kept patch that is near it and like it.

It is written for an ONNX graph, which serves both the backbone and an exported file.
"""

import numpy as np

from selftaught.core.arrays import Floats, unit_length
from selftaught.core.onnx_tensor import Tensor, traced

# Saved models rely on these.
DOUBLINGS = 3  # of the pattern of turns, whose side is 2³ patches
REACH = 2**DOUBLINGS - 1  # in patches: how far away a twin may lie
NEAR = 2  # a twin so many patches away loses as much as the most that a dropped patch differs by
EXCLUDED = -4.0  # added to a cosine, it falls below any other


def pruned(embedded: Tensor, rows: Tensor, columns: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """Choose at most `most` of a grid's `embedded` patches (rows × columns, width).

    Returns the indices of the kept patches (kept,), and for each patch the index of its twin among
    those (rows × columns,). A kept patch is its own twin.
    """
    unit = traced(unit_length, embedded)
    cosines = unit("Gemm", unit, transB=1).reshape(rows, columns, rows, columns)
    nearby = (cosines + _beyond_reach(rows)[:, None, :, None]) + _beyond_reach(columns)[:, None]
    nearby = nearby.reshape(rows * columns, -1)

    # A patch is compared only with those whose turn is earlier, so one of two equal ones stays.
    turns = embedded.constant(_turns())
    for axis, length in enumerate((rows, columns)):
        turns = turns("Gather", length.arange().integers()("Mod", np.array(REACH + 1)), axis=axis)
    turns = turns.ravel()
    redundancy = traced(np.where, turns < turns[:, None], nearby, EXCLUDED).max(axis=1)

    count = (rows * columns).minimum(most)
    novelty, kept = (1 - redundancy).top_k(count)

    # By likeness alone, twins on a plain background would jump about from picture to picture, and
    # their tokens, which know their place, would make the part's layout noisy.
    ys, xs = (each.ravel() for each in _places(rows, columns))
    dy, dx = (each("Gather", kept)[:, None] - each for each in (ys, xs))
    costs = (dy * dy + dx * dx) * (novelty.min(axis=0).maximum(1e-6) / NEAR**2)
    likest = (nearby("Gather", kept, axis=0) - costs)("ArgMax", axis=0, keepdims=0)
    return kept, likest("ScatterElements", kept, count.arange().integers())


def _places(rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
    """Return each patch's row and column, both (rows, columns)."""
    down, across = rows.arange()[:, None], columns.arange()
    return down + 0 * across, 0 * down + across


def _beyond_reach(length: Tensor) -> Tensor:
    """Return the penalty (length, length) for each pair of positions along one axis."""
    positions = length.arange()
    return traced(np.where, abs(positions - positions[:, None]) > REACH, EXCLUDED, 0)


def _turns() -> Floats:
    """Return Bayer's dithering matrix: an order in which the first few of a square's cells are
    always spread evenly over it."""
    turns = np.zeros((1, 1), np.float32)
    for _ in range(DOUBLINGS):
        turns = np.block([[4 * turns, 4 * turns + 2], [4 * turns + 3, 4 * turns + 1]])
    return turns
