"""The memory bank of normal patches. A patch's anomaly score is its distance to its nearest
neighbours there.

This follows PatchCore (Roth et al., 2022) and AnomalyDINO (Damm et al., 2025).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, unit_length
from selftaught.core.blocks import LOCAL, Rows
from selftaught.core.errors import UserError
from selftaught.core.hashing import digest
from selftaught.features.backbone.token_grid import rounded
from selftaught.features.patch_grid import PatchGrid, blurred, chromaticity, colours_of, inside
from selftaught.method.neighbours import take_highest
from selftaught.tasks.anomaly.coreset import greedy_coreset

Describe = Callable[[Array], PatchGrid]  # of one image

# Saved models rely on these: changing one needs a new kind of part.
NEIGHBOURS = 5  # so that a few defects in the bank do not vouch for each other
BLENDED, STIFFNESS = 16, 0.1  # the neighbours in a blend, and the penalty on their weights
TINTED = 16  # a patch's tint is held to the likest among so many neighbours
BORROWED = 0.99  # of its twin's score, so that a map peaks on a patch that was really read
TOP_SHARE = 0.005  # of an image's patches, whose mean anomaly score is the image's
TOP_COUNTS = 2, 10  # but at least and at most so many
BLOCK_PATCHES, STRIP_PATCHES = 128, 16  # whose cosines, and whose neighbours, fit in the cache
SEARCH_DEPTH = 128  # the principal axes in which neighbours are looked for


@dataclass(frozen=True)
class MemoryBank:
    """Patch vectors of normal images, and the group that each came from. Its fields are stored
    under their names."""

    vectors: Array  # (patches, depth), in int8
    owners: Array  # the group of each one's image
    prints: Array  # in order, a hash of each image of those groups
    groups: Array  # of each such image
    blur: float  # how much of its surroundings a patch takes in
    ignored: Array  # boxes, from 0 to 1
    is_blended: bool = False
    tints: Array = field(default_factory=lambda: np.empty((0, 0), np.float16))  # if it keeps any
    axes: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))  # see `indexed`

    @classmethod
    def empty(cls, blur: float, ignored: Sequence[Sequence[float]] | None) -> Self:
        """Return a bank with these settings, and no patches yet."""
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
        """Return a bank with about `count` patches, drawn evenly from the images, of which each
        `Rows` holds one."""

        def draw(index: int) -> tuple[Array, Array]:
            (image,) = images[index].read()
            local = describe(image)
            kept, _ = local.distinct()
            heeded = kept[self.heeded(local.shape)[kept]]
            rng = np.random.default_rng([seed, digest(image)])
            some = heeded[rng.permutation(len(heeded))[: -(-count // len(images))]]
            tints = chromaticity(colours_of(image, local.shape)[some]) if with_tints else self.tints
            return rounded(self.seen(local, some)), tints.astype(np.float16)

        drawn, tints = zip(*LOCAL.map(draw, range(len(images))), strict=True)
        owners = np.repeat(groups.astype(np.uint64), list(map(len, drawn)))
        return replace(self, vectors=np.concatenate(drawn), owners=owners, tints=np.vstack(tints))

    def knowing(self, images: Rows, groups: Array) -> Self:
        """Return a bank that recognises these images, and scores them leave-one-group-out."""
        indices = np.flatnonzero(np.isin(groups, self.owners))
        prints = np.array(
            [digest(images[index : index + 1].read()[0]) for index in indices], np.uint64
        )
        order = np.argsort(prints)
        return replace(self, prints=prints[order], groups=groups[indices][order].astype(np.uint64))

    def forgetting(self) -> Self:
        """Return a bank to which every image is new."""
        return replace(self, prints=self.prints[:0], groups=self.groups[:0])

    def blended(self) -> Self:
        """Return a bank that scores a patch by what the best blend of its neighbours leaves
        unexplained. An edge can lie at any angle and offset, but two that are near it add up to it.
        """
        return replace(self, is_blended=True)

    def indexed(self) -> Self:
        """Return a bank that looks for a patch's neighbours along its principal `axes` (depth,
        SEARCH_DEPTH), which is several times quicker. Those found are still compared in full."""
        if min(self.vectors.shape) <= 2 * SEARCH_DEPTH:
            return self
        _, axes = np.linalg.eigh(self.unit.T @ self.unit)
        return replace(self, axes=axes[:, -SEARCH_DEPTH:].copy())

    def subset(self, indices: Array) -> Self:
        tints = self.tints[indices] if self.tints.size else self.tints
        return replace(
            self, vectors=self.vectors[indices], owners=self.owners[indices], tints=tints
        )

    def joined(self, other: Self) -> Self:
        names = "vectors", "owners", "tints"
        both = {n: np.concatenate([getattr(self, n), getattr(other, n)]) for n in names}
        return replace(self, vectors=both["vectors"], owners=both["owners"], tints=both["tints"])

    def trimmed(self, share: float) -> Self:
        """Keep this share of the patches. The most anomalous, among them any defects, go."""
        scores, _ = self._distances(self.unit, lambda rows: self.owners[rows, None] == self.owners)
        return self.subset(scores <= np.quantile(scores, share))

    def coreset(self, count: int, seed: int) -> Self:
        """Keep at most `count` patches, which are far from each other."""
        if len(self.vectors) <= count:
            return self
        return self.subset(greedy_coreset(self.vectors, count, seed))

    def seen(self, local: PatchGrid, patches: Integers) -> Floats:
        """Return the vectors of some patches as the bank holds them, with its blur."""
        if not self.blur:
            return np.asarray(local.vectors[patches])
        grid = blurred(local.vectors.reshape(*local.shape, -1), self.blur)
        return unit_length(grid.reshape(len(local.vectors), -1)[patches])

    def heeded(self, shape: tuple[int, int]) -> Array:
        """Return which patches lie outside the ignored regions."""
        is_ignored = inside(shape, self.ignored)
        if is_ignored.all():
            raise UserError(
                "ignore_regions: leaves nothing of the picture. Make the regions smaller."
            )
        return ~is_ignored

    def heeded_with_twin(self, local: PatchGrid) -> Array:
        """Return which patches are heeded, and do not have an ignored patch's vector either."""
        is_heeded, (kept, twins) = self.heeded(local.shape), local.distinct()
        return np.asarray(is_heeded & is_heeded[kept][twins])

    def anomaly_map(self, local: PatchGrid, image: Array, without: Sequence[Array] = ()) -> Floats:
        """Return the anomaly map (rows, columns), from 0 to 2. The groups of the image, and of the
        images `without`, are left out."""
        return self.maps(local, image, without, None)[0]

    def maps(
        self, local: PatchGrid, image: Array, without: Sequence[Array], colours: Floats | None
    ) -> tuple[Floats, Floats]:
        """Return the anomaly map, and a map of how far the tint of each patch's `colours` (patches,
        channels) is from that of any patch that is like it."""
        prints = np.array([digest(each) for each in (image, *without)], np.uint64)
        is_hidden = np.isin(self.owners, self.groups[np.isin(self.prints, prints)])
        kept, twins = local.distinct()
        scores, nearest = self._distances(self.seen(local, kept), lambda rows: is_hidden)
        gaps = np.zeros_like(scores)
        if self.tints.size and colours is not None:
            differences = self.tints[nearest] - chromaticity(colours[kept])[:, None]
            gaps = np.linalg.norm(differences, axis=2).min(axis=1)
        is_kept = kept[twins] == np.arange(len(twins))
        weights = self.heeded_with_twin(local) * np.where(is_kept, 1, BORROWED)
        both = np.asarray(np.array([scores, gaps])[:, twins] * weights, np.float32)
        return both[0].reshape(local.shape), both[1].reshape(local.shape)

    @cached_property
    def unit(self) -> Floats:
        return unit_length(self.vectors.astype(np.float32))

    @cached_property
    def centre(self) -> Floats:
        return np.asarray(self.unit.mean(axis=0))

    @cached_property
    def searched(self) -> Floats:
        """The bank's patches as they are searched: (patches, axes or depth)."""
        return self.projected(self.unit)

    def projected(self, vectors: Floats) -> Floats:
        return vectors @ self.axes if self.axes.size else vectors

    def _distances(
        self, vectors: Floats, hidden: Callable[[slice], Array]
    ) -> tuple[Floats, Integers]:
        """Return each vector's anomaly score (vectors,), and its nearest patches (vectors, k).
        `hidden` says which of the bank's patches some of the vectors must not meet."""

        def search(start: int) -> tuple[Floats, Integers]:
            rows = slice(start, start + BLOCK_PATCHES)
            cosines = self.projected(vectors[rows]) @ self.searched.T
            is_hidden = hidden(rows)
            # A bank of a single group has nothing else to offer its own images.
            if is_hidden.any() and np.sum(~is_hidden, axis=-1).min() >= self.neighbours:
                cosines[..., is_hidden] = -1
            indices, _ = take_highest(cosines, self.asked)
            return 1 - self._explained(vectors[rows], indices[:, : self.neighbours]), indices

        parts, found = zip(*LOCAL.map(search, range(0, len(vectors), BLOCK_PATCHES)), strict=True)
        return np.concatenate(parts).clip(min=1e-6), np.concatenate(found)

    def _explained(self, vectors: Floats, indices: Integers) -> Floats:
        """Return each vector's mean cosine with its neighbours (vectors, k) or, in a blended bank,
        the share of it that a ridge regression on them explains."""
        cosines = np.empty((*indices.shape, 1), np.float32)
        products = np.empty((*indices.shape, self.neighbours), np.float32)
        for start in range(0, len(indices), STRIP_PATCHES):
            strip = slice(start, start + STRIP_PATCHES)
            neighbours = self.unit[indices[strip]]
            cosines[strip] = neighbours @ vectors[strip, :, None]
            if self.is_blended:
                products[strip] = neighbours @ neighbours.swapaxes(1, 2)
        if not self.is_blended:
            return np.asarray(cosines.mean(axis=(1, 2)))
        products += STIFFNESS * np.eye(self.neighbours, dtype=np.float32)
        return np.asarray((cosines * np.linalg.solve(products, cosines)).sum(axis=(1, 2)))

    @property
    def neighbours(self) -> int:
        return max(1, min(BLENDED if self.is_blended else NEIGHBOURS, len(self.vectors) // 4))

    @property
    def asked(self) -> int:
        """The number of neighbours that either map needs."""
        return max(self.neighbours, min(TINTED, len(self.tints) // 4))

    def arrays(self, prefix: str) -> dict[str, Array]:
        return {prefix + f.name: np.asarray(getattr(self, f.name)) for f in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], prefix: str) -> Self:
        """Restore a bank. One that was stored without tints or axes has none."""
        own: dict[str, Any] = {
            f.name: arrays[prefix + f.name] for f in fields(cls) if prefix + f.name in arrays
        }
        own |= {"blur": own["blur"].item(), "is_blended": bool(own["is_blended"])}
        return cls(**own)


def top_count(patches: int) -> int:
    """Return over how many of an image's highest patch scores its own score is the mean."""
    return min(patches, int(np.clip(round(TOP_SHARE * patches), *TOP_COUNTS)))


def image_score(scores: Floats) -> float:
    """Return an image's anomaly score from its anomaly map."""
    return float(np.sort(scores, axis=None)[-top_count(scores.size) :].mean())
