"""Frames that a model would misread, because the camera now saves them in another way."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from selftaught.core.arrays import Array, Bytes
from selftaught.pixels.packing import unpack
from selftaught.pixels.values import PixelRange

TOLERANCE = 1.2  # the factor by which a frame may be wider or narrower
REGULAR = 3  # frames of each shape. With fewer, shapes vary, and any may come next
DARK = 64  # of 255: 14 bits in 16 reach no higher


@dataclass(frozen=True)
class Frames:
    """What the training images were like."""

    shapes: tuple[float, ...] = ()  # width over height. Empty if any will do
    dimmest: int = 0  # the lowest of their brightest values, as the model sees them

    @classmethod
    def of(cls, sizes: Mapping[tuple[int, ...], int], peaks: Array) -> "Frames":
        """`sizes` counts the images of each height and width."""
        ratios = np.log([width / height for height, width in sizes])
        steps, places = np.unique(np.round(ratios / 0.05), return_inverse=True)
        is_regular = len(steps) and np.bincount(places, list(sizes.values())).min() >= REGULAR
        shapes = np.exp(0.05 * steps).round(3).tolist() if is_regular else []
        return cls(tuple(shapes), int(np.quantile(peaks, 0.01, method="lower")))

    def wrong_shape(self, size: tuple[int, ...]) -> str:
        ratio = size[1] / size[0]
        if not self.shapes or any(max(s / ratio, ratio / s) <= TOLERANCE for s in self.shapes):
            return ""
        usual = " or ".join(f"{shape:.2g}" for shape in self.shapes[:3])
        return (
            f"is {size[1]}×{size[0]}, but the training images were {usual} times as wide as high. "
            "Save it in their shape, or train on frames like it."
        )

    def wrong_depth(self, seen: Bytes, brightest: float, known: PixelRange | None) -> str:
        """For an image of over 8 bits, as the model sees it, with the brightest value it had."""
        is_dark = unpack(seen).max() <= min(DARK, self.dimmest / 2) and self.dimmest
        if not (is_dark or (known and brightest > 2 * known[1] - known[0])):
            return ""
        (black, white), shade = known or (0, 65535), "black" if is_dark else "white"
        return (
            f"has values up to {brightest:g}, where the model expects {black:g} to {white:g}, so "
            f"it would look nearly {shade}. Save it like the training images."
        )

    def arrays(self) -> dict[str, Array]:
        return {"frame_shapes": np.array(self.shapes), "frame_dimmest": np.array(self.dimmest)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "Frames":
        """Before format 4, all that is known is whether the training images had 8 bits."""
        dimmest = arrays.get("frame_dimmest", 0 if "pixel_range" in arrays else 255)
        return cls(tuple(map(float, arrays.get("frame_shapes", ()))), int(dimmest))
