"""Which entries are on the test side, by each `split_method`."""

from typing import Literal

import numpy as np

from selftaught.core.arrays import Array, Integers
from selftaught.core.errors import UserError
from selftaught.core.hashing import digest, digests

Method = Literal["file_order", "stratified", "provided", "by_content"]


def hash_uniform(ids: Array, seed: int) -> Array:
    """A number from 0 to 1 for each image. Projects rely on it never changing."""
    x = ids ^ np.uint64(digest(np.array([seed, 1], np.int64)))
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
        x = (x ^ (x >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(((x ^ (x >> np.uint64(31))) >> np.uint64(11)) / 2**53)


def shuffled(entries: Integers, ids: Array, seed: int) -> Integers:
    """Ordered by a seeded hash of their ids, so that new images leave the order of the old."""
    salt = np.uint64(digest(np.array(seed, np.int64)))
    return entries[np.argsort(digests(ids[entries] ^ salt), kind="stable")]


def drawn_from_labels(
    method: Method, labeled: Integers, labels: Integers, ids: Array, fraction: float, seed: int
) -> Integers:
    """The test entries of the two methods that divide the labeled images."""
    if method == "file_order":
        test = labeled[len(labeled) - round(fraction * len(labeled)) :]
    else:  # every class keeps a training image
        order = shuffled(labeled, ids, seed)
        groups = [order[labels[order] == label] for label in np.unique(labels[labeled])]
        parts = [group[: min(round(fraction * len(group)), len(group) - 1)] for group in groups]
        test = np.concatenate([labeled[:0], *parts])
    if not len(test) and len(np.unique(labels[labeled])) > 1:
        raise UserError(
            f"test_fraction: {fraction} of {len(labeled):,} images leaves the test set empty. "
            "Raise it, or set it to 0 to train on every label."
        )
    return test
