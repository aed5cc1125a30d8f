"""The marked pictures at one scale, as the images that the regression learns from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from math import prod
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.blocks import LOCAL
from selftaught.core.errors import short_list
from selftaught.core.progress import with_progress
from selftaught.evaluation.detection import middles
from selftaught.features.backbone.token_grid import GridShape, Tile, tiles, unit_vectors
from selftaught.features.regions import Regions
from selftaught.features.scale import CROP, Scale, TrainingCrops, coarsened, training_crops
from selftaught.features.tiling import TiledPicture, backbone_of, grid_at
from selftaught.io.images.packing import PATCH_SIDE
from selftaught.tasks.counting.object_size import (
    MarkedPicture,
    magnifications_of,
    object_sizes,
    patch_for,
)
from selftaught.tasks.detection_tally import marks_by_image
from selftaught.tasks.training_data import TrainingData

MOST_TILES = 16  # of one picture
KEPT_PATCHES = 250_000  # whose tokens stay in memory. The others come from the cache each time
CROPPED_PICTURES, CROPS = 12, 24  # that teach the magnification, and the crops of each
CUTS, JITTER = 20, 1.4  # of each of those pictures, and the factor by which their scale may be off
EDGES = np.array([(0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1)])  # the middles of a cut's sides


class AnnotatedImage(NamedTuple):
    """A training picture with its marks, or one tile of a large one. Lengths are in patches."""

    vectors: Callable[[], Floats]  # (patches, depth)
    shape: GridShape
    marks: list[Floats]  # for each class
    is_heeded: Array  # (rows, columns): which patches teach
    group: int
    picture: int  # its index among the pictures
    is_whole: bool
    cuts: Sequence["AnnotatedImage"] = ()  # small parts of it, each seen as a picture of its own


@dataclass(frozen=True)
class ScaledPictures:
    """Some training pictures, at the scale that suits their marked objects."""

    data: TrainingData
    indices: Integers  # into the training set

    @cached_property
    def pictures(self) -> list[MarkedPicture]:
        train = self.data.train
        by_class = [marks_by_image(train, label) for label in range(len(train.classes))]
        return [
            MarkedPicture(
                self.data.store.images.original(train.rows[index]), [own[index] for own in by_class]
            )
            for index in self.indices.tolist()
        ]

    @cached_property
    def typical(self) -> MarkedPicture:
        """The picture of median size among those with marks."""
        marked = [each for each in self.pictures if any(map(len, each.marks))]
        return sorted(marked, key=lambda each: each.side)[len(marked) // 2]

    @cached_property
    def magnifications(self) -> list[float]:
        return magnifications_of(self.pictures, self.typical.side)

    @cached_property
    def patch(self) -> float:
        """The side of a patch, in a typical picture's pixels. The smallest class decides."""
        smallest = float(object_sizes(self.pictures, self.magnifications).min())
        detail = self.data.store.images.pixels.array.shape[1] // PATCH_SIDE**2
        return patch_for(smallest, self.typical.side, detail)

    def shape(self, number: int) -> GridShape:
        return grid_at(
            self.pictures[number].original.size, self.patch * self.magnifications[number]
        )

    def patches(self, number: int) -> int:
        """Return about how many of a picture's patches teach."""
        shape = self.shape(number)
        return prod(shape) * min(MOST_TILES, len(tiles(shape))) // len(tiles(shape))

    def tiled(self, number: int) -> TiledPicture:
        pixels = self.pictures[number].original.read()
        return TiledPicture(backbone_of(self.data.store.encoder), pixels, self.shape(number))

    def images(self, regions: Sequence[Regions]) -> list[AnnotatedImage]:
        """Return the images of the first pictures, as many as there are `regions`."""
        is_kept = np.cumsum([self.patches(n) for n in range(len(regions))]) <= KEPT_PATCHES
        each = (self._images_of(n, own, bool(is_kept[n])) for n, own in enumerate(regions))
        return [image for own in with_progress("marked", each, len(regions), 1) for image in own]

    def scale(self, count: int, regions: Regions) -> Scale:
        """Fit the scale to the first `count` pictures."""
        data, kept = self.data, self.data.feature_data.kept
        numbers = range(min(count, CROPPED_PICTURES))
        each = CROPS * max(1, 4 // len(numbers))

        def crops(number: int) -> TrainingCrops:
            id = int(data.store.images.ids[data.train.rows[self.indices[number]]])
            key = "crops", id, self.shape(number), each
            if key not in kept:
                kept[key] = training_crops(self.tiled(number), regions, each, id ^ data.params.seed)
            found: TrainingCrops = kept[key]
            return found

        fixed = data.params.magnification or 0.0
        return Scale.fit(list(map(crops, numbers)), self.patch, self.typical.original.size, fixed)

    def notes(self) -> list[str]:
        """Return what the user should hear of the scale."""
        names = self.data.train.names[self.indices]
        notes = []
        if rescaled := [n.decode() for n in names[np.array(self.magnifications) != 1]]:
            notes.append(
                f"{len(rescaled):,} pictures show the same field as the others with another number "
                f"of pixels, and are rescaled: {short_list(rescaled, 3)}"
            )
        largest = max(range(len(names)), key=lambda number: self.pictures[number].side)
        picture = self.tiled(largest)
        needed = min(self.pictures[largest].side ** 2, prod(picture.shape) * PATCH_SIDE**2 / 4)
        if prod(picture.pixels.shape[:2]) < needed / 2:
            notes.append(
                f"{names[largest].decode()}: is in an array or has gone, and its stored copy is "
                "too coarse for such small things. Give the pictures as files."
            )
        return notes

    def _images_of(self, number: int, regions: Regions, is_kept: bool) -> list[AnnotatedImage]:
        shape = self.shape(number)
        marks = [own * np.tile(shape[::-1], 2) for own in self.pictures[number].marks]
        parts = [(slice(0, shape[0]), slice(0, shape[1]))]
        is_whole = len(tiles(shape)) <= MOST_TILES
        if not is_whole:
            parts = _chosen_tiles(shape, np.vstack(marks), regions, self.data.params.seed)

        def tokens() -> list[Array]:
            picture = self.tiled(number)
            return [picture.all_tokens()] if is_whole else list(LOCAL.map(picture.tokens, parts))

        # A large picture is slow to read again for each of its tiles.
        if is_kept or not is_whole:
            tokens = cache(tokens)
            tokens()

        def vectors(part: int) -> Floats:
            grid = unit_vectors(tokens()[part])
            return grid.reshape(-1, grid.shape[2])

        group = int(self.data.groups[self.indices[number]])
        images = []
        for index, tile in enumerate(parts):
            own = marks if is_whole else [_marks_in(tile, boxes) for boxes in marks]
            mask = regions.mask(shape, tile)
            rows, columns = mask.shape
            read = partial(vectors, index)
            images.append(AnnotatedImage(read, (rows, columns), own, mask, group, number, is_whole))
        if is_whole and number < CROPPED_PICTURES:
            return [images[0]._replace(cuts=self._cuts(images[0], regions))]
        return images

    def _cuts(self, image: AnnotatedImage, regions: Regions) -> list[AnnotatedImage]:
        """Return parts of a picture whose edges run through marked objects.

        They teach that a cut object counts where its middle is. Otherwise each piece of it would
        count, and a small picture, which is mostly edge, would have too many. Each is a little
        off the scale, since the magnification is never read exactly.
        """
        points = middles(np.vstack(image.marks))[:, ::-1] / image.shape
        if not len(points) or min(image.shape) < JITTER * (CROP + 2):
            return []
        picture = self.tiled(image.picture)

        def cut(number: int) -> AnnotatedImage:
            rng = np.random.default_rng([self.data.params.seed, image.picture, number])
            shape = grid_at(image.shape, JITTER ** rng.uniform(-1, 1))
            corner = rng.choice(points) * shape - CROP * EDGES[number % 4] + rng.uniform(-1, 1, 2)
            top, left = corner.round().astype(int).clip(1, np.subtract(shape, CROP + 1)).tolist()
            tile = slice(top, top + CROP), slice(left, left + CROP)
            zoomed = replace(picture, shape=shape)
            window = zoomed.window(tile)
            if number >= CUTS // 2:  # a lower magnification also loses detail
                window = coarsened(window, zoomed, rng)
            tokens = picture.backbone.window_tokens(np.asarray(window))
            stretch = np.tile(np.divide(shape, image.shape)[::-1], 2)
            return image._replace(
                vectors=lambda: unit_vectors(tokens).reshape(CROP**2, -1),
                shape=(CROP, CROP),
                marks=[boxes * stretch - (left, top, 0, 0) for boxes in image.marks],
                is_heeded=regions.mask(shape, tile),
            )

        return list(LOCAL.map(cut, range(CUTS)))


def _marks_in(tile: Tile, boxes: Floats) -> Floats:
    """Return the boxes whose middle is in a tile, from that tile's corner."""
    down, across = tile
    points = middles(boxes)
    start, stop = (across.start, down.start), (across.stop, down.stop)
    return np.asarray(boxes[((points >= start) & (points < stop)).all(axis=1)] - (*start, 0, 0))


def _chosen_tiles(shape: GridShape, marks: Floats, regions: Regions, seed: int) -> list[Tile]:
    """Return the tiles of a large picture that teach: half with the most marks, and half any."""
    every = [tile for tile in tiles(shape) if regions.mask(shape, tile).any()] or tiles(shape)
    order = np.random.default_rng(seed).permutation(len(every)).tolist()
    fullest = sorted(order, key=lambda index: -len(_marks_in(every[index], marks)))
    chosen = list(dict.fromkeys([*fullest[: MOST_TILES // 2], *order]))[:MOST_TILES]
    return [every[index] for index in chosen]
