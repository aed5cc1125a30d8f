"""Decoded pictures, waiting in a file: their order is known only when all of them have an id."""

from collections.abc import Iterable, Iterator
from math import prod
from typing import IO

import numpy as np

from selftaught.compute.blocks import rows_per_block
from selftaught.core.arrays import Array, Bytes
from selftaught.core.progress import progress
from selftaught.formats.picture_cache import Decoded


class Spool:
    def __init__(self, file: IO[bytes], chunks: Iterable[list[Decoded]], count: int) -> None:
        self.file = file
        self.pictures: dict[str, Decoded] = {}  # by path, without their pixels
        self.offsets: dict[int, int] = {}  # by id
        file.seek(0)
        no_pixels = np.empty(0, np.uint8)
        with progress("images", count) as report:
            for chunk in chunks:
                for picture in chunk:
                    self.pictures[picture.path] = picture._replace(images=no_pixels)
                    if not picture.error and picture.id not in self.offsets:
                        self.offsets[picture.id] = file.tell()
                        file.write(picture.images.tobytes())
                report(len(self.pictures), "")

    def in_id_order(self, shape: tuple[int, ...]) -> Iterator[tuple[Bytes, Array]]:
        """Blocks of images, with their ids."""
        ids, step = sorted(self.offsets), rows_per_block(shape)
        for start in range(0, len(ids), step):
            block = ids[start : start + step]
            images = b"".join(self._read(id, prod(shape)) for id in block)
            yield np.frombuffer(images, np.uint8).reshape(-1, *shape), np.array(block, np.uint64)

    def _read(self, id: int, size: int) -> bytes:
        self.file.seek(self.offsets[id])
        return self.file.read(size)
