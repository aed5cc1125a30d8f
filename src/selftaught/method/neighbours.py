"""k-means and nearest neighbours, in blocks of matrix products."""

import numpy as np

from selftaught.core.arrays import Floats, Integers
from selftaught.core.blocks import LOCAL, Rows, gather

EXACT_UP_TO = 10_000  # points; beyond, each is compared with the few nearest of many clusters
LISTS, PROBED = 256, 8
BLOCK_PAIRS = 2**20


def take_highest(scores: Floats, count: int) -> tuple[Integers, Floats]:
    """Each row's places and values, which are overwritten. For so few, this beats a partition."""
    places, values, rows = [], [], np.arange(len(scores))
    for _ in range(count):
        places.append(scores.argmax(axis=1))
        values.append(scores[rows, places[-1]])
        scores[rows, places[-1]] = -np.inf
    return np.column_stack(places), np.column_stack(values)


def nearest(points: Floats, among: Floats, count: int) -> tuple[Floats, Integers]:
    """For each point, the squared distances to its `count` nearest, in order, and their places."""
    count, halves = min(count, len(among)), np.vecdot(among, among) / 2

    def search(block: Rows) -> tuple[Floats, Integers]:
        x = block.read()
        nearness = x @ among.T
        nearness -= halves
        places, values = take_highest(nearness, count)
        return (np.vecdot(x, x)[:, None] - 2 * values).clip(min=0), places

    found = list(LOCAL.map(search, Rows(points).blocks(max(64, BLOCK_PAIRS // len(among)))))
    squares, places = (gather(parts, len(points)) for parts in zip(*found, strict=True))
    return squares, places


def k_means(points: Floats, count: int, seed: int, rounds: int = 10) -> tuple[Floats, Integers]:
    """The centres, and each point's cluster. A cluster may end up empty."""
    centres = Rows(points).sample(count, seed).read().copy()
    for _ in range(rounds):
        members = nearest(points, centres, 1)[1][:, 0]
        order, sizes = np.argsort(members, kind="stable"), np.bincount(members)
        filled = np.flatnonzero(sizes)
        sums = np.add.reduceat(points[order], (sizes.cumsum() - sizes)[filled])
        centres[filled] = sums / sizes[filled, None]
    return centres, nearest(points, centres, 1)[1][:, 0]


def neighbours(points: Floats, count: int) -> tuple[Floats, Integers]:
    """Like `nearest` among the points themselves, but approximate when they are many.
    A neighbour that was not found is at an infinite distance."""
    if len(points) <= EXACT_UP_TO:
        return nearest(points, points, count)
    centres, _ = k_means(Rows(points).sample(64 * LISTS, 0).read(), LISTS, 0)
    probed = nearest(points, centres, PROBED)[1]
    nearness = np.full((len(points), PROBED, count), -np.inf, np.float32)
    places = np.zeros(nearness.shape, np.int32)

    def search(cluster: int) -> None:
        members, (askers, turns) = (
            np.flatnonzero(probed[:, 0] == cluster),
            np.nonzero(probed == cluster),
        )
        if len(members):
            distances, found = nearest(points[askers], points[members], count)
            nearness[askers, turns, : found.shape[1]] = -distances
            places[askers, turns, : found.shape[1]] = members[found]

    list(LOCAL.map(search, range(len(centres))))
    best, values = take_highest(nearness.reshape(len(points), -1), count)
    return -values, np.take_along_axis(places.reshape(len(points), -1), best, axis=1)
