"""Deskewing: removing slant, which varies between writers and says little about the class."""

import numpy as np

from selftaught.core.arrays import Floats


def deskew(images: Floats) -> Floats:
    """Shift each row of the images (n, height, width, channels) sideways, so that the bright
    pixels' x no longer correlates with their y."""
    _, height, width, _ = images.shape
    origin = sampling_positions(images, height, width)[..., None]
    left = np.floor(origin)
    before = np.take_along_axis(images, left.astype(int), axis=2)
    after = np.take_along_axis(images, np.ceil(origin).astype(int), axis=2)
    return np.asarray(before + (origin - left) * (after - before))


def sampling_positions(images: Floats, height: int, width: int) -> Floats:
    """Return the x (n, height, width) in its own row from which each deskewed pixel comes."""
    mass = images.mean(axis=3)
    row_mass = mass.sum(axis=2)
    y, x = np.arange(height, dtype=np.float32), np.arange(width, dtype=np.float32)
    dy = y - (row_mass @ y / (row_mass.sum(axis=1) + 1e-6))[:, None]
    slant = np.vecdot(mass @ x, dy) / (np.vecdot(row_mass, dy**2) + 1e-3)
    shifts = slant.clip(-1, 1)[:, None] * dy
    positions: Floats = (x + shifts[:, :, None]).clip(0, width - 1)
    return positions
