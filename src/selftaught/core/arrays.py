"""Array types and elementwise functions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Bytes = NDArray[np.uint8]


def sigmoid(z: Floats) -> Floats:
    """Overwrite z with 1 / (1 + exp(-z)). Through tanh it is faster and cannot overflow."""
    z *= 0.5
    np.tanh(z, out=z)
    z *= 0.5
    z += 0.5
    return z


def pixel_values(images: Array) -> Floats:
    """Bytes as float32 in [0, 1]. Floats are already values, and pass unchanged."""
    if images.dtype != np.uint8:
        return images
    values: Floats = np.divide(images, 255, dtype=np.float32)
    return values


def pixel_rows(images: Array) -> Floats:
    """One row of pixel values an image."""
    return pixel_values(images).reshape(len(images), np.prod(images.shape[1:], dtype=int))
