"""What becomes of a fourth channel."""

import numpy as np
from PIL import Image

from selftaught.core.arrays import Array, Bytes

LIGHT_INK = 200  # transparent drawings brighter than this would vanish on white


def opaque(rgba: Bytes) -> Bytes:
    """Lay a transparent image on white, or on black if all that it shows is white."""
    image = Image.fromarray(rgba)
    shown = np.asarray(image.convert("L"))[rgba[..., 3] > 0]
    backdrop = "black" if shown.size and shown.min() > LIGHT_INK else "white"
    flat = Image.alpha_composite(Image.new("RGBA", image.size, backdrop), image)
    return np.asarray(flat.convert("RGB"))


def is_transparency(image: Array) -> bool:
    """Whether the last channel masks the others. In TIFFs and arrays it may be a measurement,
    such as infrared, whatever the file says: tifffile marks any fourth channel as transparency."""
    colours, last = image[..., :-1], image[..., -1]
    if not np.ptp(colours, axis=(0, 1)).any():  # the drawing is all in the last channel
        return True
    full = np.iinfo(last.dtype).max if last.dtype.kind in "ui" else 1
    return bool(np.any(last == full) and np.mean((last == 0) | (last == full)) > 0.5)
