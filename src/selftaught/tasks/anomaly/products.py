"""Which product each image shows, and which images show the same part."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, unit_length
from selftaught.core.blocks import LOCAL, Rows
from selftaught.features.patch_grid import inside
from selftaught.tasks.anomaly.global_layout import layout_of
from selftaught.tasks.training_data import FeatureData

APART = 0.4  # two products, as 1 − the cosine of their mean patches
MANY = 8  # images: the fewest of a product
MOST_CLUSTERED = 1000


class GroupedImages(NamedTuple):
    """Some stored images, with each one's product and group."""

    rows: Integers
    products: Integers
    groups: Array  # each has one vote in a limit, and is scored without its other shots
    fewest: Array  # the same, if all near duplicates are one group

    def subset(self, indices: Array | slice) -> "GroupedImages":
        return GroupedImages(*(column[indices] for column in self))

    def joined(self, other: "GroupedImages") -> "GroupedImages":
        return GroupedImages(*map(np.append, self, other))


def product_centres(feature_data: FeatureData, rows: Integers) -> Floats:
    """Cluster the images into products, and return their centres (products, depth), the commonest
    first. A few strays are no product: they are scored as the nearest one."""
    from scipy.cluster.hierarchy import fcluster, linkage

    means = _mean_patches(feature_data, Rows(rows).sample(MOST_CLUSTERED, 0).read())
    groups = [means]
    if len(means) >= 2 * MANY:
        members = fcluster(linkage(means, "average", "cosine"), APART, "distance")
        large = np.flatnonzero(np.bincount(members) >= MANY)
        groups = sorted((means[members == n] for n in large), key=len, reverse=True) or groups
    return unit_length(np.array([group.mean(axis=0) for group in groups]))


def grouped_images(feature_data: FeatureData, rows: Integers, centres: Floats) -> GroupedImages:
    """Assign each row its product and its group.

    Many near duplicates may be one part, or many parts of one variant. Taken for one, those would
    be outvoted by a few wrong labels, and the threshold would rise. So only near copies are.
    """
    products = np.zeros(len(rows), int)
    is_named = feature_data.pool.is_grouped(rows)
    if len(centres) > 1:
        products = (_mean_patches(feature_data, rows) @ centres.T).argmax(axis=1)

    def grouped(most: Callable[[int], int]) -> Array:
        keys = np.zeros(len(rows), np.uint64)
        for number in np.unique(products):
            own = np.flatnonzero(products == number)
            offset = np.uint64(number * len(rows))  # so that no two products share a key
            keys[own] = feature_data.infer_groups(rows[own], most(len(own))) + offset
        keys[is_named] = feature_data.pool.groups_of(rows[is_named])  # which may have several views
        return np.unique(keys, return_inverse=True)[1]

    # Over half of a product's images are simply how it looks.
    return GroupedImages(
        rows, products, grouped(lambda _: MANY - 1), grouped(lambda n: max(MANY - 1, n // 2))
    )


def _mean_patches(feature_data: FeatureData, rows: Integers) -> Floats:
    store = feature_data.store
    known = feature_data.kept.setdefault("mean patches", {})

    def mean(row: int) -> Floats:
        local = store.encoder.local(store.images.pixels.array[row])
        is_heeded = ~inside(local.shape, feature_data.params.ignore_regions or [])
        return np.asarray(layout_of(local, is_heeded).mean(axis=0))

    new = [row for row in rows.tolist() if row not in known]
    known.update(zip(new, LOCAL.map(mean, new), strict=True))
    return unit_length(np.array([known[row] for row in rows.tolist()]))
