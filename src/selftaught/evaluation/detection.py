"""Detection metrics: matching predicted points to marked objects. Lengths are in any one unit."""

from collections.abc import Sequence

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.evaluation.statistics import wilson_interval

OF_A_BOX, OF_THE_SPACING = 0.5, 0.7  # how far from a mark an object may be found
WIDEST = 0.1  # of the picture's side: clicks that lie far apart say little of an object's size
DRAWS = 1000
BLOCK = 256  # points at a time: all pairs on a slide would fill the memory


def distances(points: Floats, others: Floats) -> Floats:
    """Return the distances (points, others) between rows that start with x and y."""
    return np.asarray(np.hypot(*(points[:, None, :2] - others[None, :, :2]).transpose(2, 0, 1)))


def middles(boxes: Floats) -> Floats:
    """Return the centres (boxes, 2) of rows of x, y, width and height. A click has no size."""
    return boxes[:, :2] + boxes[:, 2:] / 2


def size_of(marks: Sequence[Floats]) -> tuple[float, bool]:
    """Return an object's size from one class's boxes on each image, and whether they tell it.

    If they are mostly clicks, it is the usual distance to the nearest click, which is infinite if
    no image has two.
    """
    sides = np.concatenate([np.sqrt(boxes[:, 2] * boxes[:, 3]) for boxes in marks])
    if 2 * np.count_nonzero(sides) > len(sides):
        return float(np.median(sides[sides > 0])), True
    several = (points for points in map(middles, marks) if len(points) > 1)
    apart = (distances(points[block], points) for points in several for block in _blocks(points))
    nearest = [np.where(each > 0, each, np.inf).min(axis=1) for each in apart]
    return float(np.median(np.concatenate(nearest))) if nearest else np.inf, False


def reach_of(marks: Sequence[Floats], side: float) -> float:
    """Return how far from a mark its object may be found, in a picture with this `side`."""
    size, is_from_boxes = size_of(marks)
    return OF_A_BOX * size if is_from_boxes else min(OF_THE_SPACING * size, WIDEST * side)


def matches(points: Floats, boxes: Floats, reach: float) -> Integers:
    """Return, for each point in turn, the index of the nearest mark that is still free, or −1. The
    point must lie within `reach` of the mark's centre, or in its box."""
    found = np.full(len(points), -1)
    for block in _blocks(points):
        gaps = distances(points[block], middles(boxes))
        offsets = np.abs(points[block, None, :2] - middles(boxes))
        gaps[(gaps > reach) & ~np.all(offsets < boxes[:, 2:] / 2, axis=2)] = np.inf
        gaps[:, found[found >= 0]] = np.inf
        for index in np.flatnonzero(np.isfinite(gaps).any(axis=1)):
            nearest = gaps[index].argmin()
            if np.isfinite(gaps[index, nearest]):
                found[block.start + index] = nearest
                gaps[:, nearest] = np.inf
    return found


def _blocks(points: Floats) -> list[slice]:
    return [slice(start, start + BLOCK) for start in range(0, len(points), BLOCK)]


def ratio_with_interval(name: str, parts: Array, wholes: Array, groups: Array) -> dict[str, float]:
    """Return Σ parts / Σ wholes under this name, with its 95% interval.

    That is a bootstrap of whole groups, and at least Wilson's for so many single objects: a few
    groups may all be faultless.
    """
    members = np.unique(groups, return_inverse=True)[1]
    sums = np.array([np.bincount(members, parts), np.bincount(members, wholes)])
    total = max(1, sums[1].sum())
    ratio = float(sums[0].sum() / total)
    count = sums.shape[1]
    rng = np.random.default_rng(0)
    drawn = np.array([sums[:, rng.integers(count, size=count)].sum(axis=1) for _ in range(DRAWS)])
    low, high = np.quantile(drawn[:, 0] / drawn[:, 1].clip(min=1), [0.025, 0.975])
    least, most = wilson_interval(min(ratio, 1), total) if ratio <= 1 else (ratio, ratio)
    return {
        name: ratio,
        f"{name}_low": float(min(low, least)),
        f"{name}_high": float(max(high, most)),
    }
