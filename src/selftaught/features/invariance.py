"""Invariance by augmentation: muting what changes in the features when an image is slightly moved,
since its class does not.

This draws the same shape in two hands closer together.
"""

from zlib import crc32

import numpy as np

from selftaught.core.arrays import Array, Floats, pixel_values

COPIES = 5000  # enough for the covariance of 500 components
# What each kind of move typically adds to [y x 1], in sides of the image, from its centre.
MOVES = (
    ((0.12, 0, 0), (0, 0, 0)),  # taller
    ((0, 0, 0), (0, 0.12, 0)),  # wider
    ((0, 0.17, 0), (-0.17, 0, 0)),  # turned
    ((0, 0, 0.035), (0, 0, 0)),  # higher
    ((0, 0, 0), (0, 0, 0.035)),  # further left
)
FLOOR = 0.05  # of the changes' mean variance: no direction is trusted without limit


def augmented(images: Array, seed: int) -> Floats:
    """Return a copy of each image (n, height, width, channels), with one kind of affine move. All
    kinds at once teach less."""
    from scipy.ndimage import affine_transform  # which imports slowly

    copies = pixel_values(images).copy()
    sides = np.array(images.shape[1:3])
    for copy in copies:
        # Seeded by the image itself, so that it does not matter which block it comes in.
        rng = np.random.default_rng([seed, crc32(copy.tobytes())])
        move = rng.normal() * rng.choice(MOVES)
        matrix = np.eye(2) + move[:, :2]
        offset = move[:, 2] * sides - move[:, :2] @ (sides - 1) / 2
        for plane in np.moveaxis(copy, 2, 0):
            plane[:] = affine_transform(plane, matrix, offset, order=1, mode="nearest")
    return copies


def nuisance_projection(changes: Floats) -> Floats:
    """Return the matrix after which `changes` (samples, features) are about as large in every
    direction."""
    variances, axes = np.linalg.eigh(np.asarray(changes.T @ changes, float))
    shares = variances.clip(min=0) / (variances.mean() + 1e-30)
    return np.asarray(axes / np.sqrt(shares + FLOOR), np.float32)
