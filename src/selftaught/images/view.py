"""What the model sees of an image: one size, grey or colour."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from PIL import Image

from selftaught.core.arrays import Array, Bytes
from selftaught.images.digit import WORKING_SIDE, centred, has_dark_background, prepare_digit
from selftaught.images.pictures import Pixels
from selftaught.images.transparency import is_transparency, opaque
from selftaught.images.values import PixelRange

Prepare = Literal["digit", "none"]


@dataclass(frozen=True)
class View:
    height: int
    width: int
    channels: int
    prepare: Prepare = "none"
    source_size: tuple[int, ...] = ()  # of the training images, before they were resized
    pixel_range: PixelRange | None = None  # black and white, if the training images were deep

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    @property
    def detail(self) -> int:
        """The side beyond which a picture's resolution is of no use."""
        return max(2 * self.height, 2 * self.width, WORKING_SIDE * (self.prepare == "digit"))

    def __call__(self, images: Bytes, size: tuple[int, ...] | None = None) -> Bytes:
        """(n, any height, any width, 1, 3 or 4) → (n, height, width, channels).

        `size` is their real height and width, if they were decoded smaller.
        """
        raw = self._raw_digits(images, size or images.shape[1:3])
        if images.shape[1:] != self.shape or raw.any():
            steps = (self._prepared if is_raw else self._resized for is_raw in raw)
            images = np.stack([step(image) for step, image in zip(steps, images, strict=True)])
        return centred(images) if self.prepare == "digit" else images

    def of_picture(self, picture: Pixels) -> Bytes:
        return np.asarray(self(picture.bytes(self.pixel_range)[None], picture.size)[0])

    def arrays(self) -> dict[str, Any]:
        arrays = {"image_shape": self.shape, "source_size": self.source_size}
        deep = {"pixel_range": self.pixel_range} if self.pixel_range else {}
        return {**arrays, "prepare": self.prepare, **deep}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "View":
        height, width, channels = map(int, arrays["image_shape"])
        source_size, pixel_range = tuple(map(int, arrays["source_size"])), None
        if "pixel_range" in arrays:
            black, white = map(float, arrays["pixel_range"])
            pixel_range = black, white
        return cls(height, width, channels, arrays["prepare"].item(), source_size, pixel_range)

    def _raw_digits(self, images: Bytes, size: tuple[int, ...]) -> Array:
        """Which need preparing: any but light ink on dark, at a size that the model knows."""
        if self.prepare == "none" or size not in (self.shape[:2], self.source_size):
            return np.full(len(images), self.prepare == "digit")
        if images.shape[3] > 1:
            images = np.stack([_with_channels(image, 1) for image in images])
        return ~has_dark_background(images[..., 0])

    def _prepared(self, image: Bytes) -> Bytes:
        digit = prepare_digit(_with_channels(image, 1)[..., 0], self.height, self.width)
        return _with_channels(digit[..., None], self.channels)

    def _resized(self, image: Bytes) -> Bytes:
        image = _with_channels(image, self.channels)
        if image.shape == self.shape:
            return image
        picture = Image.fromarray(image[..., 0] if self.channels == 1 else image)
        resized = picture.resize((self.width, self.height), Image.Resampling.BICUBIC)
        return np.asarray(resized).reshape(self.shape)

    def tiles(self, image: Bytes, limit: int) -> Bytes:
        """Up to `limit` pieces of a larger image at its own scale, evenly spread over it."""
        rows, columns = image.shape[0] // self.height, image.shape[1] // self.width
        count = 0 if image.shape[:2] == self.shape[:2] else min(limit, rows * columns)
        if not count:
            return np.empty((0, *self.shape), np.uint8)
        places = ((np.arange(count) + 0.5) * rows * columns / count).astype(int)
        cropped = _with_channels(image[: rows * self.height, : columns * self.width], self.channels)
        grid = cropped.reshape(rows, self.height, columns, self.width, self.channels)
        return grid[places // columns, :, places % columns]


def _with_channels(image: Bytes, channels: int) -> Bytes:
    if image.shape[2] == 4:
        image = opaque(image) if is_transparency(image) else image[..., :3]
    if image.shape[2] == channels:
        return image
    if channels == 3:
        return image.repeat(3, axis=2)
    return np.asarray(Image.fromarray(image).convert("L"))[..., None]
