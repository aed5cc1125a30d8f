"""Decoding the sources into one array of bytes, with a catalog of what is in it.

Arrays come first, in their own order. Pictures follow in the order of their ids, so that renaming
or moving a file changes nothing. Last come tiles of large unlabeled images.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from math import prod
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from selftaught.core.arrays import Array, Bytes
from selftaught.core.blocks import rows_per_block
from selftaught.core.errors import UserError, itemised
from selftaught.core.hashing import digests
from selftaught.core.limits import MAX_MODEL_SIDE
from selftaught.core.progress import progress
from selftaught.dataset.catalog import Catalog
from selftaught.io.images.decoding import picture_decoder, stack_blocks
from selftaught.io.images.listing import listing_of
from selftaught.io.images.picture_cache import Decoded
from selftaught.io.images.pixel_values import NEARLY_BLACK, PixelRange, fitting_range, range_of_set
from selftaught.io.images.source import Source
from selftaught.io.images.stack import Entry, Picture, Stack
from selftaught.io.images.view import View, regular_aspect_ratios

TILE_BUDGET = 2**26  # bytes, shared out among the unlabeled images; each may have at least one
MAX_TILES = 512  # of one image

Decoder = Callable[..., Iterator[list[Decoded]]]


def chosen_range(pictures: Sequence[Decoded], stacks: Sequence[Stack]) -> PixelRange | None:
    """Choose the values of black and white for a whole set. Ordinary 8-bit images need none."""
    deep = [picture.levels for picture in pictures if picture.is_deep]
    deep += [stack.levels for stack in stacks if stack.is_deep]
    brightest = max((picture.levels[1] for picture in pictures), default=0)
    if not deep and not 0 < brightest <= NEARLY_BLACK:
        return None
    black, white = range_of_set(deep) if deep else fitting_range(0, brightest)
    print(f"Pixel range: {black:g} is black and {white:g} is white. pixel_range can change that.")
    return black, white


class PictureSpool:
    """Decoded pictures, waiting in a file: their order is known only when all have an id."""

    def __init__(self, file: IO[bytes], chunks: Iterable[list[Decoded]], count: int) -> None:
        self.file = file
        self.pictures: dict[str, Decoded] = {}  # by path, without their pixels
        self.offsets: dict[int, int] = {}  # by id
        file.seek(0)
        no_pixels = np.empty(0, np.uint8)
        with progress("images", count) as report:
            for chunk in chunks:
                for picture in chunk:
                    self.pictures[picture.path] = picture._replace(images=no_pixels)
                    if not picture.error and picture.id not in self.offsets:
                        self.offsets[picture.id] = file.tell()
                        file.write(picture.images.tobytes())
                report(len(self.pictures), "")

    def in_id_order(self, shape: tuple[int, ...]) -> Iterator[tuple[Bytes, Array]]:
        """Yield blocks of images (n, *shape), each with its ids (n,)."""
        ids = sorted(self.offsets)
        step = rows_per_block(shape)
        for start in range(0, len(ids), step):
            block = ids[start : start + step]
            images = b"".join(self._read(id, prod(shape)) for id in block)
            yield np.frombuffer(images, np.uint8).reshape(-1, *shape), np.array(block, np.uint64)

    def _read(self, id: int, size: int) -> bytes:
        self.file.seek(self.offsets[id])
        return self.file.read(size)


class Collector:
    """Decodes `sources`: the source and, if there is one, the unlabeled source.

    Run through `blocks` first. Then `view`, `ids`, `catalog` and `skipped` describe what was read.
    """

    def __init__(self, sources: Sequence[Source], view: View, cache: Path | None = None) -> None:
        """A `view` of no height takes that of the images."""
        self.sources = list(sources)
        self.keeps_size = not view.height
        self.cache = cache
        self.view = replace(view, height=view.height or 1, width=view.width or 1)
        self.skipped: list[str] = []
        self._columns: dict[str, list[Array]] = defaultdict(list)
        self._first_rows: dict[int | str, int] = {}  # of a picture's id, or a stack's name
        self._row_count = 0
        self._has_contrast = False

    def blocks(self) -> Generator[Bytes, None, None]:
        """Yield the rows to store, in blocks of shape (n, *view.shape)."""
        if self.cache:
            self.cache.mkdir(parents=True, exist_ok=True)
        paths = [entry.path for entry in self._entries() if isinstance(entry, Picture)]
        with (
            picture_decoder(len(paths), self.cache) as decode,
            TemporaryFile(dir=self.cache) as file,
        ):
            spool = self._decode_pictures(decode, paths, file)
            self._pictures = spool.pictures
            self._drop_unreadable()
            sizes = self._source_sizes()

            for stack in (entry for entry in self._entries() if isinstance(entry, Stack)):
                self._first_rows[stack.array.name] = self._row_count
                for images, ids in stack_blocks(stack, self.view):
                    yield self._recorded(self.view(images), ids())
            self._first_rows |= {
                id: self._row_count + i for i, id in enumerate(sorted(spool.offsets))
            }
            for images, block_ids in spool.in_id_order(self.view.shape):
                yield self._recorded(images, block_ids)
            if not self._has_contrast:
                raise UserError(
                    "source: every image is blank: all of its pixels are alike. "
                    "Check the files, and pixel_range if it is set."
                )
            # Patches should be at the scale of the source's images: shrunk only if those were.
            if list(sizes) == [self.view.shape[:2]] and not self.view.detail:
                yield from self._tiles(decode)
        commonest, _ = sizes.most_common(1)[0]
        ratios = regular_aspect_ratios(sizes)
        self.view = replace(self.view, source_size=commonest, aspect_ratios=ratios)

    @property
    def ids(self) -> Array:
        """The id of each row's image, as uint64: (rows,)."""
        return np.concatenate(self._columns["ids"])

    def catalog(self) -> Catalog:
        """Return the catalog of what `blocks` has read."""
        return Catalog(
            **vars(listing_of(self.sources)),
            rows=np.concatenate(list(map(self._rows, self._entries()))),
            sizes=np.array(list(map(self._size, self._entries())), np.int32),
            prints=np.concatenate(self._columns["prints"]),
            tile_owners=np.concatenate([np.empty(0, int), *self._columns["tile_owners"]]),
        )

    def _entries(self, first_source: int = 0) -> Iterator[Entry]:
        return chain(*(source.entries for source in self.sources[first_source:]))

    def _rows(self, entry: Entry) -> Sequence[int] | Array:
        if isinstance(entry, Picture):
            return [self._first_rows[self._pictures[entry.path].id]]
        return self._first_rows[entry.array.name] + np.arange(len(entry))

    def _size(self, entry: Entry) -> tuple[int, ...]:
        return self._pictures[entry.path].size if isinstance(entry, Picture) else entry.size

    def _decode_pictures(self, decode: Decoder, paths: list[str], file: IO[bytes]) -> PictureSpool:
        if self.keeps_size:
            height, width = self._first_size(decode)
            self.view = replace(self.view, height=height, width=width)
        spool = PictureSpool(file, decode(paths, self.view), len(paths))
        if not self.view.pixel_range:
            entries = [entry for entry in self._entries() if not entry.is_test]
            pictures = [spool.pictures[e.path] for e in entries if isinstance(e, Picture)]
            if chosen := chosen_range(pictures, [e for e in entries if isinstance(e, Stack)]):
                self.view = replace(self.view, pixel_range=chosen)
                spool = PictureSpool(file, decode(paths, self.view), len(paths))
        return spool

    def _first_size(self, decode: Decoder) -> tuple[int, ...]:
        sizes = (
            next(decode([e.path], self.view))[0].size if isinstance(e, Picture) else e.size
            for e in self.sources[0].entries
        )
        height, width = next(filter(None, sizes), (1, 1))
        if height * width > MAX_MODEL_SIDE**2:
            raise UserError(
                f"image_size: is null, but the images are {width}×{height}, past the limit of "
                f"{MAX_MODEL_SIDE}×{MAX_MODEL_SIDE}. Set it, to 48 for example."
            )
        return height, width

    def _drop_unreadable(self) -> None:
        """Skip the unlabeled pictures that cannot be read. A labeled one is an error."""

        def error(entry: Entry) -> str:
            return self._pictures[entry.path].error if isinstance(entry, Picture) else ""

        for picture in self._pictures.values():
            if picture.is_fatal:
                raise UserError(picture.error)
        self.skipped = [error(entry) for entry in self._entries() if error(entry)]
        is_fatal = any(error(e) and e.label for e in self._entries() if isinstance(e, Picture))
        self.sources = [
            replace(source, entries=[entry for entry in source.entries if not error(entry)])
            for source in self.sources
        ]
        if is_fatal or not all(source.entries for source in self.sources):
            heading = f"{len(self.skipped):,} of the pictures cannot be read:"
            raise UserError(itemised(heading, self.skipped, limit=100))

    def _source_sizes(self) -> Counter[tuple[int, ...]]:
        """Count the source's images of each height and width."""
        sizes: Counter[tuple[int, ...]] = Counter()
        for entry in self.sources[0].entries:
            height, width = size = self._size(entry)
            name = entry.path if isinstance(entry, Picture) else entry.array.name
            sizes[size] += 1 if isinstance(entry, Picture) else len(entry)
            if self.keeps_size and size != self.view.shape[:2]:
                raise UserError(
                    f"image_size: is null, but {name} is {width}×{height} and the first image "
                    f"is {self.view.width}×{self.view.height}. Set it, to 32 for example."
                )
        return sizes

    def _recorded(self, images: Bytes, ids: Array) -> Bytes:
        """Note a block's ids and hashes for the catalog, and return the block."""
        self._columns["ids"].append(ids)
        self._columns["prints"].append(digests(images))
        self._row_count += len(images)
        self._has_contrast = self._has_contrast or bool(np.ptp(images, axis=(1, 2)).any())
        return images

    def _tiles(self, decode: Decoder) -> Iterator[Bytes]:
        """Yield the tiles of each large unlabeled image, within `TILE_BUDGET`."""
        unlabeled_count = sum(map(len, self.sources[1:]))
        share = TILE_BUDGET // (np.prod(self.view.shape) * max(1, unlabeled_count))
        # A power of two, so that added images seldom change it and the cache stays good.
        limit = 2 ** int(np.log2(np.clip(share, 1, MAX_TILES)))
        large = [entry for entry in self._entries(1) if self._size(entry) != self.view.shape[:2]]
        paths = {self._rows(e)[0]: e.path for e in large if isinstance(e, Picture)}
        decoded = chain.from_iterable(
            decode([paths[row] for row in sorted(paths)], self.view, limit)
        )
        pieces = zip(sorted(paths), (picture.images for picture in decoded), strict=True)
        stacks = (self._stack_tiles(entry, limit) for entry in large if isinstance(entry, Stack))
        for row, tiles in chain(*stacks, pieces):
            self._columns["tile_owners"].append(np.full(len(tiles), row))
            yield tiles.reshape(-1, *self.view.shape)

    def _stack_tiles(self, stack: Stack, limit: int) -> Iterator[tuple[int, Bytes]]:
        images = chain.from_iterable(block for block, _ in stack.blocks(self.view.pixel_range))
        return zip(self._rows(stack), (self.view.tiles(x, limit) for x in images), strict=True)
