"""Resizing in an ONNX graph, as io/images/view.py and packing.py do it with Pillow."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from selftaught.core.onnx_tensor import Tensor, traced
from selftaught.io.images.view import ASPECT_TOLERANCE

GREY_WEIGHTS = np.array([[19595], [38470], [7471]]) / 65536  # Pillow's, of red, green and blue


class ImageTensor(NamedTuple):
    """One image in an ONNX graph, where its size may not be known yet."""

    pixels: Tensor  # (channels, height, width), from 0 to 255
    height: Tensor
    width: Tensor

    @classmethod
    def of(cls, image: Tensor, channels: int) -> "ImageTensor":
        """Read the graph's input, which is (1, height, width, 3) bytes."""
        pixels = image.floats()[0]
        if channels == 1:
            pixels = (pixels @ GREY_WEIGHTS + 0.5)("Floor")
        return cls(pixels.transpose(2, 0, 1), image.length(1), image.length(2))

    def resized(self, height: Tensor | int, width: Tensor | int) -> "ImageTensor":
        """Resize as Pillow's bicubic filter does. No runtime's own Resize always matches that."""
        if isinstance(height, int):
            height = self.pixels.constant(float(height))
        if isinstance(width, int):
            width = self.pixels.constant(float(width))
        across = _as_bytes(self.pixels @ _bicubic_filter(self.width, width).T)
        return ImageTensor(_as_bytes(_bicubic_filter(self.height, height) @ across), height, width)

    def with_checked_shape(self, aspect_ratios: Sequence[float]) -> "ImageTensor":
        """Refuse what `fits_aspect_ratios` refuses. A graph can do so only by failing, and the
        runtime's error then names the node."""
        if not aspect_ratios:
            return self
        gaps = abs((self.width / self.height / np.array(aspect_ratios))("Log"))
        fits = (gaps.min(axis=0, keepdims=True) <= float(np.log(ASPECT_TOLERANCE))).floats()
        why = "the picture has another shape than the training images"
        zero = self.pixels.constant(np.zeros(1))("Reshape", (2 - fits).integers(), name=why)
        return self._replace(pixels=self.pixels + zero)

    def grid(self, cells: int) -> tuple[Tensor, Tensor]:
        """Return the rows and columns of about `cells` patches, as `packing.grid_for` does."""
        square = self.height.minimum(self.width) * cells / self.height.maximum(self.width)
        short = square("Sqrt")("Round").maximum(1)
        long = ((cells + 0.5) / short)("Floor")
        is_wide = self.height <= self.width
        return is_wide("Where", short, long), is_wide("Where", long, short)


def cubic_kernel(d: Tensor, a: float) -> Tensor:
    """Return the weights of Keys's cubic convolution at the distances `d`."""
    near = ((a + 2) * d - (a + 3)) * d * d + 1
    far = a * (((d - 5) * d + 8) * d - 4)
    return traced(np.where, d <= 1, near, traced(np.where, d < 2, far, 0))


def _bicubic_filter(old: Tensor, new: Tensor) -> Tensor:
    """Return the (new, old) matrix that resizes an axis, with antialiasing."""
    distances = abs(old.arange() + 0.5 - new.cell_centres()[:, None] * old)
    weights = cubic_kernel(distances / (old / new).maximum(1), -0.5)
    return weights / weights.sum(axis=1, keepdims=True)


def _as_bytes(values: Tensor) -> Tensor:
    return (values + 0.5)("Floor").clip(0, 255)
