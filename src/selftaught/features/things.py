"""Which images show the same thing. Every fold, limit and interval counts things, not images."""

from collections.abc import Mapping

import numpy as np

from selftaught.compute.blocks import Rows
from selftaught.core.arrays import Array, Integers
from selftaught.dataset.sets import Pool
from selftaught.features.look_alikes import LookAlikes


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


def things_among(look_alikes: LookAlikes, rows: Integers, pool: Pool, seed: int) -> Array:
    """The rows' groups, joined wherever they seem to be other shots of the same thing, unless
    the user has said which are."""
    groups = pool.groups_of(rows)
    if len(pool.groups):
        return np.unique(groups, return_inverse=True)[1].astype(np.uint64)
    asked = Rows(np.arange(len(rows))).sample(3000, seed).read()
    joined = clustered(
        groups, dict(zip(asked.tolist(), look_alikes(rows[asked], rows), strict=True))
    )
    is_collapsed = len(set(joined)) < min(len(set(groups)), 4)  # things that are simply alike
    return np.unique(groups if is_collapsed else joined, return_inverse=True)[1].astype(np.uint64)
