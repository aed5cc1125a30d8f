"""Hashes: of images, to order them and find copies, and of files, to notice changes."""

from collections.abc import Iterable
from hashlib import file_digest, sha256
from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array


def digest(array: Array) -> int:
    """64 bits: among millions of different images, two alike are a one-in-a-million event."""
    return bytes_digest(array.tobytes())


def bytes_digest(content: bytes) -> int:
    return int.from_bytes(sha256(content).digest()[:8], "little")


def digests(rows: Array) -> Array:
    return np.array([digest(row) for row in rows], np.uint64)


def file_sha256(path: str | Path) -> str:
    with open(path, "rb") as file:
        return file_digest(file, "sha256").hexdigest()


def files_digest(paths: Iterable[Path]) -> str:
    return sha256(" ".join(map(file_sha256, paths)).encode()).hexdigest()
