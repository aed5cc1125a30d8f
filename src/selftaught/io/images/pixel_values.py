"""Pixel values: the range from black to white, the order of axes, and transparency.

`Pixels` is a decoded picture, which knows its id.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, isqrt, log2
from typing import Any

import numpy as np
from PIL import Image

from selftaught.core.arrays import Array, Bytes
from selftaught.core.errors import UserError
from selftaught.core.hashing import digest

PixelRange = tuple[float, float]  # the values of black and of white
UNIT, BYTES, SIXTEEN_BITS = (0.0, 1.0), (0.0, 255.0), (0.0, 65535.0)
NEARLY_BLACK = 16
MOST_FLOATS = 2**24  # that are scaled at once

LIGHT_INK = 200  # transparent drawings brighter than this would vanish on white


def standard_range(dtype: np.dtype[Any], low: float, high: float) -> PixelRange | None:
    """Return the range that values from `low` to `high` have by convention, if there is one."""
    if low >= -0.001:
        if high <= 1.001:
            return UNIT
        if high < 255.5 and (high >= 4 or dtype.kind != "f"):
            return BYTES
        if dtype.kind == "u" and dtype.itemsize == 2:
            return SIXTEEN_BITS
    return None


def fitting_range(low: float, high: float) -> PixelRange:
    """Return a round range for a whole set. Being round, it seldom moves when images are added."""
    if high <= low:
        return UNIT if 0 <= low <= 1 else (low - 1, low + 1)
    if low >= -high / 20 and high > 0:  # a little below zero is noise around black
        top = 2.0 ** ceil(log2(high / 1.001))
        if 1 / 16 < top < 1:
            top = 1
        elif top > NEARLY_BLACK:
            top = max(top, 256) - 1
        if top in (1, 255) or high - low >= top / 4:
            return 0.0, float(top)
    step = 2.0 ** floor(log2((high - low) / 8))
    return floor(low / step) * step, ceil(high / step) * step


def extremes(values: Array) -> PixelRange:
    """Return the lowest and highest values, leaving out a few dead or hot pixels."""
    flat = values.ravel()
    flat = flat[np.isfinite(flat)] if flat.dtype.kind == "f" else flat
    if not len(flat):
        return 0.0, 0.0
    outliers = min(2 + len(flat) // 2000, len(flat) // 50)
    low, high = np.partition(flat, (outliers, -1 - outliers))[[outliers, -1 - outliers]].astype(
        float
    )
    return (low, high) if low < high else (float(flat.min()), float(flat.max()))


def range_of_set(each: Sequence[PixelRange]) -> PixelRange:
    """Return a set's range from the `extremes` of each picture or block, ignoring a few
    outliers."""
    lows, highs = np.sort(np.array(each), axis=0).T
    outliers = len(each) // 100
    return fitting_range(float(lows[outliers]), float(highs[-1 - outliers]))


def array_range(
    dtype: np.dtype[Any], low: float, high: float, chosen: PixelRange | None, name: str
) -> PixelRange:
    """Return the set's `chosen` range, unless this array is plainly on a standard one."""
    if not np.isfinite([low, high]).all():
        raise UserError(f"{name}: some pixels are NaN or infinite. Replace or remove them.")
    own = standard_range(dtype, low, high)
    if chosen and own in (UNIT, BYTES):
        is_bytes = dtype.itemsize == 1 and chosen[1] > 255
        is_shares = own == UNIT and dtype.kind == "f" and chosen[1] > 2
        is_brighter = own == BYTES and high > 8 * chosen[1]
        return own if is_bytes or is_shares or is_brighter else chosen
    if found := chosen or own:
        return found
    raise UserError(
        f"{name}: pixels run from {low:g} to {high:g}, so black and white are ambiguous. "
        "Scale them to 0–1 or 0–255."
    )


def picture_range(values: Array, chosen: PixelRange | None) -> PixelRange:
    """Return a picture's range. One says little about its scale, so it follows the set's
    `chosen`."""
    if values.dtype == np.uint8:
        return chosen if chosen and values.max() <= chosen[1] <= NEARLY_BLACK else BYTES
    if chosen:
        return chosen
    low, high = extremes(values)
    if values.dtype.kind != "f" and low >= 0 and high < 2**16:
        return SIXTEEN_BITS
    return standard_range(values.dtype, low, high) or fitting_range(low, high)


def to_bytes(values: Array, pixel_range: PixelRange) -> Bytes:
    """Scale values so that the range becomes 0 to 255, and clip and round them to bytes."""
    if values.dtype == np.uint8 and pixel_range == BYTES:
        return values
    if values.size > MOST_FLOATS and len(values) > 1:  # a slide's floats would fill the memory
        halves = np.array_split(values, 2)
        return np.concatenate([to_bytes(half, pixel_range) for half in halves])
    black, white = pixel_range
    shifted = np.subtract(values, black, dtype=float) if black else values
    with np.errstate(over="ignore"):
        scaled = np.multiply(shifted, 255 / (white - black), dtype=np.float32)
    return np.nan_to_num(scaled, copy=False).round().clip(0, 255).astype(np.uint8)


def content(values: Array, standard: PixelRange | None, high: float) -> Array:
    """Return the array that an image's id is the hash of.

    That is its bytes, so that the way it is stored does not matter, unless too little of the image
    would be left in them.
    """
    if standard and (standard == BYTES or high > standard[1] / NEARLY_BLACK):
        return to_bytes(values, standard)
    return values


def is_square(count: int) -> bool:
    """Return whether so many pixels make a square image, of at least 2×2."""
    return count >= 4 and isqrt(count) ** 2 == count


def is_one_image(shape: tuple[int, ...]) -> bool:
    """Return whether an array of this shape lacks the axis that counts images."""
    if len(shape) == 2:
        return shape[0] == shape[1] and not is_square(shape[1])
    return len(shape) == 3 and shape[2] in (1, 3, 4) and min(shape[:2]) > 4


def with_image_axes(images: Array, name: str) -> Array:
    """Return a view of shape (n, height, width, channels), from any of the usual layouts."""
    match images.shape:
        case (n, values) if is_square(values):
            return images.reshape(n, isqrt(values), isqrt(values), 1)
        case (_, height, width) if height and width:
            return images[..., None]
        case (_, height, width, 1 | 3 | 4) if height and width:
            return images
        case (_, 1 | 3 | 4, height, width) if height and width:
            return images.transpose(0, 2, 3, 1)
    raise UserError(
        f"{name}: images of shape {images.shape[1:]} are ambiguous. Save an array of shape "
        "(n, height, width) or (n, height, width, 3)."
    )


def opaque(rgba: Bytes) -> Bytes:
    """Lay a transparent image on white, or on black if all that it shows is white."""
    image = Image.fromarray(rgba)
    shown = np.asarray(image.convert("L"))[rgba[..., 3] > 0]
    backdrop = "black" if shown.size and shown.min() > LIGHT_INK else "white"
    flat = Image.alpha_composite(Image.new("RGBA", image.size, backdrop), image)
    return np.asarray(flat.convert("RGB"))


def is_transparency(image: Array) -> bool:
    """Return whether the last channel of an image (height, width, channels) masks the others.

    In TIFFs and arrays it may be a measurement, such as infrared, whatever the file says: tifffile
    marks any fourth channel as transparency.
    """
    colours, last = image[..., :-1], image[..., -1]
    if not np.ptp(colours, axis=(0, 1)).any():  # the drawing is all in the last channel
        return True
    full = np.iinfo(last.dtype).max if last.dtype.kind in "ui" else 1
    return bool(np.any(last == full) and np.mean((last == 0) | (last == full)) > 0.5)


@dataclass(frozen=True)
class Pixels:
    """A picture, upright and opaque, at the depth of its file."""

    values: Array  # (height, width, 1 or 3)
    size: tuple[int, ...]  # its real height and width, which `values` may fall short of
    coded_id: int | None = None  # of a lossy file, whose decoders differ

    @property
    def is_lossy(self) -> bool:
        """True for JPEG and the other formats that blur exact values."""
        return self.coded_id is not None

    def bytes(self, chosen: PixelRange | None = None) -> Bytes:
        """Return the values as bytes, given the range that was `chosen` for the set, if any."""
        return to_bytes(self.values, picture_range(self.values, chosen))

    def id(self) -> int:
        """Return the picture's id: a 64-bit hash of its content, whatever its name or metadata."""
        if self.coded_id is not None:
            return self.coded_id
        if self.values.dtype == np.uint8:
            return digest(self.values)
        own = picture_range(self.values, None)
        return digest(content(self.values, own, extremes(self.values)[1]))
