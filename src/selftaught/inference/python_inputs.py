"""Images as a Python caller hands them over."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from io import BytesIO
from typing import IO, Any, TypeGuard, cast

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
    PixelRange,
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


def is_path(item: object) -> TypeGuard[str | os.PathLike[str]]:
    """Return whether this names a file or folder."""
    return isinstance(item, str | os.PathLike)


def listed(images: Any) -> list[Any]:
    """Return the items of a list of images. One image, path or array of pixels is one item."""
    is_one = isinstance(images, Image.Image | bytes | bytearray | memoryview)
    if is_one or is_path(images) or hasattr(images, "read") or _holds_pixels(images):
        return [images]
    if not isinstance(images, Iterable):
        raise UserError(f"images: is {images!r}. Give a folder, a list of pictures, or an array.")
    return list(images)


def pixels_of(image: Any, page: int) -> Array:
    """Return the values (height, width) or (height, width, channels) of one image in memory."""
    if isinstance(image, bytes | bytearray | memoryview):
        image = BytesIO(image)
    if isinstance(image, Image.Image):
        return as_seen(image).values
    return read_picture(image, None, page).values if hasattr(image, "read") else np.asarray(image)


def picture_bytes(image: Any, view: View, side: int) -> Bytes:
    """Return one image's own pixels (height, width, channels), to draw on. A file may be read at
    less than its size, down to `side`."""
    if isinstance(image, Image.Image):
        return as_seen(image).bytes(view.pixel_range)
    if isinstance(image, bytes | bytearray | memoryview):
        image = BytesIO(image)
    if is_path(image) or hasattr(image, "read"):
        return read_picture(image, side, view.page).bytes(view.pixel_range)
    return np.asarray(to_bytes(*_as_images(np.asarray(image), view))[0])


def viewed_blocks(images: Images, view: View) -> Iterator[Block]:
    """Yield blocks of the images as the model sees them, each with the size that its images had,
    and with their originals."""
    if isinstance(images, bytes | bytearray | memoryview):
        images = BytesIO(images)
    if isinstance(images, Image.Image | str | os.PathLike) or hasattr(images, "read"):
        yield _picture_block(images, view)
    elif _holds_pixels(images):
        yield from _array_blocks(np.asarray(images), view)
    else:
        for image in cast(Iterable[Any], images):
            is_number_list = isinstance(image, list | tuple)
            if is_number_list or isinstance(image, np.ndarray):
                yield from _array_blocks(np.asarray(image)[None], view)
            else:
                yield from viewed_blocks(image, view)


def _picture_block(given: Any, view: View) -> Block:
    has_name = is_path(given)
    if has_name and os.path.isdir(given):
        raise UserError(f"{given}: is a folder. Give a list of its pictures, or call `table`.")
    if isinstance(given, Image.Image):
        picture = as_seen(given)
        original = Original(
            picture.size, lambda: with_channels(picture.bytes(view.pixel_range), view.channels)
        )
    else:
        file = os.fspath(given) if has_name else given.read()  # a stream can be read only once
        content = file if has_name else BytesIO(file)
        if not has_name:
            content.name = getattr(given, "name", "the picture")
        picture = read_picture(content, view.useful_side, view.page)
        original = Original.of_file(file, picture.size, view)
    if fault := view.fault(picture.size, picture.values.dtype != np.uint8):
        raise UserError(f"{given if has_name else 'The picture'}: {fault}")
    return view.of_picture(picture)[None], picture.size, [original]


def _holds_pixels(images: Any) -> bool:
    return hasattr(images, "__array__") and np.asarray(images).dtype.kind not in "OU"


def _as_images(array: Array, view: View) -> tuple[Array, PixelRange]:
    """Return an array as (n, height, width, channels), with its values of black and white."""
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
    return array, pixel_range


def _array_blocks(array: Array, view: View) -> Iterator[Block]:
    array, pixel_range = _as_images(array, view)
    block_rows = min(rows_per_block(array.shape[1:]), rows_per_block(view.shape))
    for block in Rows(array).blocks(block_rows):
        pixels = to_bytes(block.read(), pixel_range)
        originals = map(partial(Original.of_pixels, channels=view.channels), pixels)
        yield view(pixels), array.shape[1:3], originals
