"""Finding other shots of the same thing, by what is where in each image.

An image's *sketch* is a coarse grid. Its look-alikes are those whose sketches are far nearer to it
than the pile's usually are. docs/accuracy.md says what that finds, and what it misses.

Which images show the same thing. Every fold, limit and interval counts things, not images.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, unit_length
from selftaught.core.blocks import LOCAL, Rows, gather
from selftaught.dataset.sets import Pool
from selftaught.features.backbone.network import BLOCK
from selftaught.features.sources import FeatureSource

RATIO, RANK = 0.65, 30  # a look-alike is within this share of the distance to the 30th nearest
REFERENCES = 5000
ROWS = 1024  # compared at a time

MOST_COMPARED = 3000
APART, NEAR_COPIES = 0.6, 0.035  # a share of the next gap, and a gap
MOST_SHOTS = 7, 30  # in a small pile and in a large one


def sketches_of(source: FeatureSource, images: Rows) -> Array:
    blocks = images.blocks(64 if source.is_portable else BLOCK)
    sketches = LOCAL.map(lambda block: source.sketch(block.read()).astype(np.float16), blocks)
    return gather(sketches, len(images))


@dataclass(frozen=True)
class NearDuplicates:
    source: FeatureSource
    images: Rows
    pile: Integers  # the rows that show what is usual: never test images
    rows: Integers  # in order, those whose sketches are `stored`
    stored: Array

    def __call__(self, asked: Integers, among: Integers) -> list[Integers]:
        """For each of the `asked` rows, places `among` the others, the nearest first."""
        rank = min(RANK, len(self.pile) // 2)
        if not (rank and len(asked) and len(among)):
            return [np.empty(0, int)] * len(asked)
        own = self._centred(self._sketches(asked))
        mirrored = [_flat(own[:, ::down, ::across]) for down in (1, -1) for across in (1, -1)]

        def distances(others: Floats) -> Floats:
            best = mirrored[0] @ others.T
            for view in mirrored[1:]:
                np.maximum(best, view @ others.T, out=best)
            return np.asarray(1 - best)

        usual = np.hstack(
            list(LOCAL.map(lambda b: distances(b.read()), self._references.blocks(ROWS)))
        )
        limits = RATIO * np.partition(usual, rank - 1, axis=1)[:, rank - 1 : rank]
        limits = limits.clip(max=self.source.widest_gap)

        def near(start: int) -> tuple[Integers, Integers, Floats]:
            found = distances(_flat(self._centred(self._sketches(among[start : start + ROWS]))))
            owners, places = np.nonzero(found < limits)
            return owners, start + places, found[owners, places]

        parts = zip(*LOCAL.map(near, range(0, len(among), ROWS)), strict=True)
        owners, places, gaps = map(np.concatenate, parts)
        ends = np.bincount(owners, minlength=len(asked)).cumsum()
        return np.split(places[np.lexsort((gaps, owners))], ends[:-1])

    def gaps(self, rows: Integers) -> Floats:
        """Between every two of them, whatever the rest of the pile is like."""
        own = self._sketches(rows)
        own -= own.mean(axis=(1, 2), keepdims=True)
        plain, best = _flat(own), np.full((len(rows), len(rows)), -1, np.float32)
        for down, across in (1, 1), (1, -1), (-1, 1), (-1, -1):
            np.maximum(best, _flat(own[:, ::down, ::across]) @ plain.T, out=best)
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
    def _sample(self) -> Floats:
        return self._sketches(Rows(self.pile).sample(REFERENCES, 0).read())

    @cached_property
    def _mean(self) -> Floats:
        return np.asarray(self._sample.mean(axis=0))

    @cached_property
    def _references(self) -> Rows:
        return Rows(_flat(self._centred(self._sample)))

    def _centred(self, sketches: Floats) -> Floats:
        """Less what all images have at each place, and what this one has at all places."""
        rest = sketches - self._mean
        return np.asarray(rest - rest.mean(axis=(1, 2), keepdims=True))


def _flat(sketches: Floats) -> Floats:
    return unit_length(sketches.reshape(len(sketches), -1))


def merged_groups(groups: Array, near_duplicates: Mapping[int, Integers]) -> Array:
    """Each image's group takes in those of its look-alikes that no other has taken. Joining the
    look-alikes' own as well would chain hundreds of images together."""
    names, members = np.unique(groups, return_inverse=True)
    leaders = np.full(len(names), -1)
    for place, found in near_duplicates.items():
        if leaders[own := members[place]] < 0:
            taken = np.append(own, members[found])
            leaders[taken[leaders[taken] < 0]] = own
    return np.asarray(np.where(leaders < 0, np.arange(len(names)), leaders)[members])


def inferred_groups(
    near_duplicates: NearDuplicates, rows: Integers, pool: Pool, seed: int, most: int | None = None
) -> Array:
    """The rows' groups. Those that the user has put in none join any that seem to be other shots
    of the same thing, `most` at a time. By default that is far fewer than a class would have."""
    things = np.array(pool.groups_of(rows), np.uint64)
    asked = Rows(np.flatnonzero(~pool.is_grouped(rows))).sample(MOST_COMPARED, seed).read()
    if len(asked) > 2:
        most = most or int(np.clip(len(asked) // 10, *MOST_SHOTS))
        things[asked] = things[asked[tight_clusters(near_duplicates.gaps(rows[asked]), most)]]
    return np.unique(things, return_inverse=True)[1].astype(np.uint64)


def tight_clusters(gaps: Floats, most: int) -> Integers:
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
