"""Drawing the test set: which entries are on the test side, by each `split_method`."""

from typing import Literal

import numpy as np

from selftaught.core.arrays import Array, Integers
from selftaught.core.errors import UserError
from selftaught.core.hashing import digest, digests

Method = Literal["file_order", "stratified", "provided", "by_content"]


def hash_uniform(ids: Array, seed: int) -> Array:
    """Hash each of the uint64 `ids` (n,) to a number in [0, 1). Projects rely on it never
    changing."""
    x = ids ^ np.uint64(digest(np.array([seed, 1], np.int64)))
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
        x = (x ^ (x >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(((x ^ (x >> np.uint64(31))) >> np.uint64(11)) / 2**53)


def shuffled(entries: Integers, ids: Array, seed: int) -> Integers:
    """Return the entries ordered by a seeded hash of their ids, so new images leave the old
    order."""
    salt = np.uint64(digest(np.array(seed, np.int64)))
    return entries[np.argsort(digests(ids[entries] ^ salt), kind="stable")]


def drawn_from_labels(
    method: Method, labeled: Integers, labels: Integers, ids: Array, fraction: float, seed: int
) -> Integers:
    """Return the test entries of `file_order` or `stratified`, which divide the `labeled` entries.

    `labels` and `ids` are those of all entries.
    """
    if method == "file_order":
        test = labeled[len(labeled) - round(fraction * len(labeled)) :]
    else:  # every class keeps a training image
        order = shuffled(labeled, ids, seed)
        parts = [labeled[:0]]
        for label in np.unique(labels[labeled]):
            members = order[labels[order] == label]
            count = min(round(fraction * len(members)), len(members) - 1)
            parts.append(members[:count])
        test = np.concatenate(parts)
    if not len(test) and len(np.unique(labels[labeled])) > 1:
        raise UserError(
            f"test_fraction: {fraction} of {len(labeled):,} images leaves the test set empty. "
            "Raise it, or set it to 0 to train on every label."
        )
    return test
