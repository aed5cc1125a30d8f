"""Filter responses: what a pixel's surroundings look like, at a few blurs, as in ilastik.

Saved models rely on all of this file.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from scipy import ndimage

from selftaught.core.arrays import Array, Bytes, Floats, gaussian_kernel, pixel_values
from selftaught.core.onnx_tensor import Tensor
from selftaught.features.backbone.token_grid import widened
from selftaught.io.annotations.shapes import Window

SIGMAS = 1.0, 2.0, 4.0, 8.0  # in pixels
REACH = 33  # pixels beyond which nothing changes a response
TILE = 400


def planes_of(pixels: Bytes) -> Floats:
    """Turn pixels (height, width, channels) into planes (channels, height, width) from 0 to 1."""
    return pixel_values(np.ascontiguousarray(np.moveaxis(pixels, 2, 0)))


def filter_responses(planes: Floats) -> Floats:
    """Turn a picture's planes into responses (features, height, width).

    The finest come first: the colours, and then for each blur its colours, and the gradient's
    length and the Hessian's eigenvalues of its brightness.
    """
    responses = [planes]
    done = 0.0
    for sigma in SIGMAS:
        planes = _blurred(planes, (sigma**2 - done**2) ** 0.5)  # blurs add up like variances
        responses += [planes, *_derivatives(planes.mean(axis=0, keepdims=True))]
        done = sigma
    return np.concatenate(responses)


def response_tiles(pixels: Bytes) -> Iterator[tuple[Window, Floats]]:
    """Yield each tile of a picture with its responses, which would fill the memory all at once."""
    height, width, _ = pixels.shape
    for top, left in product(range(0, height, TILE), range(0, width, TILE)):
        tile = slice(top, min(height, top + TILE)), slice(left, min(width, left + TILE))
        wide, inner = widened(tile, (height, width), REACH)
        yield tile, filter_responses(planes_of(pixels[wide]))[:, *inner]


def are_colours(channels: int) -> Array:
    """Return which responses (features,) are colours, and so follow the picture's brightness."""
    return np.array([True] * channels + ([True] * channels + [False] * 3) * len(SIGMAS))


def _blurred(planes: Any, sigma: float) -> Any:
    kernel = gaussian_kernel(sigma, 2.5)
    if isinstance(planes, Tensor):
        return planes[:, None].smoothed(kernel)[:, 0]
    for axis in (1, 2):
        planes = ndimage.correlate1d(planes, kernel, axis, mode="nearest")
    return planes


def _derivatives(grey: Floats) -> list[Floats]:
    wide = np.pad(grey, [(0, 0), (1, 1), (1, 1)], "edge")
    above, level, below = wide[:, :-2], wide[:, 1:-1], wide[:, 2:]
    dy, dx = below - above, level[:, :, 2:] - level[:, :, :-2]
    yy = (above + below)[:, :, 1:-1] - 2 * grey
    xx = level[:, :, :-2] + level[:, :, 2:] - 2 * grey
    xy = (dy[:, :, 2:] - dy[:, :, :-2]) / 4
    mean, spread = (xx + yy) / 2, np.sqrt((xx - yy) ** 2 / 4 + xy**2)
    return [np.sqrt(dy[:, :, 1:-1] ** 2 + dx**2), mean + spread, mean - spread]
