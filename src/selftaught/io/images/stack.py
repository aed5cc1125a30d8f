"""What the readers return: pictures, and stacks of images that are read in blocks."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from selftaught.core.arrays import Array, Bytes
from selftaught.core.blocks import rows_per_block
from selftaught.core.errors import UserError
from selftaught.core.limits import MAX_ARRAY_BYTES, MAX_ARRAY_IMAGES, MAX_PICTURE_PIXELS
from selftaught.io.images import pixel_values as values
from selftaught.io.images.pixel_values import PixelRange, is_one_image, with_image_axes

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


@dataclass(frozen=True)
class StoredArray:
    """An array in a file. `blocks` reads it from the start, some rows at a time."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    blocks: Callable[[], Iterator[Array]]

    def __post_init__(self) -> None:
        if (
            min(self.shape) < 0
            or self.shape[0] > MAX_ARRAY_IMAGES
            or prod(self.shape[1:]) > 4 * MAX_PICTURE_PIXELS
            or prod(self.shape) * self.dtype.itemsize > MAX_ARRAY_BYTES
        ):
            raise UserError(
                f"{self.name}: its header claims shape {self.shape}, past the limit of "
                f"{MAX_ARRAY_IMAGES:,} images, {MAX_PICTURE_PIXELS:,} pixels each and 1 TB in all. "
                "If it is not damaged, split it."
            )

    def read(self) -> Array:
        """Load the whole array."""
        return np.concatenate([np.empty((0, *self.shape[1:]), self.dtype), *self.blocks()])


class Picture(NamedTuple):
    """One picture file, with what its folders say about it."""

    path: str
    label: str = ""  # empty when it has none
    is_test: bool = False  # in the source's own test set


@dataclass(frozen=True)
class Stack:
    """The images of one array or table."""

    array: StoredArray
    labels: Array | None = None  # text, empty where an image has none
    is_test: bool = False

    def __post_init__(self) -> None:
        if self.array.dtype.kind not in "buif":
            raise UserError(
                f"{self.array.name}: holds {self.array.dtype}, not pixels. Save bytes or floats."
            )

    def __len__(self) -> int:
        return 1 if is_one_image(self.array.shape) else self.array.shape[0]

    @property
    def size(self) -> tuple[int, ...]:
        """The height and width of its images."""
        shape = self.array.shape if is_one_image(self.array.shape) else self.array.shape[1:]
        return with_image_axes(np.empty((0, *shape)), self.array.name).shape[1:3]

    @cached_property
    def levels(self) -> PixelRange:
        """Its darkest and brightest values. The whole array decides: one dark block must not."""
        each = []
        for block in self.array.blocks():
            if block.dtype == np.uint8 and block.max() > values.NEARLY_BLACK:
                return values.BYTES
            if not np.isfinite(block).all():
                raise UserError(
                    f"{self.array.name}: some pixels are NaN or infinite. Replace or remove them."
                )
            each.append(values.extremes(block))
        return min(low for low, _ in each), max(high for _, high in each)

    @property
    def is_deep(self) -> bool:
        """True if its values run neither from 0 to 1 nor to 255, so that a range must be chosen."""
        is_usual = values.fitting_range(*self.levels) in (values.UNIT, values.BYTES)
        return not (is_usual and values.standard_range(self.array.dtype, *self.levels))

    def blocks(self, chosen: PixelRange | None = None) -> Iterator[tuple[Bytes, Array]]:
        """Yield bytes (n, height, width, channels), each with the `content` that gives their
        ids."""
        array = self.array
        low, high = self.levels
        used = values.array_range(array.dtype, low, high, chosen, array.name)
        standard = values.standard_range(array.dtype, low, high)
        for block in [array.read()[None]] if is_one_image(array.shape) else array.blocks():
            images = with_image_axes(block, array.name)
            yield values.to_bytes(images, used), values.content(images, standard, high)


Entry = Picture | Stack


def in_memory(name: str, array: Array) -> StoredArray:
    """Return an array that is loaded or memory-mapped, as a `StoredArray`."""

    def blocks() -> Iterator[Array]:
        step = rows_per_block(array.shape[1:])
        return (np.asarray(array[start : start + step]) for start in range(0, len(array), step))

    return StoredArray(name, array.shape, array.dtype, blocks)


def streamed(
    name: str,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    opener: Opener,
    offset: int,
    max_bytes: int,
) -> StoredArray:
    """Return the row-major array that starts at `offset` in a stream of at most `max_bytes`."""
    truncated = UserError(
        f"{name}: is truncated: its header claims shape {shape}, which is more than the file "
        "holds. Copy or download it again."
    )
    if offset + prod(shape) * dtype.itemsize > max_bytes:
        raise truncated

    def blocks() -> Iterator[Array]:
        step = rows_per_block(shape[1:])
        row_bytes = prod(shape[1:]) * dtype.itemsize
        with naming_damage(name), opener() as stream:
            stream.read(offset)
            for start in range(0, shape[0], step):
                rows = min(step, shape[0] - start)
                content = stream.read(rows * row_bytes)
                if len(content) < rows * row_bytes:
                    raise truncated
                yield np.frombuffer(content, dtype).reshape(rows, *shape[1:])
            if stream.read(1):  # reaching the end also checks a compressed stream's checksum
                raise UserError(
                    f"{name}: holds more data than its header's shape {shape}. "
                    "Copy or download it again."
                )

    return StoredArray(name, shape, dtype, blocks)


@contextmanager
def naming_damage(name: str) -> Iterator[None]:
    """Turn the errors of a damaged or truncated file into a message that names it."""
    try:
        yield
    except (EOFError, zlib.error, BadZipFile, OSError) as error:
        if getattr(error, "errno", None):  # the system's complaint, not the content's fault
            raise
        raise UserError(
            f"{name}: is damaged or truncated ({error}). Copy or download it again."
        ) from None
