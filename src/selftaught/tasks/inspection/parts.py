"""Which product each image shows, and which images show the same part."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from selftaught.compute.blocks import LOCAL, Rows
from selftaught.core.arrays import Array, Floats, Integers
from selftaught.features.embedding import unit_length
from selftaught.features.local import inside
from selftaught.tasks.inspection.whole import layout_of
from selftaught.tasks.lesson import Material

APART = 0.4  # two products, as 1 − the cosine of their mean patches
MANY = 8  # images: the fewest of a product
MOST_CLUSTERED = 1000


class Parts(NamedTuple):
    rows: Integers
    products: Integers
    things: Array  # each has one vote in a limit, and is scored without its other shots
    fewest: Array  # the same, if all look-alikes are one thing

    def part(self, places: Array | slice) -> "Parts":
        return Parts(*(column[places] for column in self))

    def joined(self, other: "Parts") -> "Parts":
        return Parts(*map(np.append, self, other))


def product_centres(material: Material, rows: Integers) -> Floats:
    """The commonest first. A few strays are no product: they are judged as the likest one."""
    from scipy.cluster.hierarchy import fcluster, linkage

    means = _mean_patches(material, Rows(rows).sample(MOST_CLUSTERED, 0).read())
    groups = [means]
    if len(means) >= 2 * MANY:
        members = fcluster(linkage(means, "average", "cosine"), APART, "distance")
        large = np.flatnonzero(np.bincount(members) >= MANY)
        groups = sorted((means[members == n] for n in large), key=len, reverse=True) or groups
    return unit_length(np.array([group.mean(axis=0) for group in groups]))


def parts_of(material: Material, rows: Integers, centres: Floats) -> Parts:
    """Many look-alikes may be one part, or many parts of one variant. Taken for one, those would be
    outvoted by a few wrong labels, and the limit would rise. So only near copies are."""
    products, is_named = np.zeros(len(rows), int), material.pool.is_grouped(rows)
    if len(centres) > 1:
        products = (_mean_patches(material, rows) @ centres.T).argmax(axis=1)

    def things(most: Callable[[int], int]) -> Array:
        keys = np.zeros(len(rows), np.uint64)
        for number in np.unique(products):
            own = np.flatnonzero(products == number)
            keys[own] = material.things(rows[own], most(len(own))) + np.uint64(number * len(rows))
        keys[is_named] = material.pool.groups_of(rows[is_named])  # which may have several views
        return np.unique(keys, return_inverse=True)[1]

    # Over half of a product's images are simply how it looks.
    return Parts(
        rows, products, things(lambda _: MANY - 1), things(lambda n: max(MANY - 1, n // 2))
    )


def _mean_patches(material: Material, rows: Integers) -> Floats:
    store, known = material.store, material.kept.setdefault("mean patches", {})

    def mean(row: int) -> Floats:
        local = store.encoder.local(store.images.pixels.array[row])
        is_heeded = ~inside(local.shape, material.params.ignore_regions or [])
        return np.asarray(layout_of(local, is_heeded).mean(axis=0))

    new = [row for row in rows.tolist() if row not in known]
    known.update(zip(new, LOCAL.map(mean, new), strict=True))
    return unit_length(np.array([known[row] for row in rows.tolist()]))
