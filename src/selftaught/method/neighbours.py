"""k-means clustering and k-nearest-neighbour search, in blocks of matrix products."""

import numpy as np

from selftaught.core.arrays import Floats, Integers
from selftaught.core.blocks import LOCAL, Rows, gather

EXACT_UP_TO = 10_000  # points; beyond, each is compared with the few nearest of many clusters
INDEX_CLUSTERS = 256  # of the approximate search's inverted file index
PROBED_CLUSTERS = 8  # that are searched for each point
GROUP_COLUMNS = 16
BLOCK_PAIRS = 2**20  # distances that are computed at once


def take_highest(scores: Floats, count: int) -> tuple[Integers, Floats]:
    """Return the column indices and values of each row's `count` highest scores: (rows, count).

    The scores may be overwritten. The highest lie in the `count` groups of columns with the highest
    maxima, so of a long row only those groups are searched.
    """
    rows, columns = scores.shape
    groups = columns // GROUP_COLUMNS
    if count < 3 or groups < 2 * count:
        return _one_by_one(scores, count)
    # A group's columns lie `groups` apart, so that the maxima come from whole strips at once.
    grouped = groups * GROUP_COLUMNS
    maxima = scores[:, :grouped].reshape(rows, GROUP_COLUMNS, groups).max(axis=1)
    best, _ = _one_by_one(maxima, count)
    members = (np.arange(0, grouped, groups)[:, None] + best[:, None]).reshape(rows, -1)
    candidates = np.hstack([members, np.tile(np.arange(grouped, columns), (rows, 1))])
    found, values = _one_by_one(np.take_along_axis(scores, candidates, axis=1), count)
    return np.take_along_axis(candidates, found, axis=1), values


def _one_by_one(scores: Floats, count: int) -> tuple[Integers, Floats]:
    """Do as `take_highest`. For so few, this beats a partition."""
    rows = np.arange(len(scores))
    indices, values = [], []
    for _ in range(count):
        best = scores.argmax(axis=1)
        indices.append(best)
        values.append(scores[rows, best])
        scores[rows, best] = -np.inf
    return np.column_stack(indices), np.column_stack(values)


def nearest(points: Floats, among: Floats, count: int) -> tuple[Floats, Integers]:
    """Find the `count` rows of `among` (m, d) that are nearest to each of the `points` (n, d).

    Returns their squared distances and their indices, both (n, count), the nearest first.
    """
    count = min(count, len(among))
    half_squares = np.vecdot(among, among) / 2

    def search(block: Rows) -> tuple[Floats, Integers]:
        # ‖x − a‖² = ‖x‖² − 2 (x·a − ‖a‖² / 2), so the nearest a has the highest bracket.
        x = block.read()
        similarity = x @ among.T
        similarity -= half_squares
        indices, values = take_highest(similarity, count)
        return (np.vecdot(x, x)[:, None] - 2 * values).clip(min=0), indices

    blocks = Rows(points).blocks(max(64, BLOCK_PAIRS // len(among)))
    distances, indices = zip(*LOCAL.map(search, blocks), strict=True)
    return gather(distances, len(points)), gather(indices, len(points))


def k_means(points: Floats, count: int, seed: int, rounds: int = 10) -> tuple[Floats, Integers]:
    """Cluster the `points` (n, d) by Lloyd's algorithm. A cluster may end up empty.

    Returns the centres (count, d), and the index of each point's cluster (n,).
    """
    centres = Rows(points).sample(count, seed).read().copy()
    for _ in range(rounds):
        clusters = nearest(points, centres, 1)[1][:, 0]
        order = np.argsort(clusters, kind="stable")
        sizes = np.bincount(clusters)
        filled = np.flatnonzero(sizes)
        sums = np.add.reduceat(points[order], (sizes.cumsum() - sizes)[filled])
        centres[filled] = sums / sizes[filled, None]
    return centres, nearest(points, centres, 1)[1][:, 0]


def neighbours(points: Floats, count: int) -> tuple[Floats, Integers]:
    """Return `nearest(points, points, count)`, approximately if the points are many.

    A neighbour that was not found is at an infinite distance.
    """
    if len(points) <= EXACT_UP_TO:
        return nearest(points, points, count)
    sample = Rows(points).sample(64 * INDEX_CLUSTERS, 0).read()
    centres, _ = k_means(sample, INDEX_CLUSTERS, 0)
    _, probed = nearest(points, centres, PROBED_CLUSTERS)
    similarity = np.full((len(points), PROBED_CLUSTERS, count), -np.inf, np.float32)
    candidates = np.zeros(similarity.shape, np.int32)

    def search(cluster: int) -> None:
        members = np.flatnonzero(probed[:, 0] == cluster)
        queries, probes = np.nonzero(probed == cluster)
        if len(members):
            distances, found = nearest(points[queries], points[members], count)
            similarity[queries, probes, : found.shape[1]] = -distances
            candidates[queries, probes, : found.shape[1]] = members[found]

    list(LOCAL.map(search, range(len(centres))))
    best, values = take_highest(similarity.reshape(len(points), -1), count)
    return -values, np.take_along_axis(candidates.reshape(len(points), -1), best, axis=1)
