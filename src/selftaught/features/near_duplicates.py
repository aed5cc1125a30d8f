"""Near-duplicate detection: finding other shots of the same object, and joining them in groups.

An image's *sketch* is a coarse grid of what is where. Its near duplicates are those whose sketches
are far nearer to it than the pile's usually are. docs/accuracy.md says what that finds, and what it
misses. Every fold, threshold and interval counts groups, not images.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, unit_length
from selftaught.core.blocks import LOCAL, Rows, gather
from selftaught.core.cache import Cache
from selftaught.core.code_version import code_digest
from selftaught.core.hashing import arrays_sha256
from selftaught.dataset.sets import Pool
from selftaught.features.backbone.network import BLOCK
from selftaught.features.sources import FeatureSource

RATIO, RANK = 0.65, 30  # a near duplicate is within this share of the distance to the 30th nearest
REFERENCES = 5000  # images of the pile that show the usual distances
ROWS = 1024  # compared at a time

# For inferring groups
MOST_COMPARED = 3000
APART = 0.6  # a cluster's distances are below this share of the next distance
NEAR_COPIES = 0.035  # the cosine distance within which a cluster may have any size
MOST_SHOTS = 7, 30  # in a small pile and in a large one


def sketches_of(source: FeatureSource, images: Rows) -> Array:
    """Return the images' sketches (images, rows, columns, depth), in float16."""
    blocks = images.blocks(64 if source.is_portable else BLOCK)
    sketches = LOCAL.map(lambda block: source.sketch(block.read()).astype(np.float16), blocks)
    return gather(sketches, len(images))


@dataclass(frozen=True)
class NearDuplicates:
    """Finds the near duplicates of stored images, also where they are mirrored."""

    source: FeatureSource
    images: Rows
    pile: Integers  # the rows that show what is usual: never test images
    rows: Integers  # in order, those whose sketches are `stored`
    stored: Array
    cache_folder: Path | None = None

    def __call__(self, queries: Integers, among: Integers) -> list[Integers]:
        """Return, for each of the `queries` rows, the indices into `among` of its near duplicates,
        the nearest first."""
        if not (len(self.pile) > 1 and len(queries) and len(among)):
            return [np.empty(0, int)] * len(queries)
        if self.cache_folder and np.isin(np.append(queries, among), self.rows).all():
            # No setting of the autoencoder or the classifier changes the answer.
            cache = Cache(self.cache_folder, "near-duplicates", code_digest() + np.__version__, "")
            key = self._stored_sha256 + arrays_sha256(queries, among)
            saved = cache.remembered(key, lambda: self._pairs(queries, among).tobytes())
            owners, indices = np.frombuffer(saved, np.int64).reshape(2, -1)
        else:
            owners, indices = self._pairs(queries, among)
        return np.split(indices, np.bincount(owners, minlength=len(queries)).cumsum()[:-1])

    def _pairs(self, queries: Integers, among: Integers) -> Integers:
        """Return the pairs (2, pairs) of near duplicates, as indices into `queries` and `among`.
        They are in the order of the queries, and then of their distance."""
        rank = min(RANK, len(self.pile) // 2)
        own = self._centred(self._sketches(queries))
        mirrored = _mirrored(own)

        def distances(others: Floats) -> Floats:
            best = mirrored[0] @ others.T
            for view in mirrored[1:]:
                np.maximum(best, view @ others.T, out=best)
            return np.asarray(1 - best)

        blocks = self._references.blocks(ROWS)
        usual = np.hstack(list(LOCAL.map(lambda block: distances(block.read()), blocks)))
        limits = RATIO * np.partition(usual, rank - 1, axis=1)[:, rank - 1 : rank]
        limits = limits.clip(max=self.source.widest_gap)

        def near(start: int) -> tuple[Integers, Integers, Floats]:
            sketches = self._centred(self._sketches(among[start : start + ROWS]))
            found = distances(_flat(sketches))
            owners, indices = np.nonzero(found < limits)
            return owners, start + indices, found[owners, indices]

        parts = zip(*LOCAL.map(near, range(0, len(among), ROWS)), strict=True)
        owners, indices, separations = map(np.concatenate, parts)
        return np.array([owners, indices], np.int64)[:, np.lexsort((separations, owners))]

    def pairwise_distances(self, rows: Integers) -> Floats:
        """Return the cosine distances (rows, rows) between some images' sketches, whatever the rest
        of the pile is like."""
        own = self._sketches(rows)
        own -= own.mean(axis=(1, 2), keepdims=True)
        plain = _flat(own)
        best = np.full((len(rows), len(rows)), -1, np.float32)
        for view in _mirrored(own):
            np.maximum(best, view @ plain.T, out=best)
        return np.asarray(1 - best).clip(min=0)

    def _sketches(self, rows: Integers) -> Floats:
        is_stored = np.isin(rows, self.rows)
        if not is_stored.any():
            return sketches_of(self.source, self.images[rows]).astype(np.float32)
        found = self.stored[self.rows.searchsorted(rows).clip(max=len(self.rows) - 1)]
        if not is_stored.all():
            found[~is_stored] = sketches_of(self.source, self.images[rows[~is_stored]])
        return np.asarray(found, np.float32)

    @cached_property
    def _stored_sha256(self) -> bytes:
        return arrays_sha256(self.stored, self.rows, self.pile, np.array(self.source.widest_gap))

    @cached_property
    def _sample(self) -> Floats:
        return self._sketches(Rows(self.pile).sample(REFERENCES, 0).read())

    @cached_property
    def _mean(self) -> Floats:
        return np.asarray(self._sample.mean(axis=0))

    @cached_property
    def _references(self) -> Rows:
        return Rows(_flat(self._centred(self._sample)))

    def _centred(self, sketches: Floats) -> Floats:
        """Subtract what all images have in each cell, and what each image has in all its cells."""
        rest = sketches - self._mean
        return np.asarray(rest - rest.mean(axis=(1, 2), keepdims=True))


def _flat(sketches: Floats) -> Floats:
    return unit_length(sketches.reshape(len(sketches), -1))


def _mirrored(sketches: Floats) -> list[Floats]:
    """Return the flat sketches as they are, and mirrored in each of the three ways."""
    return [_flat(sketches[:, ::down, ::across]) for down in (1, -1) for across in (1, -1)]


def merged_groups(groups: Array, near_duplicates: Mapping[int, Integers]) -> Array:
    """Return new groups (images,), in which each image's group takes in those of its near
    duplicates that no other has taken.

    Joining their near duplicates as well would chain hundreds of images together.
    """
    names, members = np.unique(groups, return_inverse=True)
    leaders = np.full(len(names), -1)
    for index, found in near_duplicates.items():
        own = members[index]
        if leaders[own] < 0:
            taken = np.append(own, members[found])
            leaders[taken[leaders[taken] < 0]] = own
    return np.asarray(np.where(leaders < 0, np.arange(len(names)), leaders)[members])


def inferred_groups(
    near_duplicates: NearDuplicates, rows: Integers, pool: Pool, seed: int, most: int | None = None
) -> Array:
    """Return a group number for each row.

    Images that the user has put in no group join any that seem to be other shots of the same
    object, `most` at a time. By default that is far fewer than a class would have.
    """
    groups = np.array(pool.groups_of(rows), np.uint64)
    queries = Rows(np.flatnonzero(~pool.is_grouped(rows))).sample(MOST_COMPARED, seed).read()
    if len(queries) > 2:
        most = most or int(np.clip(len(queries) // 10, *MOST_SHOTS))
        firsts = tight_clusters(near_duplicates.pairwise_distances(rows[queries]), most)
        groups[queries] = groups[queries[firsts]]
    return np.unique(groups, return_inverse=True)[1].astype(np.uint64)


def tight_clusters(distances: Floats, most: int) -> Integers:
    """Return, for each image, the index of the first in its cluster: those that are far nearer to
    each other than to any other, by `distances` (images, images).

    Objects that are merely alike, such as screws at nearly one angle, have others almost as near.
    Only a cluster of near copies may have more than `most` images.
    """
    ordered = np.sort(distances, axis=1)
    within, beyond = ordered[:, :-1], ordered[:, 1:]
    may_be_cluster = (np.arange(len(distances) - 1) < most) | (within < NEAR_COPIES)
    is_edge = (within < APART * beyond) & may_be_cluster
    is_near = distances <= np.max(within, axis=1, where=is_edge, initial=0, keepdims=True)
    is_mutual = (is_near & is_near.T) | np.eye(len(distances), dtype=bool)
    first = is_mutual.argmax(axis=1)
    return np.asarray(first[first])
