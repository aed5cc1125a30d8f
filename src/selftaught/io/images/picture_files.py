"""Decoding picture files as a person sees them: upright, opaque, and at their full depth."""

import os
import re
import warnings
from contextlib import suppress
from functools import cache
from io import BytesIO
from typing import IO

import numpy as np
from PIL import Image, UnidentifiedImageError

from selftaught.core.arrays import Array
from selftaught.core.errors import UserError
from selftaught.core.hashing import bytes_digest
from selftaught.core.limits import MAX_PICTURE_PIXELS, TOO_LARGE
from selftaught.io.images import deep_pictures as deep
from selftaught.io.images.coded_content import coded_content
from selftaught.io.images.pixel_values import Pixels, is_transparency, opaque
from selftaught.io.images.video import is_video, read_frame

# Pillow knows more, but some of those run other programs or take any file for a picture.
COMMON_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM")
RARER_FORMATS = ("TIFF", "WEBP", "AVIF", "HEIF", "JPEG2000", "PSD", "PCX", "QOI", "TGA")
LOSSY_FORMATS = ("JPEG", "MPO", "AVIF", "HEIF", "JPEG2000")
ORIENTATION = 0x0112  # the EXIF tag
RAW_SUFFIXES = {
    ".dng",
    ".nef",
    ".nrw",
    ".cr2",
    ".cr3",
    ".arw",
    ".orf",
    ".rw2",
    ".raf",
    ".pef",
    ".srw",
}
HUGE_PIXELS = 25_000_000
PAGE_IN_NAME = re.compile(r"(?s)(.+)\[(\d{1,9})\]")

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # our limit is higher
warnings.filterwarnings("ignore", module=r"PIL\.(Tiff|Jpeg)ImagePlugin")  # odd metadata


class Unreadable(UserError):
    """One picture cannot be read. Others may be fine."""


class SeveralPages(Unreadable):
    """A file has several pages, and only the user knows which to read."""


def read_picture(
    path: str | os.PathLike[str] | IO[bytes], at_least: int | None = None, page: int = 0
) -> Pixels:
    """Decode a picture from a path or an open file, or raise `Unreadable`.

    A JPEG is decoded at a fraction of its size, far faster, if that leaves `at_least` a side.
    `page` counts from 1. Without it, a file must have just one, or be named as in `stack.tif[0]`.
    """
    try:
        if not isinstance(path, str | os.PathLike):
            given, path = path, str(getattr(path, "name", "the picture"))
            return _read_open(BytesIO(given.read()), at_least, page)
        name, named_page = file_and_page(os.fspath(path))
        if os.path.splitext(name)[1].lower() in RAW_SUFFIXES:
            raise UserError(deep.RAW)
        if is_video(name):
            frame = read_frame(name, named_page - 1)
            return Pixels(frame, frame.shape[:2])
        # Given a name, Pillow maps a plain grey TIFF into memory, and garbles it if it is rotated.
        with open(name, "rb") as file:
            return _read_open(file, at_least, named_page or page)
    except SeveralPages as error:
        raise SeveralPages(f"{path}: {error}") from None
    except Image.DecompressionBombError:
        cause = TOO_LARGE
    except UnidentifiedImageError:
        cause = "it is damaged, or in no known picture format. Convert it to PNG, or remove it"
    except ModuleNotFoundError as error:
        cause = f"it needs {error.name}. Install that"
    except MemoryError:
        raise
    except UserError as error:
        cause = str(error).rstrip(".")
    except Exception as error:  # decoders raise many types on damaged files
        cause = f"{getattr(error, 'strerror', None) or error}. Replace or remove it"
    raise Unreadable(f"{path}: cannot be read: {cause}.")


def is_picture(path: str) -> bool:
    """Return whether a file's first bytes are those of a picture, whatever its name."""
    with suppress(Exception), open(path, "rb") as file:
        return deep.is_tiff(file) or bool(_opened(file))
    return False


def coded_id(path: str) -> int | None:
    """Return the id of a lossy picture, without decoding it, or None for any other file."""
    if os.path.isfile(path):  # a pipe would never end
        with suppress(Exception), open(path, "rb") as file, _opened(file) as image:
            return _coded_id(image, file)
    return None


def is_huge(path: str) -> bool:
    """Return whether decoding a file takes hundreds of megabytes. A JPEG is decoded small."""
    with suppress(Exception), open(file_and_page(path)[0], "rb") as file, _opened(file) as image:
        return image.format != "JPEG" and image.height * image.width > HUGE_PIXELS
    return False


def as_seen(image: Image.Image) -> Pixels:
    """Return the upright, opaque pixels of an open image, at its present frame."""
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


def file_and_page(path: str) -> tuple[str, int]:
    """Split `stack.tif[0]` into its file and its page, from 1. A plain path has page 0."""
    if path.endswith("]") and (match := PAGE_IN_NAME.fullmatch(path)) and not os.path.exists(path):
        return match[1], int(match[2]) + 1
    return path, 0


def count_pages(path: str) -> int:
    """Return a file's number of pages. One that cannot be read has 1, and is reported later."""
    with suppress(Exception), open(path, "rb") as file:
        if deep.is_tiff(file):
            with deep.tiff_pages(file) as pages:
                return len(pages)
        return _frames(_opened(file))
    return 1


def _read_open(file: IO[bytes], at_least: int | None, page: int) -> Pixels:
    frame = None
    if deep.is_tiff(file):
        with deep.tiff_pages(file) as pages:
            chosen = pages[_page_index(page, len(pages))]
            if (values := deep.tiff_values(chosen)) is not None:
                values = _upright(values, int(chosen.stored.tags.valueof("Orientation", 1)))
                return Pixels(values, values.shape[:2])
            frame = chosen.stored.index
    with _opened(file) as image:
        if frame is None:
            frame = _page_index(page, _frames(image))
        if frame:
            image.seek(frame)
        height, width = image.height, image.width
        if height * width > MAX_PICTURE_PIXELS:
            raise UserError(TOO_LARGE)
        if (values := deep.deep_colour(image, file)) is not None:
            values = _upright(values, _orientation(image))
            return Pixels(values, values.shape[:2])
        is_draft = at_least and image.draft(None, (at_least, at_least))
        seen = as_seen(image)
        size = seen.size
        if is_draft:
            size = (width, height) if _orientation(image) > 4 else (height, width)
        return Pixels(seen.values, size, None if frame else _coded_id(image, file))


def _coded_id(image: Image.Image, file: IO[bytes]) -> int | None:
    if image.format not in LOSSY_FORMATS:
        return None
    file.seek(0)
    return bytes_digest(coded_content(file.read(), _orientation(image)))


def _frames(image: Image.Image) -> int:
    return getattr(image, "n_frames", 1) if image.format in ("GIF", "PNG", "WEBP", "AVIF") else 1


def _page_index(page: int, count: int) -> int:
    if page > count:
        raise UserError(f"it has no page {page}. Lower `pages`, or leave the file out")
    if page < 1 < count:
        raise SeveralPages(
            f"has {count:,} pages, frames or channels. Set pages, or give --pages, to the one to "
            "read (from 1), or to all, which takes each as an image."
        )
    return max(0, page - 1)


def _opened(file: IO[bytes]) -> Image.Image:
    with suppress(UnidentifiedImageError):
        return Image.open(file, formats=COMMON_FORMATS)
    return Image.open(file, formats=_rarer_formats())


@cache
def _rarer_formats() -> tuple[str, ...]:
    from pillow_heif import register_heif_opener  # most runs never pay for this import

    register_heif_opener()
    Image.init()
    return tuple(name for name in RARER_FORMATS if name in Image.OPEN)


def _orientation(image: Image.Image) -> int:
    if image.format != "PNG" or image.info:  # asking is slow for a tiny PNG
        with suppress(Exception):  # odd EXIF must not cost the picture
            return int(image.getexif().get(ORIENTATION, 1))
    return 1


def _upright(values: Array, orientation: int) -> Array:
    """Apply an EXIF orientation to `values` (height, width, channels)."""
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    down, across = orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)
    return values[:: -1 if down else 1, :: -1 if across else 1]
