"""Which images show the same thing. Every fold, limit and interval counts things, not images."""

from collections.abc import Mapping

import numpy as np

from selftaught.compute.blocks import Rows
from selftaught.core.arrays import Array, Floats, Integers
from selftaught.dataset.sets import Pool
from selftaught.features.look_alikes import LookAlikes

MOST_COMPARED = 3000
APART = 0.7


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
    """The rows' groups. Those that the user has put in none join any that seem to be other shots
    of the same thing."""
    things = np.array(pool.groups_of(rows), np.uint64)
    asked = Rows(np.flatnonzero(~pool.is_grouped(rows))).sample(MOST_COMPARED, seed).read()
    if len(asked) > 2:
        for shots in huddles(look_alikes.gaps(rows[asked])):
            things[asked[shots]] = things[asked[shots[0]]]
    return np.unique(things, return_inverse=True)[1].astype(np.uint64)


def huddles(gaps: Floats) -> list[list[int]]:
    """The largest sets that are far nearer to each other than to anything else. Things that are
    merely alike, such as screws at nearly one angle, have others almost as near."""
    from scipy.cluster.hierarchy import linkage

    tree = linkage(gaps[np.triu_indices(len(gaps), 1)], "average")
    members, reach = {i: [i] for i in range(len(gaps))}, dict(enumerate(gaps))
    found: dict[int, list[list[int]]] = {i: [] for i in members}
    for node, (*pair, width, _) in enumerate(tree.tolist(), len(gaps)):
        a, b = map(int, pair)
        own = members[node] = members.pop(a) + members.pop(b)
        reach[node], within = np.minimum(reach.pop(a), reach.pop(b)), found.pop(a) + found.pop(b)
        is_apart = len(own) < len(gaps) and width < APART * np.delete(reach[node], own).min()
        found[node] = [own] if is_apart else within
    return found[node]
