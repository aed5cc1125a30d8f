"""An image's tokens in int8, and the tiles in which a large grid of patches is computed."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from math import ceil, prod

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers

GridShape = tuple[int, int]  # rows and columns
Tile = tuple[slice, slice]
LARGEST_TILE, MARGIN = 1100, 4  # tokens, and those that it shares with each neighbour


@dataclass(frozen=True)
class TokenGrid:
    """An image's class token and patch tokens, in int8. Each is scaled to fill that range, which
    `restored` undoes."""

    values: Array  # (1 + kept patches, taps, width): the class token, then the patches' by row
    shape: GridShape
    twins: Integers  # (rows × columns,): the index of the kept patch whose token each one has

    def to_bytes(self) -> bytes:
        return self.twins.astype("<i4").tobytes() + self.values.tobytes()

    @classmethod
    def from_bytes(cls, stored: bytes, shape: GridShape, width: int) -> "TokenGrid":
        twins = np.frombuffer(stored, "<i4", prod(shape))
        values = np.frombuffer(stored, np.int8, offset=twins.nbytes)
        return cls(values.reshape(1 + len(np.unique(twins)), -1, width), shape, twins)

    @property
    def class_token(self) -> Array:
        """The class token after the last block, which describes the whole image."""
        return np.asarray(self.values[0, -1])

    @property
    def patches(self) -> Array:
        """The patch tokens (rows × columns, taps, width)."""
        return self.each_patch(np.asarray)

    def each_patch(self, function: Callable[[Array], Array]) -> Array:
        """Apply a function of rows of tokens, once for each set of twins, and return a row for
        every patch."""
        return np.asarray(function(self.values[1:])[np.unique(self.twins, return_inverse=True)[1]])

    def box(self, index: int, size: tuple[int, ...], around: int = 0) -> tuple[slice, slice]:
        """Return the pixels of the patch with this index, and of `around` more patches on each
        side, in a picture of this height and width. At an edge the box moves inward."""

        def span(middle: int, count: int, pixels: int) -> slice:
            length = min(count, 1 + 2 * around)
            start = min(max(0, middle - around), count - length)
            return slice(start * pixels // count, (start + length) * pixels // count)

        rows, columns = map(span, divmod(index, self.shape[1]), self.shape, size)
        return rows, columns


def tiles(shape: GridShape) -> list[Tile]:
    """Cut a grid into equal tiles, since attention's time and memory grow with the square of the
    number of tokens."""
    rows, columns = shape
    down = across = 1
    while ceil(rows / down) * ceil(columns / across) > LARGEST_TILE:
        if columns / across > rows / down:
            across += 1
        else:
            down += 1
    return list(product(_equal_slices(rows, down), _equal_slices(columns, across)))


def _equal_slices(length: int, count: int) -> list[slice]:
    return [slice(length * part // count, length * (part + 1) // count) for part in range(count)]


def widened(tile: Tile, shape: GridShape, margin: int) -> tuple[Tile, Tile]:
    """Return the tile with `margin` more patches around it, and where the tile lies in that.

    Without them a patch at a seam lacks half of its surroundings, and a faint spot there fades.
    """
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
    """Quantise vectors (..., width) to int8, each scaled to fill the range."""
    peaks = np.abs(exact).max(axis=-1, keepdims=True) + 1e-12
    return np.asarray((exact * (127 / peaks)).round(), np.int8)


def unit_vectors(tokens: Array) -> Floats:
    """Join each patch's int8 tokens (..., taps, width) into one vector of unit length."""
    vectors = restored(tokens).reshape(*tokens.shape[:-2], -1)
    vectors *= vectors.shape[-1] ** -0.5
    return vectors


def restored(tokens: Array) -> Floats:
    """Turn int8 tokens (..., width) back into float32. After a layer norm a token's mean square is
    1, so its scale need not be stored."""
    values = tokens.astype(np.float32)
    values *= np.sqrt(values.shape[-1] / (np.vecdot(values, values) + 1e-6))[..., None]
    return values
