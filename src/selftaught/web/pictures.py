"""Images and heat maps, encoded as files that a browser shows."""

import os
from contextlib import suppress
from io import BytesIO

from selftaught.active_learning.pile import Pile
from selftaught.core.arrays import Bytes, Floats
from selftaught.inference.overlays import as_picture, overlay
from selftaught.io.images.packing import unpack
from selftaught.io.images.picture_files import Unreadable, file_and_page, read_picture
from selftaught.io.images.view import View

THUMBNAIL_SIDE = 480
SIDES = {"medium": 1200, "large": 4096}


def picture(pile: Pile, entry: int, side: int, view: View, since: float) -> tuple[bytes, str]:
    """Return an entry's original picture, at most `side` across, and its media type.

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
    file = BytesIO()
    image.save(file, kind, quality=90)
    return file.getvalue(), f"image/{kind}"


def anomaly_map_png(pile: Pile, entry: int) -> bytes:
    """Return an entry's anomaly map as a PNG."""
    return heat_map_png(pile.anomalies.heat_map(pile.catalog.rows[entry]))


def heat_map_png(heat: Floats) -> bytes:
    """Return a heat map (height, width) as a PNG that the page stretches over the image."""
    scale = max(1, THUMBNAIL_SIDE // max(heat.shape))
    height, width = heat.shape
    file = BytesIO()
    overlay(heat, (scale * width, scale * height)).save(file, "png")
    return file.getvalue()
