"""Arrays of numbers as images: which axis is which, and what counts as white."""

from math import isqrt
from typing import Any

import numpy as np

from selftaught.core.arrays import Array, Bytes
from selftaught.core.errors import UserError


def byte_scale(dtype: np.dtype[Any], low: float, high: float, name: str) -> float:
    """The factor that takes values from `low` to `high` into 0–255."""
    if not np.isfinite([low, high]).all():
        raise UserError(f"{name}: some pixels are NaN or infinite. Replace or remove them.")
    if low >= -0.001:
        if high <= 1.001:
            return 255
        if high < 255.5 and (high >= 4 or dtype.kind != "f"):
            return 1
        if dtype.kind == "u" and dtype.itemsize == 2:
            return 1 / 257
    raise UserError(
        f"{name}: pixels run from {low:g} to {high:g}, so black and white are ambiguous. "
        "Scale them to 0–1 or 0–255."
    )


def to_bytes(values: Array, scale: float) -> Bytes:
    if values.dtype == np.uint8 and scale == 1:
        return values
    return np.multiply(values, scale, dtype=np.float32).round().clip(0, 255).astype(np.uint8)


def is_square(count: int) -> bool:
    return count >= 4 and isqrt(count) ** 2 == count


def is_one_image(shape: tuple[int, ...]) -> bool:
    """Whether an array lacks the axis that counts images."""
    if len(shape) == 2:
        return shape[0] == shape[1] and not is_square(shape[1])
    return len(shape) == 3 and shape[2] in (1, 3, 4) and min(shape[:2]) > 4


def with_image_axes(images: Array, name: str) -> Array:
    """A view of shape (n, height, width, channels), from any of the usual layouts."""
    match images.shape:
        case (n, values) if is_square(values):
            return images.reshape(n, isqrt(values), isqrt(values), 1)
        case (_, height, width) if height and width:
            return images[..., None]
        case (_, height, width, 1 | 3 | 4) if height and width:
            return images
        case (_, 1 | 3, height, width) if height and width:
            return images.transpose(0, 2, 3, 1)
    raise UserError(
        f"{name}: images of shape {images.shape[1:]} are ambiguous. Save an array of shape "
        "(n, height, width) or (n, height, width, 3)."
    )
