"""Turned copies of an image, for parts that arrive at any angle."""

import numpy as np
from PIL import Image

from selftaught.core.arrays import Bytes
from selftaught.io.images.packing import repacked, unpack

ANGLES = range(45, 360, 45)
MOST_IMAGES = 12  # more show the angles by themselves


def rotated(image: Bytes, angle: float) -> Bytes:
    """Rotate an image at its own size. The corners are filled with its mirror image."""
    pixels = unpack(image)
    height, width, channels = pixels.shape
    margin = max(height, width) // 2
    wide = np.pad(pixels, [(margin, margin), (margin, margin), (0, 0)], "symmetric")
    picture = Image.fromarray(wide[..., 0] if channels == 1 else wide).rotate(
        angle, Image.Resampling.BICUBIC
    )
    middle = np.asarray(picture)[margin : margin + height, margin : margin + width]
    return repacked(image, middle.reshape(pixels.shape))
