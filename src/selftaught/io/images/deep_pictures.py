"""The TIFF, PNG and PPM files that Pillow refuses, garbles or cuts down to 8 bits."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import Image

from selftaught.core.arrays import Array
from selftaught.core.errors import UserError
from selftaught.core.limits import MAX_PICTURE_PIXELS, TOO_LARGE
from selftaught.io.images.pixel_values import is_transparency

WHITE_IS_ZERO, BLACK_IS_ZERO, RGB, PALETTE, CMYK = 0, 1, 2, 3, 5  # photometric interpretations
PILLOW_COMPRESSIONS = {1, 2, 3, 4, 5, 6, 7, 8, 32771, 32773, 32809, 32946}  # that it can read
PREMULTIPLIED = 1
RAW = "it is a camera's raw file. Export it as JPEG or TIFF, with darktable for example"

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # it reports every odd tag


class Page(NamedTuple):
    """One picture in a TIFF. Channels beyond the first three count as further pages."""

    stored: Any
    values: Array | None = None  # of one such channel, or of the first three


def is_tiff(file: IO[bytes]) -> bool:
    """Return whether an open file starts as a TIFF or BigTIFF does."""
    start = file.read(4)
    file.seek(0)
    return start in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


@contextmanager
def tiff_pages(file: IO[bytes]) -> Iterator[list[Page]]:
    """Yield a TIFF's pages, without thumbnails, masks, and the smaller levels of a pyramid."""
    from tifffile import TiffFile

    with TiffFile(file) as tiff:
        stored = [page.aspage() for page in tiff.pages]
        full = [page for page in stored if not (page.is_reduced or page.is_mask)]
        if stored[0].is_dng or (not full and stored[0].subifds):
            raise UserError(RAW)
        widest = max(page.imagewidth for page in full or stored)
        full = [page for page in full or stored if page.imagewidth > 0.6 * widest]
        for page in full:
            area = page.imagewidth * page.imagelength
            if area * max(1, page.samplesperpixel // 4) > MAX_PICTURE_PIXELS:
                raise UserError(TOO_LARGE)
        yield [part for page in full for part in _parts(page)]


def tiff_values(page: Page) -> Array | None:
    """Return a page's values (height, width, channels).

    Gives None for the usual 8-bit pictures, palettes and CMYK, which Pillow does well.
    """
    stored = page.stored
    kind = stored.photometric
    if page.values is not None:
        return page.values
    is_plain = stored.dtype in (np.uint8, bool) or kind not in (WHITE_IS_ZERO, BLACK_IS_ZERO, RGB)
    is_big_endian_big = stored.parent.is_bigtiff and stored.parent.byteorder == ">"
    if is_plain and stored.compression in PILLOW_COMPRESSIONS and not is_big_endian_big:
        return None
    values = _decoded(stored)
    if kind == PALETTE:
        return np.asarray(stored.colormap.T[values[..., 0]] >> 8, np.uint8)
    if kind == CMYK:
        size = values.shape[1::-1]
        return np.asarray(Image.frombytes("CMYK", size, values.tobytes()).convert("RGB"))
    return values


def _parts(page: Any) -> list[Page]:
    channels, kind = page.samplesperpixel, page.photometric
    if kind not in (WHITE_IS_ZERO, BLACK_IS_ZERO, RGB) or channels == (3 if kind == RGB else 1):
        return [Page(page)]
    values = _decoded(page)
    if channels in (2, 4) and any(page.extrasamples) and is_transparency(values):
        return [Page(page, _on_white(values, page.extrasamples[-1] == PREMULTIPLIED))]
    first = 3 if channels >= 3 else 1
    return [Page(page, part) for part in np.split(values, range(first, channels), axis=2)]


def _decoded(page: Any) -> Array:
    planes, _, height, width, _ = page.shaped
    stored = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    values = np.moveaxis(stored, 0, 2).reshape(height, width, -1) if planes > 1 else stored[0]
    if page.photometric == WHITE_IS_ZERO:
        values = (2**page.bitspersample - 1 if values.dtype.kind == "u" else 1) - values
    return np.asarray(255 * values, np.uint8) if page.dtype == bool else np.asarray(values)


def deep_colour(image: Image.Image, file: IO[bytes]) -> Array | None:
    """Return the values (height, width, channels) of a PNG or PPM with over 8 bits a colour.

    Pillow would keep only 8. Gives None for any other picture.
    """
    tiles = getattr(image, "tile", None)
    decoder, _, offset, arguments = tiles[0] if tiles else ("", (), 0, (0,))
    if image.format == "PNG" and image.mode != "I;16" and ";16" in str(arguments):
        from imagecodecs import png_decode

        file.seek(0)
        values: Array = png_decode(file.read())
        return _on_white(values) if values.shape[2] in (2, 4) else values
    if image.mode == "RGB" and decoder in ("ppm", "ppm_plain") and arguments[-1] > 255:
        white = arguments[-1]
        file.seek(offset)
        content = file.read()
        flat = np.frombuffer(content, ">u2") if decoder == "ppm" else np.array(content.split(), int)
        scaled = np.round(flat[: 3 * image.height * image.width] * np.float32(65535 / white))
        return np.asarray(scaled, np.uint16).reshape(image.height, image.width, 3)
    return None


def _on_white(values: Array, is_premultiplied: bool = False) -> Array:
    full = np.iinfo(values.dtype).max if values.dtype.kind in "ui" else 1
    alpha = values[..., -1:] / np.float32(full)
    blended: Array = values[..., :-1] * (1 if is_premultiplied else alpha) + full * (1 - alpha)
    return (blended if full == 1 else blended.round().clip(max=full)).astype(values.dtype)
