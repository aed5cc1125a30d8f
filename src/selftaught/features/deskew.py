"""Removing slant, which varies between writers and says little about the class."""

import numpy as np

from selftaught.core.arrays import Floats


def deskew(images: Floats) -> Floats:
    """Shift each row sideways, so that the bright pixels' x no longer correlates with their y."""
    _, height, width, _ = images.shape
    mass = images.mean(axis=3)
    row_mass = mass.sum(axis=2)
    y, x = np.arange(height, dtype=np.float32), np.arange(width, dtype=np.float32)
    dy = y - (row_mass @ y / (row_mass.sum(axis=1) + 1e-6))[:, None]
    slant = np.vecdot(mass @ x, dy) / (np.vecdot(row_mass, dy**2) + 1e-3)

    origin = (x + (slant.clip(-1, 1)[:, None] * dy)[..., None]).clip(0, width - 1)[..., None]
    left = np.floor(origin)
    before = np.take_along_axis(images, left.astype(int), axis=2)
    after = np.take_along_axis(images, np.ceil(origin).astype(int), axis=2)
    return np.asarray(before + (origin - left) * (after - before))
