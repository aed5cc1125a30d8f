"""Hashes: of images, to order them and find copies, and of files, to notice changes."""

from collections.abc import Iterable
from hashlib import file_digest, sha256
from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array


def digest(array: Array) -> int:
    """64 bits: among millions of different images, two alike are a one-in-a-million event."""
    return int.from_bytes(sha256(array.tobytes()).digest()[:8], "little")


def digests(rows: Array) -> Array:
    return np.array([digest(row) for row in rows], np.uint64)


def files_digest(paths: Iterable[Path]) -> str:
    whole = sha256()
    for path in paths:
        with path.open("rb") as file:
            whole.update(file_digest(file, "sha256").digest())
    return whole.hexdigest()


def code_digest(*patterns: str) -> str:
    """Of the library's files that match the patterns."""
    library = Path(__file__).parents[1]
    return files_digest(sorted(file for pattern in patterns for file in library.glob(pattern)))
