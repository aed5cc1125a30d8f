"""IDX, the format of MNIST: two zero bytes, a type, a rank, the sizes, then the values."""

import gzip
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, cast

import numpy as np

from selftaught.core.errors import UserError
from selftaught.io.images.stack import StoredArray, naming_damage, streamed

NAME = re.compile(r"(.*?)[-._]idx\d[-._](?:ubyte|int)(?:\.gz)?", re.IGNORECASE)
TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
BEST_GZIP_RATIO = 1032


def is_gzipped(path: Path) -> bool:
    """Return whether a file's content is gzipped. Browsers unpack a download and keep its name."""
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def open_content(path: Path) -> IO[bytes]:
    """Open a file for reading bytes, and unpack it if it is gzipped."""
    return cast(IO[bytes], gzip.open(path)) if is_gzipped(path) else path.open("rb")


def read_idx(path: Path) -> StoredArray:
    """Read the header of an IDX file, and return its array without loading it."""
    with naming_damage(str(path)), open_content(path) as stream:
        magic = stream.read(4).ljust(4, b"\xff")
        sizes = stream.read(4 * magic[3])
    if magic[:2] != b"\0\0" or magic[2] not in TYPES or not sizes or len(sizes) < 4 * magic[3]:
        raise UserError(f"{path}: does not start with an IDX header. Copy or download it again.")
    shape = tuple(np.frombuffer(sizes, ">u4").tolist())
    max_bytes = path.stat().st_size * (BEST_GZIP_RATIO if is_gzipped(path) else 1)
    dtype = np.dtype(TYPES[magic[2]])
    opener = partial(open_content, path)
    array = streamed(str(path), shape, dtype, opener, 4 + len(sizes), max_bytes)

    if path.name.lower().startswith("emnist") and len(shape) == 3:  # stored transposed
        return replace(
            array,
            shape=(shape[0], shape[2], shape[1]),
            blocks=lambda: (block.swapaxes(1, 2) for block in array.blocks()),
        )
    return array
