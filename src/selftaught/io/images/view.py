"""The model's input: how any image becomes one of a fixed size, in grey or in colour.

A view also knows the training images' aspect ratios, by which it tells a frame from a camera that
was reconfigured.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isqrt
from typing import Any, Literal

import numpy as np
from PIL import Image

from selftaught.core.arrays import Array, Bytes
from selftaught.io.images.digit import WORKING_SIDE, centred, has_dark_background, prepare_digit
from selftaught.io.images.packing import PATCH_SIDE, pack, packed_shape, resized
from selftaught.io.images.pixel_values import PixelRange, Pixels, is_transparency, opaque

ASPECT_TOLERANCE = 1.2  # the factor by which a frame may be wider or narrower
MIN_FRAMES_PER_RATIO = 3  # with fewer, shapes vary, and any may come next

EVERY_PAGE = -1
Prepare = Literal["digit", "none"]


def regular_aspect_ratios(sizes: Mapping[tuple[int, ...], int]) -> tuple[float, ...]:
    """Return the images' widths over heights, or none if their shapes vary freely.

    `sizes` counts the images of each height and width.
    """
    ratios = np.log([width / height for height, width in sizes])
    steps, bins = np.unique(np.round(ratios / 0.05), return_inverse=True)
    if not len(steps) or np.bincount(bins, list(sizes.values())).min() < MIN_FRAMES_PER_RATIO:
        return ()
    return tuple(np.exp(0.05 * steps).round(3).tolist())


def fits_aspect_ratios(size: tuple[int, ...], ratios: tuple[float, ...]) -> bool:
    """Return whether a `size` (height, width) has one of the ratios. With none, any does."""
    ratio = size[1] / size[0]
    return not ratios or any(
        max(known / ratio, ratio / known) <= ASPECT_TOLERANCE for known in ratios
    )


@dataclass(frozen=True)
class View:
    """The resizing and preparation that turn an image into the model's input."""

    height: int
    width: int
    channels: int
    prepare: Prepare = "none"
    source_size: tuple[int, ...] = ()  # of the training images, before they were resized
    pixel_range: PixelRange | None = None  # black and white, if the training images were deep
    detail: int = 0  # if set, images keep their shape and are packed, with about so many patches
    page: int = 0  # of a file with several, from 1. At 0 it is refused, and at −1 each is an image
    aspect_ratios: tuple[float, ...] = ()  # of the training images. Empty if any will do

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one input: (height, width, channels), or (length, channels) if packed."""
        if self.detail:
            return packed_shape(self.detail, self.channels)
        return self.height, self.width, self.channels

    @property
    def useful_side(self) -> int:
        """The side beyond which a picture's resolution is of no use."""
        if self.detail:
            return PATCH_SIDE * isqrt(self.detail)
        side = 2 * max(self.height, self.width)
        return max(side, WORKING_SIDE) if self.prepare == "digit" else side

    def __call__(self, images: Bytes, size: tuple[int, ...] | None = None) -> Bytes:
        """Turn images (n, any height, any width, 1, 3 or 4) into inputs (n, *shape).

        `size` is their real height and width, if they were decoded smaller.
        """
        size = size or images.shape[1:3]
        if self.detail:
            return np.stack(
                [pack(with_channels(x, self.channels), self.detail, size) for x in images]
            )
        raw = self._raw_digits(images, size)
        if images.shape[1:] != self.shape or raw.any():
            pairs = zip(images, raw, strict=True)
            images = np.stack(
                [self._prepared(x) if is_raw else self._resized(x) for x, is_raw in pairs]
            )
        return centred(images) if self.prepare == "digit" else images

    def of_picture(self, picture: Pixels) -> Bytes:
        """Return one decoded picture as an input, of shape `shape`."""
        return np.asarray(self(picture.bytes(self.pixel_range)[None], picture.size)[0])

    def fault(self, size: tuple[int, ...], is_deep: bool) -> str:
        """Return why an image of this height, width and depth is refused, or "" if it is not.

        Only the file's header counts, never its pixels: a dark or glaring frame may be the very
        defect. A model without `detail` is for mixed photographs, and refuses nothing.
        """
        if not self.detail:
            return ""
        if not fits_aspect_ratios(size, self.aspect_ratios):
            usual = " or ".join(f"{ratio:.2g}" for ratio in self.aspect_ratios[:3])
            return (
                f"is {size[1]}×{size[0]}, but the training images were {usual} times as wide as "
                "high. Save it in their shape, or train on frames like it."
            )
        if is_deep and not self.pixel_range:
            return (
                "has over 8 bits a pixel, and the training images had 8, so its white is not "
                "known. Save it with 8 bits, or train on frames like it."
            )
        return ""

    def arrays(self) -> dict[str, Any]:
        """Return the view's fields, by the names under which they are stored."""
        arrays = {
            "image_shape": (self.height, self.width, self.channels),
            "source_size": self.source_size,
            "frame_shapes": self.aspect_ratios,
        }
        deep = {"pixel_range": self.pixel_range} if self.pixel_range else {}
        return {**arrays, "prepare": self.prepare, "detail": self.detail, "page": self.page, **deep}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "View":
        """Return the view that `arrays` stored, in this release or an earlier one."""
        height, width, channels = map(int, arrays["image_shape"])
        source_size = tuple(map(int, arrays["source_size"]))
        pixel_range = None
        if "pixel_range" in arrays:
            black, white = map(float, arrays["pixel_range"])
            pixel_range = black, white
        page = int(arrays.get("page", 1))  # formats 1 and 2 read the first
        prepare = arrays["prepare"].item()
        detail = int(arrays.get("detail", 0))
        return cls(
            height,
            width,
            channels,
            prepare,
            source_size,
            pixel_range,
            detail,
            page,
            tuple(map(float, arrays.get("frame_shapes", ()))),
        )

    def _raw_digits(self, images: Bytes, size: tuple[int, ...]) -> Array:
        """Return which images need preparing: all but light ink on dark, at a known size."""
        if self.prepare == "none" or size not in (self.shape[:2], self.source_size):
            return np.full(len(images), self.prepare == "digit")
        if images.shape[3] > 1:
            images = np.stack([with_channels(image, 1) for image in images])
        return ~has_dark_background(images[..., 0])

    def _prepared(self, image: Bytes) -> Bytes:
        digit = prepare_digit(with_channels(image, 1)[..., 0], self.height, self.width)
        return with_channels(digit[..., None], self.channels)

    def _resized(self, image: Bytes) -> Bytes:
        return resized(with_channels(image, self.channels), self.height, self.width)

    def tiles(self, image: Bytes, limit: int) -> Bytes:
        """Return up to `limit` tiles (n, *shape), at a larger image's scale and spread over it."""
        rows, columns = image.shape[0] // self.height, image.shape[1] // self.width
        count = 0 if image.shape[:2] == self.shape[:2] else min(limit, rows * columns)
        if not count:
            return np.empty((0, *self.shape), np.uint8)
        indices = ((np.arange(count) + 0.5) * rows * columns / count).astype(int)
        cropped = with_channels(image[: rows * self.height, : columns * self.width], self.channels)
        grid = cropped.reshape(rows, self.height, columns, self.width, self.channels)
        return grid[indices // columns, :, indices % columns]


def page_number(pages: int | str | None) -> int:
    """Return the parameter `pages` as `View.page`."""
    return EVERY_PAGE if pages == "all" else int(pages or 0)


def with_channels(image: Bytes, channels: int) -> Bytes:
    """Convert an image (height, width, 1, 3 or 4) to grey (1 channel) or to colour (3)."""
    if image.shape[2] == 4:
        image = opaque(image) if is_transparency(image) else image[..., :3]
    if image.shape[2] == channels:
        return image
    if channels == 3:
        return image.repeat(3, axis=2)
    return np.asarray(Image.fromarray(image).convert("L"))[..., None]
