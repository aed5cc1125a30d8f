"""A perceptual hash: 32 bytes that editing hardly changes, and from which nothing can be seen.

Each bit says on which side of a fixed random plane the picture's edges lie. So the share of bits
in which two hashes differ estimates the angle between the pictures: 0 if alike, 0.5 if unrelated.
"""

from functools import cache
from hashlib import shake_128
from itertools import product

import numpy as np
from PIL import Image

from selftaught.core.arrays import Bytes, Floats

GIVEN_SIDE = 64  # of the square that the caller stretches a picture to
SMALL_SIDE = 24  # of the blurred copy whose edges are hashed
BITS = 256
CROPS = np.arange(8) * 0.025  # the shares that may have been cropped from each edge
TILTS = (-4.5, -3, -1.5, 1.5, 3, 4.5)  # degrees


def perceptual_hash(grey: Bytes) -> Bytes:
    """Return the hash (32,) of a picture that is stretched to (GIVEN_SIDE, GIVEN_SIDE).

    Stored hashes rely on this never changing.
    """
    downsampling = _downsampling(0, 0)
    return _hashes(downsampling @ grey @ downsampling.T).ravel()


def hashes_before_editing(grey: Bytes) -> Bytes:
    """Return the hashes (n, 32) that a picture may have had before it was turned, mirrored,
    straightened or cropped."""
    image = Image.fromarray(np.pad(grey, 8, "edge"))
    whole = _downsampling(0, 0)
    tilted = [np.asarray(image.rotate(t, Image.Resampling.BILINEAR))[8:-8, 8:-8] for t in TILTS]
    turned = [np.rot90(side, turns) for side in (grey, grey.T) for turns in range(4)]
    crops = np.array([_downsampling(*cuts) for cuts in product(CROPS, CROPS)])
    cropped = (crops @ grey)[:, None] @ crops.swapaxes(1, 2)
    return np.concatenate([_hashes(whole @ np.array(turned + tilted) @ whole.T), _hashes(cropped)])


def hash_distances(hashes: Bytes, candidates: Bytes) -> Floats:
    """Return the Hamming distance (n,), as a share of the bits, from each of the `hashes` (n, 32)
    to the nearest of the `candidates` (m, 32)."""
    signs = np.unpackbits(candidates, axis=1).T * np.float32(2) - 1
    blocks = np.array_split(hashes, 1 + len(hashes) // 1024)
    best = [((np.unpackbits(b, axis=1) * np.float32(2) - 1) @ signs).max(axis=1) for b in blocks]
    return np.asarray((1 - np.concatenate(best) / BITS) / 2)


def _downsampling(before: float, after: float) -> Floats:
    """Return a matrix (SMALL_SIDE, GIVEN_SIDE) that blurs and shrinks one axis.

    The shares `before` and `after` of the result lie outside the given picture.
    """
    centres = ((np.arange(SMALL_SIDE) + 0.5) / SMALL_SIDE - before) / (1 - before - after)
    offsets = centres.clip(0, 1)[:, None] - (np.arange(GIVEN_SIDE) + 0.5) / GIVEN_SIDE
    weights = np.exp(-2 * (offsets * SMALL_SIDE * (1 - before - after)) ** 2)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _hashes(small: Floats) -> Bytes:
    small = small.reshape(-1, SMALL_SIDE, SMALL_SIDE)
    steps = [np.diff(small, axis=axis).reshape(len(small), -1) for axis in (1, 2)]
    edges = np.concatenate(steps, axis=1)
    # Faint edges count too, or all the parts on one rig would look alike. Noise does not.
    edges /= np.abs(edges) + np.abs(edges).mean(axis=1, keepdims=True) + 1e-3
    return np.packbits(edges @ _planes() > 0, axis=1)


@cache
def _planes() -> Floats:
    """Return the random planes' normals. They come from a hash, since NumPy's generators change."""
    stream = shake_128(b"selftaught look").digest(2 * SMALL_SIDE * (SMALL_SIDE - 1) * BITS // 8)
    return np.unpackbits(np.frombuffer(stream, np.uint8)).reshape(-1, BITS) * np.float32(2) - 1
