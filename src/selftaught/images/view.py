"""What the model sees of an image: one size, grey or colour."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image

from selftaught.core.arrays import Bytes
from selftaught.images.digit import WORKING_SIDE, has_dark_background, prepare_digit
from selftaught.images.pictures import opaque

Prepare = Literal["digit", "none"]


@dataclass(frozen=True)
class View:
    height: int
    width: int
    channels: int
    prepare: Prepare = "none"
    source_size: tuple[int, ...] = ()  # of the training images, before they were resized

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    @property
    def detail(self) -> int:
        """The side beyond which a picture's resolution is of no use."""
        return max(2 * self.height, 2 * self.width, WORKING_SIDE * (self.prepare == "digit"))

    def __call__(self, images: Bytes) -> Bytes:
        """(n, any height, any width, 1, 3 or 4) → (n, height, width, channels)."""
        if images.shape[1:] == self.shape and (
            self.prepare == "none"
            or (self.channels == 1 and has_dark_background(images[..., 0]).all())
        ):
            return images
        return np.stack([self._one(image) for image in images])

    def _one(self, image: Bytes) -> Bytes:
        right_size = image.shape[:2] == self.shape[:2]
        if self.prepare == "digit":
            grey = _with_channels(image, 1)[..., 0]
            familiar_size = right_size or image.shape[:2] == self.source_size
            if not (familiar_size and has_dark_background(grey)):
                digit = prepare_digit(grey, self.height, self.width)
                return _with_channels(digit[..., None], self.channels)
        image = _with_channels(image, self.channels)
        if right_size:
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
        image = opaque(image)
    if image.shape[2] == channels:
        return image
    if channels == 3:
        return image.repeat(3, axis=2)
    return np.asarray(Image.fromarray(image).convert("L"))[..., None]
