"""A bank of the places that are usual. A place is as odd as it is far from its nearest there.

This follows PatchCore (Roth et al., 2022) and AnomalyDINO (Damm et al., 2025).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, unit_length
from selftaught.core.blocks import LOCAL, Rows
from selftaught.core.errors import UserError
from selftaught.core.hashing import digest
from selftaught.features.backbone.token_grid import rounded
from selftaught.features.patch_grid import PatchGrid, blurred, inside, tints_of
from selftaught.method.neighbours import take_highest

Describe = Callable[[Array], PatchGrid]  # of one image

# Saved models rely on these: changing one needs a new kind of part.
NEIGHBOURS = 5  # so that a few defects in the bank do not vouch for each other
BLENDED, STIFFNESS = 16, 0.1  # the neighbours in a blend, and the penalty on their weights
TINTED = 16  # a place's tint is held to the likest among so many neighbours
TOP_SHARE = 0.005  # of an image's places, whose mean oddness is the image's
TOP_COUNTS = 2, 10  # but at least and at most so many
BLOCK_PLACES = 256
SKETCH_WIDTH = 96  # the dimensions in which far places are picked


@dataclass(frozen=True)
class MemoryBank:
    vectors: Array  # in int8
    owners: Array  # the group of each one's image
    prints: Array  # in order, a hash of each image of those groups
    groups: Array  # of each such image
    blur: float  # how much of its surroundings a place takes in
    ignored: Array  # boxes, from 0 to 1
    is_blended: bool = False
    tints: Array = field(default_factory=lambda: np.empty((0, 0), np.float16))  # if it keeps any

    @classmethod
    def empty(cls, blur: float, ignored: Sequence[Sequence[float]] | None) -> Self:
        nothing = np.empty(0, np.uint64)
        return cls(
            np.empty((0, 0), np.int8),
            nothing,
            nothing,
            nothing,
            blur,
            np.reshape(ignored or [], (-1, 4)),
        )

    def filled(
        self,
        describe: Describe,
        images: Sequence[Rows],
        groups: Array,
        count: int,
        seed: int,
        *,
        with_tints: bool = False,
    ) -> Self:
        """With about `count` places, drawn evenly from the images: one in each of the `Rows`."""

        def draw(place: int) -> tuple[Array, Array]:
            (image,) = images[place].read()
            local = describe(image)
            heeded, rng = (
                np.flatnonzero(self.heeded(local.shape)),
                np.random.default_rng([seed, digest(image)]),
            )
            some = heeded[rng.permutation(len(heeded))[: -(-count // len(images))]]
            tints = tints_of(image, local.shape)[some] if with_tints else self.tints
            return rounded(self.seen(local)[some]), tints.astype(np.float16)

        drawn, tints = zip(*LOCAL.map(draw, range(len(images))), strict=True)
        owners = np.repeat(groups.astype(np.uint64), list(map(len, drawn)))
        return replace(self, vectors=np.concatenate(drawn), owners=owners, tints=np.vstack(tints))

    def knowing(self, images: Rows, groups: Array) -> Self:
        """From now on, these images never meet their own group in it."""
        places = np.flatnonzero(np.isin(groups, self.owners))
        prints = np.array(
            [digest(images[place : place + 1].read()[0]) for place in places], np.uint64
        )
        order = np.argsort(prints)
        return replace(self, prints=prints[order], groups=groups[places][order].astype(np.uint64))

    def forgetting(self) -> Self:
        """Every image is then new to it."""
        return replace(self, prints=self.prints[:0], groups=self.groups[:0])

    def blended(self) -> Self:
        """A place is then as odd as what the best blend of its neighbours leaves unexplained. An
        edge can lie at any angle and offset, but two that are near it add up to it."""
        return replace(self, is_blended=True)

    def part(self, places: Array) -> Self:
        tints = self.tints[places] if self.tints.size else self.tints
        return replace(self, vectors=self.vectors[places], owners=self.owners[places], tints=tints)

    def joined(self, other: Self) -> Self:
        names = "vectors", "owners", "tints"
        both = {n: np.concatenate([getattr(self, n), getattr(other, n)]) for n in names}
        return replace(self, vectors=both["vectors"], owners=both["owners"], tints=both["tints"])

    def calmest(self, share: float) -> Self:
        """Without its own oddest places, among which a pile's defects are."""
        oddness, _ = self._distances(self.unit, lambda rows: self.owners[rows, None] == self.owners)
        return self.part(oddness <= np.quantile(oddness, share))

    def greedy_coreset(self, count: int, seed: int) -> Self:
        """Places that are far from each other, so that rare ones stay and the background shrinks.
        They are picked in batches, each from the places that are farthest from all so far."""
        if len(self.vectors) <= count:
            return self
        rng = np.random.default_rng(seed)
        directions = rng.standard_normal((self.vectors.shape[1], SKETCH_WIDTH), np.float32)
        blocks = Rows(self.vectors).blocks(4096)
        points = np.concatenate(
            list(LOCAL.map(lambda b: unit_length(b.read() @ directions), blocks))
        )
        chosen, fresh = list[int](), rng.choice(len(points), 16, replace=False).tolist()
        likeness = np.full(len(points), -1, np.float32)
        while len(chosen := chosen + fresh) < count:
            nearest = LOCAL.map(partial(_likeness, points[fresh]), Rows(points).blocks(4096))
            np.maximum(likeness, np.concatenate(list(nearest)), out=likeness)
            fresh = _spread(points, likeness, min(max(32, len(chosen) // 3), count - len(chosen)))
        return self.part(np.array(chosen))

    def seen(self, local: PatchGrid) -> Floats:
        if not self.blur:
            return local.vectors
        grid = blurred(local.vectors.reshape(*local.shape, -1), self.blur)
        return unit_length(grid.reshape(len(local.vectors), -1))

    def heeded(self, shape: tuple[int, int]) -> Array:
        if (is_ignored := inside(shape, self.ignored)).all():
            raise UserError(
                "ignore_regions: leaves nothing of the picture. Make the regions smaller."
            )
        return ~is_ignored

    def oddness(self, local: PatchGrid, image: Array, without: Sequence[Array] = ()) -> Floats:
        """A map, from 0 to 2. The groups of the image, and of those `without`, are left out."""
        return self.maps(local, image, without)[0]

    def maps(
        self, local: PatchGrid, image: Array, without: Sequence[Array] = ()
    ) -> tuple[Floats, Floats]:
        """The oddness, and how far each place's tint is from that of any place that is like it."""
        prints = np.array([digest(each) for each in (image, *without)], np.uint64)
        is_hidden = np.isin(self.owners, self.groups[np.isin(self.prints, prints)])
        oddness, nearest = self._distances(self.seen(local), lambda rows: is_hidden)
        gaps = np.zeros_like(oddness)
        if self.tints.size:
            differences = self.tints[nearest] - tints_of(image, local.shape)[:, None]
            gaps = np.linalg.norm(differences, axis=2).min(axis=1)
        both = np.asarray(np.array([oddness, gaps]) * self.heeded(local.shape), np.float32)
        return both[0].reshape(local.shape), both[1].reshape(local.shape)

    @cached_property
    def unit(self) -> Floats:
        return unit_length(self.vectors.astype(np.float32))

    def _distances(
        self, vectors: Floats, hidden: Callable[[slice], Array]
    ) -> tuple[Floats, Integers]:
        """And the nearest places."""

        def search(start: int) -> tuple[Floats, Integers]:
            rows = slice(start, start + BLOCK_PLACES)
            cosines, is_hidden = vectors[rows] @ self.unit.T, hidden(rows)
            # A bank of a single group has nothing else to offer its own images.
            if is_hidden.any() and np.sum(~is_hidden, axis=-1).min() >= self.neighbours:
                np.copyto(cosines, -1, where=is_hidden)
            places, nearest = take_highest(cosines, self.asked)
            own = places[:, : self.neighbours], nearest[:, : self.neighbours]
            return 1 - (self._blend(*own) if self.is_blended else own[1].mean(axis=1)), places

        parts, found = zip(*LOCAL.map(search, range(0, len(vectors), BLOCK_PLACES)), strict=True)
        return np.concatenate(parts).clip(min=1e-6), np.concatenate(found)

    def _blend(self, places: Integers, cosines: Floats) -> Floats:
        """The share that a ridge regression on these places explains."""
        strips = (self.unit[strip] for strip in np.array_split(places, 1 + len(places) // 32))
        products = np.concatenate([own @ own.swapaxes(1, 2) for own in strips])
        products += STIFFNESS * np.eye(self.neighbours, dtype=np.float32)
        return np.asarray(np.vecdot(cosines, np.linalg.solve(products, cosines[..., None])[..., 0]))

    @property
    def neighbours(self) -> int:
        return max(1, min(BLENDED if self.is_blended else NEIGHBOURS, len(self.vectors) // 4))

    @property
    def asked(self) -> int:
        """The neighbours that either map needs."""
        return max(self.neighbours, min(TINTED, len(self.tints) // 4))

    def arrays(self, prefix: str) -> dict[str, Array]:
        return {prefix + f.name: np.asarray(getattr(self, f.name)) for f in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], prefix: str) -> Self:
        vectors, owners, prints, groups, blur, ignored, is_blended, tints = (
            arrays[prefix + f.name] for f in fields(cls)
        )
        return cls(vectors, owners, prints, groups, float(blur), ignored, bool(is_blended), tints)


def top_count(places: int) -> int:
    return min(places, int(np.clip(round(TOP_SHARE * places), *TOP_COUNTS)))


def image_score(oddness: Floats) -> float:
    return float(np.sort(oddness, axis=None)[-top_count(oddness.size) :].mean())


def _likeness(others: Floats, block: Rows) -> Floats:
    return np.asarray((block.read() @ others.T).max(axis=1))


def _spread(points: Floats, likeness: Floats, count: int) -> list[int]:
    shortlist: Integers = np.argsort(likeness, kind="stable")[: 4 * count]
    cosines, own, chosen = points[shortlist] @ points[shortlist].T, likeness[shortlist], []
    for _ in range(count):
        chosen.append(int(shortlist[best := own.argmin()]))
        np.maximum(own, cosines[best], out=own)
        own[best] = np.inf
    return chosen
