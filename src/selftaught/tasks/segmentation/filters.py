"""Filter responses: what a pixel's surroundings look like, at a few blurs, as in ilastik.

Saved models rely on all of this file.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy import ndimage

from selftaught.core.arrays import Array, Bytes, Floats
from selftaught.features.backbone.token_grid import widened
from selftaught.io.annotations.shapes import Window

SIGMAS = 1.0, 2.0, 4.0, 8.0  # in pixels
REACH = 40  # pixels beyond which nothing changes a response
TILE = 768


def filter_responses(pixels: Bytes) -> Floats:
    """Turn pixels (height, width, channels) into responses (features, height, width).

    The finest come first: the colours, and then for each blur its colours, and the gradient's
    length and the Hessian's eigenvalues of its brightness.
    """
    blurred = np.moveaxis(pixels, 2, 0) / np.float32(255)
    responses = list(blurred)
    done = 0.0
    for sigma in SIGMAS:
        more = (sigma**2 - done**2) ** 0.5  # blurs add up like variances
        blurred = ndimage.gaussian_filter(blurred, more, truncate=2.5, axes=(1, 2))
        responses += [*blurred, *_derivatives(blurred.mean(axis=0))]
        done = sigma
    return np.stack(responses)


def response_tiles(pixels: Bytes) -> Iterator[tuple[Window, Floats]]:
    """Yield each tile of a picture with its responses, which would fill the memory all at once."""
    height, width, _ = pixels.shape
    for top, left in product(range(0, height, TILE), range(0, width, TILE)):
        tile = slice(top, min(height, top + TILE)), slice(left, min(width, left + TILE))
        wide, inner = widened(tile, (height, width), REACH)
        yield tile, filter_responses(pixels[wide])[:, *inner]


def are_colours(channels: int) -> Array:
    """Return which responses (features,) are colours, and so follow the picture's brightness."""
    return np.array([True] * channels + ([True] * channels + [False] * 3) * len(SIGMAS))


def _derivatives(grey: Floats) -> list[Floats]:
    wide = np.pad(grey, 1, "edge")
    up, down, left, right = wide[:-2, 1:-1], wide[2:, 1:-1], wide[1:-1, :-2], wide[1:-1, 2:]
    yy, xx = up + down - 2 * grey, left + right - 2 * grey
    xy = (wide[2:, 2:] + wide[:-2, :-2] - wide[2:, :-2] - wide[:-2, 2:]) / 4
    mean, spread = (xx + yy) / 2, np.sqrt((xx - yy) ** 2 / 4 + xy**2)
    return [np.sqrt((down - up) ** 2 + (right - left) ** 2), mean + spread, mean - spread]
