"""Array types, and small functions on arrays that several folders need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Bytes = NDArray[np.uint8]

# Here the sigmoid is within 2e-9 of its limits. Further out lie overflow and slow denormals.
SATURATED = 20


def sigmoid(z: Floats) -> Floats:
    """Overwrite z with 1 / (1 + exp(-z))."""
    z.clip(-SATURATED, SATURATED, out=z)
    np.exp(np.negative(z, out=z), out=z)
    z += 1
    np.reciprocal(z, out=z)
    return z


def gaussian_kernel(sigma: float, reach: float) -> Floats:
    """Return a Gaussian's weights, up to `reach` times its σ on each side. Their sum is 1."""
    half = round(reach * sigma)
    kernel = np.exp(-0.5 * (np.arange(-half, half + 1) / sigma) ** 2)
    return np.asarray(kernel / kernel.sum(), np.float32)


def pixel_values(images: Array) -> Floats:
    """Return bytes as float32 in [0, 1]. Floats are already values, and pass unchanged."""
    if images.dtype != np.uint8:
        return images
    values: Floats = np.divide(images, 255, dtype=np.float32)
    return values


def pixel_rows(images: Array) -> Floats:
    """Return each image flattened to a row of pixel values: (n, ...) → (n, pixels)."""
    return pixel_values(images).reshape(len(images), np.prod(images.shape[1:], dtype=int))


def split_by_name(features: Floats, **widths: int) -> dict[str, Floats]:
    """Split `features` (n, columns) into named blocks of columns.

    The last columns have the names and `widths` given, in order. Those before them are `whole`.
    """
    starts = np.cumsum([features.shape[1] - sum(widths.values()), *widths.values()])
    return dict(zip(("whole", *widths), np.split(features, starts, axis=1), strict=False))


def duplicate_indices(keys: Array) -> list[Integers]:
    """Return the indices of each value that occurs more than once in `keys` (n,)."""
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.append(True, keys[order][1:] != keys[order][:-1]))
    ends = np.append(starts[1:], len(keys))
    is_shared = ends - starts > 1
    return [order[start:end] for start, end in zip(starts[is_shared], ends[is_shared], strict=True)]


def unit_length(points: Floats) -> Floats:
    """Return the rows of `points` (n, d), L2-normalised."""
    unit: Floats = points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)
    return unit


def ranks_in_class(labels: Integers, seed: int | tuple[int, ...]) -> Integers:
    """Number the members of each class from 0, at random: (n,) → (n,)."""
    order = np.lexsort((np.random.default_rng(seed).random(len(labels)), labels))
    ranks = np.empty(len(labels), int)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def top_indices(values: Floats, count: int) -> Integers:
    """Return the indices of the `count` highest of `values` (n,), the highest first."""
    return np.argsort(-values, kind="stable")[:count]
