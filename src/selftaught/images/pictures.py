"""Picture files, decoded as a person sees them."""

import os
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import IO

import numpy as np
from PIL import Image, UnidentifiedImageError

from selftaught.core.arrays import Array, Bytes
from selftaught.core.errors import UserError
from selftaught.core.hashing import digest
from selftaught.images import deep
from selftaught.images.limits import MAX_PICTURE_PIXELS, TOO_LARGE
from selftaught.images.transparency import is_transparency, opaque
from selftaught.images.values import PixelRange, content, extremes, picture_range, to_bytes

# Pillow knows more, but some of those run other programs or take any file for a picture.
COMMON = ("JPEG", "PNG", "BMP", "GIF", "PPM")
RARER = ("TIFF", "WEBP", "AVIF", "HEIF", "JPEG2000", "PSD", "PCX", "QOI", "TGA")
LOSSY = ("JPEG", "MPO", "AVIF", "HEIF", "JPEG2000")  # decoders differ, so the file is the content
ORIENTATION = 0x0112  # the EXIF tag

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # our limit is higher
warnings.filterwarnings("ignore", module=r"PIL\.(Tiff|Jpeg)ImagePlugin")  # odd metadata


class Unreadable(UserError):
    """One picture cannot be read. Others may be fine."""


@dataclass(frozen=True)
class Pixels:
    """A picture, upright and opaque, at the depth of its file."""

    values: Array  # (height, width, 1 or 3)
    size: tuple[int, ...]  # its real height and width, which `values` may fall short of
    is_lossy: bool = False
    note: str = ""  # about what was left out

    def bytes(self, chosen: PixelRange | None = None) -> Bytes:
        return to_bytes(self.values, picture_range(self.values, chosen))

    def id(self) -> int:
        if self.values.dtype == np.uint8:
            return digest(self.values)
        own = picture_range(self.values, None)
        return digest(content(self.values, own, extremes(self.values)[1]))


def read_picture(path: str | os.PathLike[str], at_least: int | None = None) -> Pixels:
    """A JPEG is decoded at a fraction of its size, far faster, if that leaves `at_least` a side."""
    try:
        # Given a name, Pillow maps a plain grey TIFF into memory, and garbles it if it is rotated.
        with open(path, "rb") as file:
            return _read(file, at_least)
    except Image.DecompressionBombError:
        cause = TOO_LARGE
    except UnidentifiedImageError:
        cause = "it is damaged, or in no known picture format. Convert it to PNG, or remove it"
    except MemoryError:
        raise
    except UserError as error:
        cause = str(error).rstrip(".")
    except Exception as error:  # decoders raise many types on damaged files
        cause = f"{getattr(error, 'strerror', None) or error}. Replace or remove it"
    raise Unreadable(f"{path}: cannot be read: {cause}.")


def is_picture(path: str) -> bool:
    """By its first bytes, whatever its name."""
    with suppress(Exception), open(path, "rb") as file:
        return deep.is_tiff(file) or bool(_opened(file))
    return False


def as_seen(image: Image.Image) -> Pixels:
    """Of an open image, at its present frame."""
    image.load()
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
    elif image.has_transparency_data:
        values = np.asarray(image.convert("RGBA"))
        is_masked = image.format != "TIFF" or is_transparency(values)
        values = opaque(values) if is_masked else values[..., :3]
    else:
        values = np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))
    values = _upright(values.reshape(image.height, image.width, -1), _orientation(image))
    return Pixels(values, values.shape[:2])


def _read(file: IO[bytes], at_least: int | None) -> Pixels:
    note = ""
    if deep.is_tiff(file):
        values, orientation, note = deep.read_tiff(file)
        if values is not None:
            values = _upright(values, orientation)
            return Pixels(values, values.shape[:2], note=note)
    with _opened(file) as image:
        height, width = image.height, image.width
        if height * width > MAX_PICTURE_PIXELS:
            raise UserError(TOO_LARGE)
        if deep.is_deep_colour_png(image):
            values = _upright(deep.read_png(file), _orientation(image))
            return Pixels(values, values.shape[:2])
        if image.format in ("GIF", "PNG", "WEBP", "AVIF") and getattr(image, "is_animated", False):
            note = "have several frames, and only the first is read"
        is_draft = at_least and image.draft(None, (at_least, at_least))
        seen = as_seen(image)
        size = seen.size
        if is_draft:
            size = (width, height) if _orientation(image) > 4 else (height, width)
        return Pixels(seen.values, size, image.format in LOSSY, note)


def _opened(file: IO[bytes]) -> Image.Image:
    with suppress(UnidentifiedImageError):
        return Image.open(file, formats=COMMON)
    return Image.open(file, formats=_rarer_formats())


@cache
def _rarer_formats() -> tuple[str, ...]:
    from pi_heif import register_heif_opener  # most runs never pay for this import

    register_heif_opener()
    Image.init()
    return tuple(name for name in RARER if name in Image.OPEN)


def _orientation(image: Image.Image) -> int:
    if image.format != "PNG" or image.info:  # asking is slow for a tiny PNG
        with suppress(Exception):  # odd EXIF must not cost the picture
            return int(image.getexif().get(ORIENTATION, 1))
    return 1


def _upright(values: Array, orientation: int) -> Array:
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    down, across = orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)
    return values[:: -1 if down else 1, :: -1 if across else 1]
