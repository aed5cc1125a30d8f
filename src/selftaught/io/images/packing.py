"""Images that keep their own shape, in rows of one length so that they can be stored as an array.

A packed image has shape (length, channels): its grid's rows and columns, then its pixels.
"""

from math import sqrt

import numpy as np
from PIL import Image

from selftaught.core.arrays import Array, Bytes

CELL = 14  # the side in pixels of a token's cell
HEAD = 8  # two 32-bit numbers


def packed_shape(cells: int, channels: int) -> tuple[int, int]:
    return HEAD + cells * CELL**2, channels


def grid_for(size: tuple[int, ...], cells: int) -> tuple[int, int]:
    """Rows and columns in the shape of this height and width, with at most so many cells."""
    short = max(1, round(sqrt(cells * min(size[:2]) / max(size[:2]))))
    return (short, cells // short) if size[0] <= size[1] else (cells // short, short)


def pack(image: Bytes, cells: int, size: tuple[int, ...]) -> Bytes:
    """`size` is its real height and width, which a quickly decoded image falls short of."""
    rows, columns = grid_for(size, cells)
    packed = np.zeros(packed_shape(cells, image.shape[2]), np.uint8)
    packed[:HEAD, 0] = np.array([rows, columns], "<u4").view(np.uint8)
    pixels = resized(image, rows * CELL, columns * CELL).reshape(-1, image.shape[2])
    packed[HEAD : HEAD + len(pixels)] = pixels
    return packed


def unpack(image: Bytes) -> Bytes:
    """(height, width, channels). An image that is not packed passes as it is."""
    if image.ndim == 3:
        return image
    height, width = CELL * image[:HEAD, 0].copy().view("<u4").astype(int)
    return image[HEAD : HEAD + height * width].reshape(height, width, -1)


def repacked(image: Bytes, pixels: Bytes) -> Bytes:
    """Like `image`, with other pixels of the same shape."""
    copy = image.copy()
    unpack(copy)[:] = pixels
    return copy


def as_squares(images: Array, side: int = 144) -> Array:
    """For showing them side by side. Images that are not packed pass as they are."""
    if images.ndim == 4:
        return images
    squares = [resized(unpack(image), side, side) for image in images]
    return np.array(squares, np.uint8).reshape(len(images), side, side, images.shape[2])


def resized(image: Bytes, height: int, width: int) -> Bytes:
    if image.shape[:2] == (height, width):
        return image
    picture = Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)
    result = picture.resize((width, height), Image.Resampling.BICUBIC)
    return np.asarray(result).reshape(height, width, -1)
