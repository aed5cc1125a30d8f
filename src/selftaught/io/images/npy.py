"""NumPy's .npy and .npz files, read in blocks and never unpickled."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import IO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy_format

from selftaught.core.errors import UserError
from selftaught.io.images.stack import Opener, StoredArray, in_memory, naming_damage, streamed

MAX_COLUMN_MAJOR_BYTES = 2**30  # in an .npz, such an array cannot be read in blocks


def read_npy(path: Path) -> StoredArray:
    """Return the array of an .npy file, without loading it."""
    return _read(str(path), lambda: path.open("rb"), path.stat().st_size, path)


def read_npz(path: Path) -> dict[str, StoredArray]:
    """Return the arrays of an .npz file by name, without loading them."""

    @contextmanager
    def member(filename: str) -> Iterator[IO[bytes]]:
        with ZipFile(path) as archive, archive.open(filename) as stream:
            yield stream

    with naming_damage(str(path)), ZipFile(path) as archive:
        sizes = {info.filename: info.file_size for info in archive.infolist()}
    return {
        name[:-4]: _read(f"{path}:{name[:-4]}", partial(member, name), size)
        for name, size in sizes.items()
        if name.endswith(".npy")
    }


def _read(name: str, opener: Opener, max_bytes: int, own_file: Path | None = None) -> StoredArray:
    with naming_damage(name), opener() as stream:
        try:
            if npy_format.read_magic(stream) == (1, 0):
                shape, column_major, dtype = npy_format.read_array_header_1_0(stream)
            else:
                shape, column_major, dtype = npy_format.read_array_header_2_0(stream)
        except (ValueError, TokenError):
            raise UserError(f"{name}: is not a NumPy array. Save it with numpy.save.") from None
        offset = stream.tell()
    if dtype.hasobject:
        raise UserError(
            f"{name}: holds pickled Python objects, which are never loaded. "
            "Save images as numbers, and labels as numbers or with astype(str)."
        )
    array = streamed(name, shape or (1,), dtype, opener, offset, max_bytes)
    if not column_major:
        return array
    if own_file:
        return in_memory(name, np.load(own_file, mmap_mode="r"))
    if prod(shape) * dtype.itemsize > MAX_COLUMN_MAJOR_BYTES:
        raise UserError(f"{name}: is in Fortran order and over 1 GB. Save it as its own .npy file.")
    return in_memory(name, array.read().reshape(shape[::-1]).T)
