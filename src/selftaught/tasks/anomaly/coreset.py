"""Greedy coreset selection (k-center), as in PatchCore (Roth et al., 2022).

It picks vectors that are far from each other, so that rare patches stay in a memory bank and the
background shrinks.
"""

from functools import partial

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, unit_length
from selftaught.core.blocks import LOCAL, Rows

PROJECTED_WIDTH = 96  # the dimensions of the random projection in which distances are measured
FIRST_PICKS = 16  # at random
SMALLEST_BATCH = 32
BLOCK_ROWS = 4096


def greedy_coreset(vectors: Array, count: int, seed: int) -> Integers:
    """Return the indices of `count` of the `vectors` (candidates, depth).

    They are picked in batches, each from the candidates that are farthest from all picks so far.
    """
    rng = np.random.default_rng(seed)
    directions = rng.standard_normal((vectors.shape[1], PROJECTED_WIDTH), np.float32)
    blocks = Rows(vectors).blocks(BLOCK_ROWS)
    projected = LOCAL.map(lambda block: unit_length(block.read() @ directions), blocks)
    points = np.concatenate(list(projected))

    batch = rng.choice(len(points), FIRST_PICKS, replace=False).tolist()
    chosen = list(batch)
    similarity = np.full(len(points), -1, np.float32)  # each point's cosine to its nearest pick
    while len(chosen) < count:
        nearest = LOCAL.map(
            partial(_highest_cosine, points[batch]), Rows(points).blocks(BLOCK_ROWS)
        )
        np.maximum(similarity, np.concatenate(list(nearest)), out=similarity)
        size = min(max(SMALLEST_BATCH, len(chosen) // 3), count - len(chosen))
        batch = _farthest_first(points, similarity, size)
        chosen += batch
    return np.array(chosen)


def _highest_cosine(picks: Floats, block: Rows) -> Floats:
    return np.asarray((block.read() @ picks.T).max(axis=1))


def _farthest_first(points: Floats, similarity: Floats, count: int) -> list[int]:
    """Pick `count` points one by one, from a shortlist of those least like the earlier picks."""
    shortlist = np.argsort(similarity, kind="stable")[: 4 * count]
    cosines = points[shortlist] @ points[shortlist].T
    nearest = similarity[shortlist]
    chosen = []
    for _ in range(count):
        farthest = nearest.argmin()
        chosen.append(int(shortlist[farthest]))
        np.maximum(nearest, cosines[farthest], out=nearest)
        nearest[farthest] = np.inf
    return chosen
