"""An image by its id, as a file that a browser shows."""

import os
from contextlib import suppress
from io import BytesIO

from PIL import Image

from selftaught.core.arrays import Bytes
from selftaught.images.pictures import Unreadable, read_picture
from selftaught.images.values import PixelRange
from selftaught.labeling.pile import Pile

SMALL, LARGE = 360, 1600


def picture(
    pile: Pile, entry: int, side: int, pixel_range: PixelRange | None, since: float
) -> tuple[bytes, str]:
    """The original, at most `side` across, and its media type.

    What the model sees stands in for an array's image, and for a file that is gone or was
    touched after `since`, which may now be another image.
    """
    catalog = pile.catalog
    pixels: Bytes = pile.store.images.pixels.array[catalog.rows[entry]]
    if not catalog.counts[catalog.files_of([entry])[0]]:
        (path,) = catalog.names([entry])
        with suppress(Unreadable, OSError):
            if os.stat(path).st_ctime < since:
                pixels = read_picture(path, side).bytes(pixel_range)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image.thumbnail((side, side))
    kind = "png" if max(image.size) <= 128 else "jpeg"
    image.save(file := BytesIO(), kind, quality=90)
    return file.getvalue(), f"image/{kind}"
