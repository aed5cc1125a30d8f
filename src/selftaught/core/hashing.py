"""Hashes: of images, to order them and find copies, and of files, to notice changes."""

from collections.abc import Iterable
from hashlib import file_digest, sha256
from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array


def digest(array: Array) -> int:
    """Return a 64-bit hash of an array's bytes.

    Among millions of different images, a collision is a one-in-a-million event.
    """
    return bytes_digest(array.tobytes())


def bytes_digest(content: bytes) -> int:
    """Return the first 64 bits of the content's SHA-256."""
    return int.from_bytes(sha256(content).digest()[:8], "little")


def digests(rows: Array) -> Array:
    """Return the `digest` of each row, as uint64: (n, ...) → (n,)."""
    return np.array([digest(row) for row in rows], np.uint64)


def arrays_sha256(*arrays: Array) -> bytes:
    """Return one SHA-256 of several arrays' shapes, types and values."""
    total = sha256()
    for array in arrays:
        total.update(f"{array.shape} {array.dtype}".encode())
        total.update(np.ascontiguousarray(array).data)
    return total.digest()


def file_sha256(path: str | Path) -> str:
    """Return the SHA-256 of a file, in hexadecimal."""
    with open(path, "rb") as file:
        return file_digest(file, "sha256").hexdigest()


def files_digest(paths: Iterable[Path]) -> str:
    """Return one hash of several files' contents, in their order."""
    return sha256(" ".join(map(file_sha256, paths)).encode()).hexdigest()
