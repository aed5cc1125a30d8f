"""Pixel patches: sampling them, contrast normalisation, and convolutional encoding with pooling."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from selftaught.core.arrays import Array, Bytes, Floats, pixel_rows, pixel_values, sigmoid
from selftaught.core.blocks import Rows, rows_per_block
from selftaught.core.errors import UserError
from selftaught.method import autoencoder

# Saved models rely on these three: changing one needs a new format version.
CONTRAST_FLOOR = 0.004  # added to a patch's variance, so that noise is not amplified
COLOR_WEIGHT = 0.3  # at full weight, an edge's colours outvote its shape when labels are few
WINDOW_WIDTH = 0.5  # a pooling window's σ, in grid cells
DRAWING_ROUNDS = 20


def sample_patches(images: Rows, size: int, count: int, seed: int) -> Bytes:
    """Draw up to `count` patches that are not blank, as (count, size, size, channels)."""
    _, height, width, _ = images.array.shape
    check_patch_size(size, height, width)
    rng = np.random.default_rng([seed, 2])
    found: list[Bytes] = []
    while sum(map(len, found)) < count and len(found) < DRAWING_ROUNDS:
        drawn = images[np.sort(rng.integers(len(images), size=count))]
        patches = np.concatenate(
            [_random_crops(block.read(), size, rng) for block in drawn.blocks()]
        )
        has_contrast = np.ptp(patches, axis=(1, 2)).any(axis=1)
        found.append(rng.permutation(patches[has_contrast]))
    if not any(map(len, found)):
        raise UserError(
            "The unlabeled images are blank: no patch has any contrast. "
            "Check source and unlabeled_source."
        )
    return np.concatenate(found)[:count]


def check_patch_size(size: int, height: int, width: int) -> None:
    """Raise a `UserError` if a patch does not fit into the images."""
    if size > min(height, width):
        raise UserError(
            f"patch_size: {size} is larger than the {width}×{height} images. "
            "Lower it, or raise image_size."
        )


def _random_crops(images: Array, size: int, rng: np.random.Generator) -> Array:
    """Cut one patch from each image, at a random position."""
    windows = sliding_window_view(images, (size, size), axis=(1, 2))
    top, left = (rng.integers(positions, size=len(images)) for positions in windows.shape[1:3])
    return windows[np.arange(len(images)), top, left].transpose(0, 2, 3, 1)


def patch_rows(patches: Array) -> Floats:
    """Turn patches (n, size, size, channels) into rows, without their brightness and contrast."""
    rows = pixel_rows(patches).copy()
    channels = patches.shape[3]
    normalise_contrast(rows.reshape(len(rows), -1, channels).transpose(1, 2, 0), channels)
    return rows


def normalise_contrast(values: Floats, channels: int) -> Floats:
    """Keep each patch's pattern, at unit variance. `values` (pixels, channels, patches) are
    overwritten and returned."""
    values = keep_pattern(values, channels)
    values /= np.sqrt(np.square(values).mean(axis=(0, 1)) + CONTRAST_FLOOR)
    return values


def keep_pattern(values: Floats, channels: int) -> Floats:
    """Remove each patch's mean colour, and mute its other colours. `values` (pixels, channels,
    patches) are overwritten and returned."""
    values -= values.mean(axis=0)
    if channels > 1:
        grey = values.mean(axis=1, keepdims=True)
        values *= COLOR_WEIGHT
        values += (1 - COLOR_WEIGHT) * grey
    return values


def pooling_windows(shape: Sequence[int], grid: int, width: float = WINDOW_WIDTH) -> Floats:
    """Return overlapping Gaussian pooling windows, (positions, grid²). Each sums to one.

    Unlike square cells, they change smoothly when a stroke moves by a pixel.
    """
    along = []
    for length in shape:
        position = (np.arange(length) + 0.5) * grid / length
        distance = position[:, None] - (np.arange(grid) + 0.5)
        window = np.exp(-0.5 * (distance / width) ** 2)
        along.append(window / window.sum(axis=0).clip(min=1e-300))
    windows = reduce(np.kron, along)
    return np.where(windows < 1e-12, 0, windows).astype(np.float32)  # denormals are slow


def pooled_activations(images: Array, W: Floats, b: Floats, size: int, grid: int) -> Floats:
    """Encode the patch around every pixel, and average over each window: (n, hidden × grid²)."""
    _, height, width, channels = images.shape
    windows = pooling_windows((height, width), grid)
    # sigmoid(z) = ½ + ½ tanh(z/2), and pooling is linear: only tanh is needed at every position.
    f: Callable[[Floats], Floats] = autoencoder.activate
    scale, shift = 1.0, 0.0
    if f is sigmoid:
        f, scale, shift = _tanh, 0.5, 0.5
    scaled = scale * np.column_stack([W, b])
    on_blank = f(scaled[:, -1:].copy())  # so the background, half of a digit, is passed over
    pooled = np.empty((len(images), len(W), grid * grid), np.float32)
    step = rows_per_block((size * size * channels, height, width))
    for start in range(0, len(images), step):
        for index, columns in enumerate(_patch_columns(images[start : start + step], size), start):
            non_blank = np.flatnonzero(columns[:-1].any(axis=0))
            Z = scaled @ columns.take(non_blank, axis=1)
            shares = windows.take(non_blank, axis=0)
            pooled[index] = f(Z) @ shares + on_blank * (1 - shares.sum(axis=0))
    return (shift + scale * pooled).clip(0, 1).reshape(len(images), len(W) * grid * grid)


def _tanh(Z: Floats) -> Floats:
    return np.tanh(Z, out=Z)


def pooled_colors(pixels: Floats, shape: Sequence[int], grid: int) -> Floats:
    """Return each window's mean tint, which normalised patches have lost, as (n, grid², channels).
    `pixels` are (n, height × width, channels), and `shape` is that height and width."""
    means = pooling_windows(shape, grid).T @ pixels
    tints: Floats = COLOR_WEIGHT * (means - means.mean(axis=2, keepdims=True))
    return tints


def _patch_columns(images: Array, size: int) -> Floats:
    """Return (n, patch values + 1, pixels): a column for each pixel, with its normalised patch and
    then a 1 for the bias."""
    n, height, width, channels = images.shape
    before, after = size // 2, (size - 1) // 2
    rows = np.arange(-before, height + after)
    columns = np.arange(-before, width + after)
    padded = pixel_values(images.take(rows, 1, mode="clip").take(columns, 2, mode="clip"))
    windows = sliding_window_view(padded, (size, size), axis=(1, 2))
    patches = np.empty((size * size * channels + 1, n * height * width), np.float32)
    patches[:-1].reshape(size, size, channels, n, height, width)[:] = windows.transpose(
        4, 5, 3, 0, 1, 2
    )
    normalise_contrast(patches[:-1].reshape(size * size, channels, -1), channels)
    patches[-1] = 1
    return patches.reshape(len(patches), n, -1).swapaxes(0, 1)
