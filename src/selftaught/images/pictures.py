"""Picture files, decoded as a person sees them."""

import os
import warnings

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from selftaught.core.arrays import Array, Bytes
from selftaught.core.errors import UserError
from selftaught.images.limits import MAX_PICTURE_PIXELS
from selftaught.images.values import byte_scale, to_bytes

SUFFIXES = {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".tif", ".tiff", ".webp"}
FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP")
ORIENTATION = 0x0112  # the EXIF tag
LIGHT_INK = 200  # transparent drawings brighter than this would vanish on white

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # our limit is higher


class Unreadable(UserError):
    """One picture cannot be read. Others may be fine."""


def read_picture(path: str | os.PathLike[str], at_least: int | None = None) -> Bytes:
    """Bytes of shape (height, width, 1 or 3).

    A JPEG is decoded at a fraction of its size, far faster, if that leaves `at_least` a side.
    """
    too_large = f"it has over {MAX_PICTURE_PIXELS:,} pixels. Scale it down"
    try:
        # Given a name, Pillow maps a plain grey TIFF into memory, and garbles it if it is rotated.
        with open(path, "rb") as file, Image.open(file, formats=FORMATS) as image:
            if image.width * image.height > MAX_PICTURE_PIXELS:
                raise UserError(too_large)
            if at_least:
                image.draft(None, (at_least, at_least))
            return as_seen(image)
    except Image.DecompressionBombError:
        cause = too_large
    except UnidentifiedImageError:
        cause = "it is not a PNG, JPEG, BMP, TIFF or WebP picture. Replace or remove it"
    except UserError as error:
        cause = str(error).rstrip(".")
    except Exception as error:  # Pillow's decoders raise many types on damaged files
        cause = f"{getattr(error, 'strerror', None) or error}. Replace or remove it"
    raise Unreadable(f"{path}: cannot be read: {cause}.")


def as_seen(image: Image.Image) -> Bytes:
    """Upright, opaque and 8 bits deep: (height, width, 1 or 3)."""
    image.load()
    could_be_rotated = image.format != "PNG" or image.info  # asking is slow for a tiny PNG
    if could_be_rotated and image.getexif().get(ORIENTATION, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        pixels = _eight_bits(np.asarray(image))
    elif image.has_transparency_data:
        pixels = opaque(np.asarray(image.convert("RGBA")))
    else:
        pixels = np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))
    return pixels.reshape(image.height, image.width, -1)


def _eight_bits(values: Array) -> Bytes:
    if values.dtype.kind != "f" and values.min() >= 0 and values.max() < 2**16:
        return to_bytes(values, 1 / 257)
    return to_bytes(values, byte_scale(values.dtype, values.min(), values.max(), "the picture"))


def opaque(rgba: Bytes) -> Bytes:
    """Lay a transparent image on white, or on black if all that it shows is white."""
    image = Image.fromarray(rgba)
    shown = np.asarray(image.convert("L"))[rgba[..., 3] > 0]
    backdrop = "black" if shown.size and shown.min() > LIGHT_INK else "white"
    flat = Image.alpha_composite(Image.new("RGBA", image.size, backdrop), image)
    return np.asarray(flat.convert("RGB"))
