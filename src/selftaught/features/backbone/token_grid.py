"""An image's tokens, and the way back from a token to the picture."""

from dataclasses import dataclass
from itertools import product
from math import ceil, prod

import numpy as np

from selftaught.core.arrays import Array, Floats

GridShape = tuple[int, int]  # rows and columns
Tile = tuple[slice, slice]
LARGEST_TILE, MARGIN = 1100, 4  # tokens, and those that it shares with each neighbour


@dataclass(frozen=True)
class TokenGrid:
    """In int8, each token scaled to fill the range. `restored` undoes that."""

    values: Array  # (1 + rows × columns, taps, width): the class token, then the patches' by row
    shape: GridShape

    @property
    def gist(self) -> Array:
        """The class token after the last block, which describes the whole image."""
        return np.asarray(self.values[0, -1])

    @property
    def patches(self) -> Array:
        return self.values[1:]

    def box(self, place: int, size: tuple[int, ...], around: int = 0) -> tuple[slice, slice]:
        """The pixels of a patch, and of `around` more on each side, in a picture of this height
        and width. At an edge the box moves inward."""

        def span(middle: int, count: int, pixels: int) -> slice:
            length = min(count, 1 + 2 * around)
            start = min(max(0, middle - around), count - length)
            return slice(start * pixels // count, (start + length) * pixels // count)

        rows, columns = map(span, divmod(place, self.shape[1]), self.shape, size)
        return rows, columns


def tiles(shape: GridShape) -> list[Tile]:
    """Equal parts of a grid. Attention's time and memory grow with the square of its tokens."""
    counts = [1, 1]
    while prod(ceil(n / count) for n, count in zip(shape, counts, strict=True)) > LARGEST_TILE:
        counts[shape[1] / counts[1] > shape[0] / counts[0]] += 1
    down, across = (
        [slice(n * part // count, n * (part + 1) // count) for part in range(count)]
        for n, count in zip(shape, counts, strict=True)
    )
    return list(product(down, across))


def widened(tile: Tile, shape: GridShape, margin: int) -> tuple[Tile, Tile]:
    """The tile with so many more places around it, and where it lies in that. Without them a
    patch at a seam lacks half of its surroundings, and a faint spot there fades."""
    down, across = (
        slice(max(0, part.start - margin), min(n, part.stop + margin))
        for part, n in zip(tile, shape, strict=True)
    )
    inner = [
        slice(t.start - w.start, t.stop - w.start)
        for t, w in zip(tile, (down, across), strict=True)
    ]
    return (down, across), (inner[0], inner[1])


def rounded(exact: Floats) -> Array:
    peaks = np.abs(exact).max(axis=-1, keepdims=True) + 1e-12
    return np.asarray((exact * (127 / peaks)).round(), np.int8)


def restored(tokens: Array) -> Floats:
    """After a layer norm a token's mean square is 1, so its scale need not be stored."""
    values = tokens.astype(np.float32)
    values *= np.sqrt(values.shape[-1] / (np.vecdot(values, values) + 1e-6))[..., None]
    return values
