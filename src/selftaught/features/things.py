"""Which images show the same thing. Every fold, limit and interval counts things, not images."""

from collections.abc import Mapping

import numpy as np

from selftaught.compute.blocks import Rows
from selftaught.core.arrays import Array, Floats, Integers
from selftaught.dataset.sets import Pool
from selftaught.features.look_alikes import LookAlikes

MOST_COMPARED = 3000
APART, NEAR_COPIES = 0.6, 0.035  # a share of the next gap, and a gap
MOST_SHOTS = 7, 30  # in a small pile and in a large one


def clustered(groups: Array, look_alikes: Mapping[int, Integers]) -> Array:
    """Each image's group takes in those of its look-alikes that no other has taken. Joining the
    look-alikes' own as well would chain hundreds of images together."""
    names, members = np.unique(groups, return_inverse=True)
    leaders = np.full(len(names), -1)
    for place, found in look_alikes.items():
        if leaders[own := members[place]] < 0:
            taken = np.append(own, members[found])
            leaders[taken[leaders[taken] < 0]] = own
    return np.asarray(np.where(leaders < 0, np.arange(len(names)), leaders)[members])


def things_among(
    look_alikes: LookAlikes, rows: Integers, pool: Pool, seed: int, most: int | None = None
) -> Array:
    """The rows' groups. Those that the user has put in none join any that seem to be other shots
    of the same thing, `most` at a time. By default that is far fewer than a class would have."""
    things = np.array(pool.groups_of(rows), np.uint64)
    asked = Rows(np.flatnonzero(~pool.is_grouped(rows))).sample(MOST_COMPARED, seed).read()
    if len(asked) > 2:
        most = most or int(np.clip(len(asked) // 10, *MOST_SHOTS))
        things[asked] = things[asked[huddles(look_alikes.gaps(rows[asked]), most)]]
    return np.unique(things, return_inverse=True)[1].astype(np.uint64)


def huddles(gaps: Floats, most: int) -> Integers:
    """For each image, the first of those that are far nearer to each other than to any else.
    Things that are merely alike, such as screws at nearly one angle, have others almost as near.
    Only near copies may be more than `most`."""
    ordered = np.sort(gaps, axis=1)
    within, beyond = ordered[:, :-1], ordered[:, 1:]
    is_edge = (within < APART * beyond) & (
        (np.arange(len(gaps) - 1) < most) | (within < NEAR_COPIES)
    )
    is_near = gaps <= np.max(within, axis=1, where=is_edge, initial=0, keepdims=True)
    first = (is_near & is_near.T | np.eye(len(gaps), dtype=bool)).argmax(axis=1)
    return np.asarray(first[first])
