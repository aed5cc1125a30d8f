"""Images that keep their own shape, in rows of one length so that they can be stored as an array.

A packed image has shape (length, channels): its grid's rows and columns, then its pixels.
"""

from math import sqrt

import numpy as np
from PIL import Image

from selftaught.core.arrays import Array, Bytes

PATCH_SIDE = 14  # the side in pixels of a patch, which becomes one token
HEADER_LENGTH = 8  # two 32-bit numbers


def packed_shape(patches: int, channels: int) -> tuple[int, int]:
    """Return the shape of a packed image of at most so many patches."""
    return HEADER_LENGTH + patches * PATCH_SIDE**2, channels


def grid_for(size: tuple[int, ...], patches: int) -> tuple[int, int]:
    """Return the rows and columns of at most `patches` patches, in the shape of `size` (h, w)."""
    short = max(1, round(sqrt(patches * min(size[:2]) / max(size[:2]))))
    return (short, patches // short) if size[0] <= size[1] else (patches // short, short)


def pack(image: Bytes, patches: int, size: tuple[int, ...]) -> Bytes:
    """Resize an image (height, width, channels) to its grid, and return it as (length, channels).

    `size` is its real height and width, which a quickly decoded image falls short of.
    """
    rows, columns = grid_for(size, patches)
    packed = np.zeros(packed_shape(patches, image.shape[2]), np.uint8)
    packed[:HEADER_LENGTH, 0] = np.array([rows, columns], "<u4").view(np.uint8)
    pixels = resized(image, rows * PATCH_SIDE, columns * PATCH_SIDE).reshape(-1, image.shape[2])
    packed[HEADER_LENGTH : HEADER_LENGTH + len(pixels)] = pixels
    return packed


def unpack(image: Bytes) -> Bytes:
    """Return a packed image as (height, width, channels). Any other passes as it is."""
    if image.ndim == 3:
        return image
    height, width = PATCH_SIDE * image[:HEADER_LENGTH, 0].copy().view("<u4").astype(int)
    return image[HEADER_LENGTH : HEADER_LENGTH + height * width].reshape(height, width, -1)


def repacked(image: Bytes, pixels: Bytes) -> Bytes:
    """Return a copy of an image, packed or not, with other `pixels` (height, width, channels)."""
    copy = image.copy()
    unpack(copy)[:] = pixels
    return copy


def as_squares(images: Array, side: int = 144) -> Array:
    """Return packed images as (n, side, side, channels), for display. Others pass as they are."""
    if images.ndim == 4:
        return images
    squares = [resized(unpack(image), side, side) for image in images]
    return np.array(squares, np.uint8).reshape(len(images), side, side, images.shape[2])


def resized(image: Bytes, height: int, width: int) -> Bytes:
    """Return an image resized to (height, width, channels), by bicubic interpolation."""
    if image.shape[:2] == (height, width):
        return image
    picture = Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)
    result = picture.resize((width, height), Image.Resampling.BICUBIC)
    return np.asarray(result).reshape(height, width, -1)
