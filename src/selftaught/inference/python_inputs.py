"""Images as a Python caller hands them over."""

import os
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import IO, Any

import numpy as np
from PIL import Image

from selftaught.core.arrays import Array, Bytes
from selftaught.core.blocks import Rows, rows_per_block
from selftaught.core.errors import UserError
from selftaught.io.images.picture_files import as_seen, read_picture
from selftaught.io.images.pixel_values import (
    BYTES,
    UNIT,
    array_range,
    is_one_image,
    to_bytes,
    with_image_axes,
)
from selftaught.io.images.view import View
from selftaught.tasks.answer import Size

OneImage = Array | Image.Image | str | os.PathLike[str] | bytes | IO[bytes]
Images = OneImage | Iterable[OneImage]


def viewed_blocks(images: Images, view: View) -> Iterator[tuple[Bytes, Size]]:
    """Yield blocks of the images as the model sees them, each with the size that its images had."""
    if isinstance(images, bytes | bytearray | memoryview):
        images = BytesIO(images)
    if isinstance(images, Image.Image | str | os.PathLike) or hasattr(images, "read"):
        is_open = isinstance(images, Image.Image)
        given: Any = images
        picture = as_seen(given) if is_open else read_picture(given, view.useful_side, view.page)
        if fault := view.fault(picture.size, picture.values.dtype != np.uint8):
            name = given if isinstance(given, str | os.PathLike) else "The picture"
            raise UserError(f"{name}: {fault}")
        yield view.of_picture(picture)[None], picture.size
    elif hasattr(images, "__array__") and np.asarray(images).dtype.kind not in "OU":
        yield from _array_blocks(np.asarray(images), view)
    else:
        for image in images:
            is_number_list = isinstance(image, list | tuple)
            if is_number_list or isinstance(image, np.ndarray):
                yield from _array_blocks(np.asarray(image)[None], view)
            else:
                yield from viewed_blocks(image, view)


def _array_blocks(array: Array, view: View) -> Iterator[tuple[Bytes, Size]]:
    if array.dtype.kind not in "buif":
        raise UserError(f"images: hold {array.dtype}, not pixels. Give bytes or floats.")
    if array.shape[-1:] == (np.prod(view.shape),) and array.ndim <= 2 and not view.detail:
        array = array.reshape(-1, *view.shape)
    elif array.shape == view.shape[:2] or is_one_image(array.shape):
        array = array[None]
    elif array.ndim == 2:
        raise UserError(
            f"images: shape {array.shape} is ambiguous: one image, or one in each row? "
            "Give shape (n, height, width), or a list of images."
        )
    array = with_image_axes(array, "images")
    pixel_range = BYTES
    if len(array):
        pixel_range = array_range(array.dtype, array.min(), array.max(), view.pixel_range, "images")
    if fault := view.fault(array.shape[1:3], pixel_range not in (UNIT, BYTES)):
        raise UserError(f"images: each {fault}")
    block_rows = min(rows_per_block(array.shape[1:]), rows_per_block(view.shape))
    for block in Rows(array).blocks(block_rows):
        yield view(to_bytes(block.read(), pixel_range)), array.shape[1:3]
