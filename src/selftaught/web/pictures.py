"""An image by its id, as a file that a browser shows."""

import os
from contextlib import suppress
from io import BytesIO

from selftaught.active_learning.pile import Pile
from selftaught.core.arrays import Bytes, Floats
from selftaught.inference.overlays import as_picture, overlay
from selftaught.io.images.packing import unpack
from selftaught.io.images.picture_files import Unreadable, file_and_page, read_picture
from selftaught.io.images.view import View

SMALL, SIDES = 480, {"medium": 1200, "large": 4096}


def picture(pile: Pile, entry: int, side: int, view: View, since: float) -> tuple[bytes, str]:
    """The original, at most `side` across, and its media type.

    What the model sees stands in for an array's image, and for a file that is gone or was
    touched after `since`, which may now be another image.
    """
    catalog = pile.catalog
    pixels: Bytes = unpack(pile.store.images.pixels.array[catalog.rows[entry]])
    if not catalog.counts[catalog.files_of([entry])[0]]:
        (path,) = catalog.names([entry])
        with suppress(Unreadable, OSError):
            status = os.stat(file_and_page(path)[0])  # on Windows, st_ctime is its creation
            if max(status.st_ctime, status.st_mtime) < since:
                pixels = read_picture(path, side, view.page).bytes(view.pixel_range)
    image = as_picture(pixels)
    image.thumbnail((side, side))
    kind = "png" if max(image.size) <= 128 else "jpeg"
    image.save(file := BytesIO(), kind, quality=90)
    return file.getvalue(), f"image/{kind}"


def oddness_map(pile: Pile, entry: int) -> bytes:
    return drawn_heat(pile.oddness.heat(pile.catalog.rows[entry]))


def drawn_heat(heat: Floats) -> bytes:
    """A PNG that the page stretches over the image."""
    scale = max(1, SMALL // max(heat.shape))
    overlay(heat, (scale * heat.shape[1], scale * len(heat))).save(file := BytesIO(), "png")
    return file.getvalue()
