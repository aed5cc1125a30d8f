"""The TIFF and PNG files that Pillow refuses, garbles or cuts down to 8 bits."""

import logging
from typing import IO, Any

import numpy as np
from PIL import Image

from selftaught.core.arrays import Array
from selftaught.core.errors import UserError
from selftaught.images.limits import MAX_PICTURE_PIXELS, TOO_LARGE
from selftaught.images.transparency import is_transparency

WHITE_IS_ZERO, BLACK_IS_ZERO, RGB = 0, 1, 2  # TIFF's photometric interpretations

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # it reports every odd tag


def is_tiff(file: IO[bytes]) -> bool:
    start = file.read(4)
    file.seek(0)
    return start in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def read_tiff(file: IO[bytes]) -> tuple[Array | None, int, str]:
    """The first page's values, its orientation, and a note on what was left out.

    The values are None for palettes, CMYK and plain 8-bit pictures, which Pillow does well.
    """
    from tifffile import TiffFile

    with TiffFile(file) as tiff:
        page: Any = tiff.pages.first
        has_more = any(not other.aspage().is_reduced for other in tiff.pages[1:3])
        note = "have several pages, and only the first is read" if has_more else ""
        channels, kind = page.samplesperpixel, page.photometric
        if page.imagewidth * page.imagelength * max(1, channels // 4) > MAX_PICTURE_PIXELS:
            raise UserError(TOO_LARGE)
        is_plain = page.dtype in (np.uint8, bool) and channels == (3 if kind == RGB else 1)
        if is_plain or kind not in (WHITE_IS_ZERO, BLACK_IS_ZERO, RGB):
            return None, 1, note
        planes, _, height, width, _ = page.shaped
        stored = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        values = np.moveaxis(stored, 0, 2).reshape(height, width, -1) if planes > 1 else stored[0]
        if kind == WHITE_IS_ZERO:
            is_unsigned = values.dtype.kind == "u"
            values = (2**page.bitspersample - 1 if is_unsigned else 1) - values
        if channels in (2, 4) and any(page.extrasamples) and is_transparency(values):
            values = _on_white(values)
        elif channels not in (1, 3):
            values = values[..., : 3 if channels > 3 else 1]
            note = note or f"have {channels} channels, of which {values.shape[2]} are read"
        return values, int(page.tags.valueof("Orientation", 1)), note


def is_deep_colour_png(image: Image.Image) -> bool:
    tiles = getattr(image, "tile", [])
    return image.format == "PNG" and image.mode != "I;16" and ";16" in str(tiles[0][3])


def read_png(file: IO[bytes]) -> Array:
    from imagecodecs import png_decode

    file.seek(0)
    values: Array = png_decode(file.read())
    return _on_white(values) if values.shape[2] in (2, 4) else values


def _on_white(values: Array) -> Array:
    full = np.iinfo(values.dtype).max if values.dtype.kind in "ui" else 1
    cover = values[..., -1:] / np.float32(full)
    blended: Array = values[..., :-1] * cover + full * (1 - cover)
    return (blended if full == 1 else blended.round()).astype(values.dtype)
