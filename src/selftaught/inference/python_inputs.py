"""Images as a Python caller hands them over."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from io import BytesIO
from typing import IO, Any

import numpy as np
from PIL import Image

from selftaught.core.arrays import Array, Bytes
from selftaught.core.blocks import Rows, rows_per_block
from selftaught.core.errors import UserError
from selftaught.io.images.originals import Original
from selftaught.io.images.picture_files import as_seen, read_picture
from selftaught.io.images.pixel_values import (
    BYTES,
    UNIT,
    array_range,
    is_one_image,
    to_bytes,
    with_image_axes,
)
from selftaught.io.images.view import View, with_channels
from selftaught.tasks.answer import Size

OneImage = Array | Image.Image | str | os.PathLike[str] | bytes | IO[bytes]
Images = OneImage | Iterable[OneImage]
Block = tuple[Bytes, Size, Iterable[Original]]


def viewed_blocks(images: Images, view: View) -> Iterator[Block]:
    """Yield blocks of the images as the model sees them, each with the size that its images had,
    and with their originals."""
    if isinstance(images, bytes | bytearray | memoryview):
        images = BytesIO(images)
    if isinstance(images, Image.Image | str | os.PathLike) or hasattr(images, "read"):
        yield _picture_block(images, view)
    elif hasattr(images, "__array__") and np.asarray(images).dtype.kind not in "OU":
        yield from _array_blocks(np.asarray(images), view)
    else:
        for image in images:
            is_number_list = isinstance(image, list | tuple)
            if is_number_list or isinstance(image, np.ndarray):
                yield from _array_blocks(np.asarray(image)[None], view)
            else:
                yield from viewed_blocks(image, view)


def _picture_block(given: Any, view: View) -> Block:
    is_path = isinstance(given, str | os.PathLike)
    if isinstance(given, Image.Image):
        picture = as_seen(given)
        original = Original(
            picture.size, lambda: with_channels(picture.bytes(view.pixel_range), view.channels)
        )
    else:
        file = os.fspath(given) if is_path else given.read()  # a stream can be read only once
        content = file if is_path else BytesIO(file)
        if not is_path:
            content.name = getattr(given, "name", "the picture")
        picture = read_picture(content, view.useful_side, view.page)
        original = Original.of_file(file, picture.size, view)
    if fault := view.fault(picture.size, picture.values.dtype != np.uint8):
        raise UserError(f"{given if is_path else 'The picture'}: {fault}")
    return view.of_picture(picture)[None], picture.size, [original]


def _array_blocks(array: Array, view: View) -> Iterator[Block]:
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
        pixels = to_bytes(block.read(), pixel_range)
        originals = map(partial(Original.of_pixels, channels=view.channels), pixels)
        yield view(pixels), array.shape[1:3], originals
