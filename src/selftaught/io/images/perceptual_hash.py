"""A picture's *look*: 32 bytes that editing hardly changes, and from which nothing can be seen.

Each bit says on which side of a fixed random plane the picture's edges lie. So the share of bits
in which two looks differ estimates the angle between the pictures: 0 if alike, 0.5 if unrelated.
"""

from functools import cache
from hashlib import shake_128
from itertools import product

import numpy as np
from PIL import Image

from selftaught.core.arrays import Bytes, Floats

GIVEN_SIDE, SIDE, BITS = 64, 24, 256
CUTS = np.arange(8) * 0.025  # the shares that may have been cropped from each edge
TILTS = (-4.5, -3, -1.5, 1.5, 3, 4.5)  # degrees


def perceptual_hash(grey: Bytes) -> Bytes:
    """`grey` is the picture, stretched to a square of GIVEN_SIDE. Stored looks rely on this never
    changing."""
    return _looks(_shrinking(0, 0) @ grey @ _shrinking(0, 0).T).ravel()


def hashes_before_editing(grey: Bytes) -> Bytes:
    """Those that it may have had before it was turned, mirrored, straightened or cropped."""
    image, whole = Image.fromarray(np.pad(grey, 8, "edge")), _shrinking(0, 0)
    tilted = [np.asarray(image.rotate(t, Image.Resampling.BILINEAR))[8:-8, 8:-8] for t in TILTS]
    turned = [np.rot90(side, turns) for side in (grey, grey.T) for turns in range(4)]
    crops = np.array([_shrinking(*cuts) for cuts in product(CUTS, CUTS)])
    cropped = (crops @ grey)[:, None] @ crops.swapaxes(1, 2)
    return np.concatenate([_looks(whole @ np.array(turned + tilted) @ whole.T), _looks(cropped)])


def hash_distances(looks: Bytes, candidates: Bytes) -> Floats:
    """From each look to the nearest of the candidates."""
    signs = np.unpackbits(candidates, axis=1).T * np.float32(2) - 1
    blocks = np.array_split(looks, 1 + len(looks) // 1024)
    best = [((np.unpackbits(b, axis=1) * np.float32(2) - 1) @ signs).max(axis=1) for b in blocks]
    return np.asarray((1 - np.concatenate(best) / BITS) / 2)


def _shrinking(before: float, after: float) -> Floats:
    """To SIDE values along one axis, of which the shares `before` and `after` lie outside."""
    centres = ((np.arange(SIDE) + 0.5) / SIDE - before) / (1 - before - after)
    offsets = centres.clip(0, 1)[:, None] - (np.arange(GIVEN_SIDE) + 0.5) / GIVEN_SIDE
    weights = np.exp(-2 * (offsets * SIDE * (1 - before - after)) ** 2)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _looks(small: Floats) -> Bytes:
    small = small.reshape(-1, SIDE, SIDE)
    steps = [np.diff(small, axis=axis).reshape(len(small), -1) for axis in (1, 2)]
    edges = np.concatenate(steps, axis=1)
    # Faint edges count too, or all the parts on one rig would look alike. Noise does not.
    edges /= np.abs(edges) + np.abs(edges).mean(axis=1, keepdims=True) + 1e-3
    return np.packbits(edges @ _planes() > 0, axis=1)


@cache
def _planes() -> Floats:
    """From a hash, since NumPy may change what its generators give."""
    stream = shake_128(b"selftaught look").digest(2 * SIDE * (SIDE - 1) * BITS // 8)
    return np.unpackbits(np.frombuffer(stream, np.uint8)).reshape(-1, BITS) * np.float32(2) - 1
