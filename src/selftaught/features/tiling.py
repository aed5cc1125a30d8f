"""A picture of any size at a chosen scale, which the backbone sees one tile at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from math import ceil, floor, prod
from typing import TypeVar

import numpy as np
from PIL import Image

from selftaught.core.arrays import Array, Bytes, Floats
from selftaught.core.blocks import LOCAL
from selftaught.features.backbone.network import Backbone
from selftaught.features.backbone.token_grid import GridShape, Tile, tiles, unit_vectors, widened
from selftaught.features.encoder import Encoder
from selftaught.features.token_source import TokenSource

Job = TypeVar("Job")
Result = TypeVar("Result")
LARGE_PIXELS = 2_000_000
BICUBIC_REACH = 2  # pixels of the coarser picture, on each side


def grid_at(size: tuple[int, ...], patch: float) -> GridShape:
    """Return the rows and columns of patches, `patch` pixels across, that cover a picture."""
    return max(1, round(size[0] / patch)), max(1, round(size[1] / patch))


def map_pictures(
    function: Callable[[Job], Result],
    jobs: Iterable[Job],
    sizes: Callable[[Job], Iterable[tuple[int, ...]]],
) -> Iterator[Result]:
    """Yield each job's result, in order. `sizes` gives the height and width of a job's pictures.

    Small pictures get a core each. A large one comes alone, so that memory holds only one, and its
    tiles share the cores.
    """
    for is_large, run in groupby(jobs, lambda job: max(map(prod, sizes(job))) > LARGE_PIXELS):
        mapper = map if is_large else LOCAL.map
        yield from mapper(function, run)


def backbone_of(encoder: Encoder) -> Backbone:
    """Return the backbone of an encoder that has one."""
    assert isinstance(encoder.source, TokenSource)
    return encoder.source.backbone


@dataclass(frozen=True)
class TiledPicture:
    """A picture under a grid of patches. It is never resized as a whole, so its memory does not
    depend on the scale."""

    backbone: Backbone
    pixels: Bytes  # (height, width, channels), at any resolution
    shape: GridShape

    def window(self, tile: Tile) -> Image.Image:
        """Return the part of the picture under some patches, as large as the network takes it."""
        spans, starts, stops = [], [], []
        for part, count, length in zip(tile, self.shape, self.pixels.shape, strict=False):
            start, stop = part.start * length / count, part.stop * length / count
            reach = BICUBIC_REACH * max(1, length / count / self.backbone.patch) + 1
            first = max(0, floor(start - reach))
            spans.append(slice(first, ceil(stop + reach)))
            starts.append(start - first)
            stops.append(stop - first)
        crop = self.pixels[*spans]
        picture = Image.fromarray(crop[..., 0] if crop.shape[2] == 1 else crop)
        height, width = (self.backbone.patch * (part.stop - part.start) for part in tile)
        box = starts[1], starts[0], stops[1], stops[0]
        return picture.resize((width, height), Image.Resampling.BICUBIC, box).convert("RGB")

    def tokens(self, tile: Tile) -> Array:
        """Return a tile's int8 tokens (rows, columns, taps, width), seen with its margin."""
        wide, inner = widened(tile, self.shape, self.backbone.margin)
        return self.backbone.window_tokens(np.asarray(self.window(wide)))[inner]

    def all_tokens(self) -> Array:
        """Return the int8 tokens (rows, columns, taps, width) of every patch."""
        backbone, every = self.backbone, tiles(self.shape)
        whole = np.empty((*self.shape, len(backbone.taps), backbone.width), np.int8)
        for tile, tokens in zip(every, LOCAL.map(self.tokens, every), strict=True):
            whole[tile] = tokens
        return whole

    def bands(self, function: Callable[[Tile, Floats], Result]) -> Iterator[list[Result]]:
        """Yield a function's results for each row of tiles, from the top. It gets a tile, and its
        patch vectors (rows, columns, depth)."""

        def result(tile: Tile) -> tuple[int, Result]:
            return tile[0].start, function(tile, unit_vectors(self.tokens(tile)))

        for _, band in groupby(LOCAL.map(result, tiles(self.shape)), lambda pair: pair[0]):
            yield [each for _, each in band]
