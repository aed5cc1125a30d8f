"""`pixels.view` and `pixels.packing`: from a picture of any size to what the model sees."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from selftaught.core.onnx_tensor import Tensor
from selftaught.io.images.view import TOLERANCE


class ImageTensor(NamedTuple):
    pixels: Tensor  # (channels, height, width), from 0 to 255
    height: Tensor
    width: Tensor

    @classmethod
    def of(cls, image: Tensor, channels: int) -> "ImageTensor":
        """From (1, height, width, 3) bytes."""
        height, width = (image("Shape")("Gather", np.array(axis)).floats() for axis in (1, 2))
        pixels = image.floats()("Squeeze", [0])
        if channels == 1:
            pixels = (pixels @ (np.array([[19595], [38470], [7471]]) / 65536) + 0.5)("Floor")
        return cls(pixels.transpose(2, 0, 1), height, width)

    def resized(self, height: Tensor | int, width: Tensor | int) -> "ImageTensor":
        """As Pillow's bicubic filter does it, which no runtime's own Resize matches everywhere."""
        height, width = (
            self.pixels.constant(float(n)) if isinstance(n, int) else n for n in (height, width)
        )
        across = _as_bytes(self.pixels @ _filter(self.width, width).transpose())
        return ImageTensor(_as_bytes(_filter(self.height, height) @ across), height, width)

    def in_shape(self, shapes: Sequence[float]) -> "ImageTensor":
        """As `fits_aspect_ratios`. A graph can refuse only by failing, which names the node."""
        if not shapes:
            return self
        gaps = (self.width / self.height / np.array(shapes))("Log")("Abs")
        fits = (gaps.reduce("Min") <= float(np.log(TOLERANCE))).floats()
        why = "the picture has another shape than the training images"
        same = self.pixels.constant(np.zeros(1))("Reshape", (2 - fits).integers(), name=why)
        return self._replace(pixels=self.pixels + same)

    def grid(self, cells: int) -> tuple[Tensor, Tensor]:
        shape = self.height.minimum(self.width) * cells / self.height.maximum(self.width)
        short = shape("Sqrt")("Round").maximum(1)
        long, is_wide = ((cells + 0.5) / short)("Floor"), self.height <= self.width
        return is_wide.where(short, long), is_wide.where(long, short)


def cubic(d: Tensor, a: float) -> Tensor:
    near, far = ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4)
    return (d <= 1).where(near, (d < 2).where(far, 0))


def _filter(old: Tensor, new: Tensor) -> Tensor:
    gaps = (old.counting() + 0.5 - new.middles().reshape(-1, 1) * old)("Abs")
    weights = cubic(gaps / (old / new).maximum(1), -0.5)
    return weights / weights.reduce("Sum")


def _as_bytes(values: Tensor) -> Tensor:
    return (values + 0.5)("Floor").clip(0, 255)
