"""Decoding large pictures once: what the model sees of each is cached by the hash of its file."""

import json
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, lru_cache
from importlib.metadata import version
from io import BytesIO
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Bytes
from selftaught.core.cache import Cache
from selftaught.core.code_version import code_digest
from selftaught.core.hashing import file_sha256
from selftaught.io.images.former_ids import former_ids
from selftaught.io.images.picture_files import (
    SeveralPages,
    Unreadable,
    file_and_page,
    is_huge,
    read_picture,
)
from selftaught.io.images.pixel_values import PixelRange, Pixels, extremes
from selftaught.io.images.view import View

DECODERS = ("pillow", "pillow-heif", "tifffile", "imagecodecs", "numpy")
SMALLEST_HUGE_FILE = 3000  # bytes: no huge picture compresses better

# Held for a huge picture, so that memory does not grow with the cores. Processes share theirs.
huge_picture_lock: AbstractContextManager[object] = nullcontext()


class Decoded(NamedTuple):
    """The result of decoding one picture file, or the reason why that failed."""

    path: str
    images: Bytes  # (1, *view.shape), or (tiles, *view.shape) if tiles were asked for
    id: int = 0
    size: tuple[int, ...] = ()  # before resizing
    levels: PixelRange = (0, 0)  # its darkest and brightest values
    is_deep: bool = False  # it has over 8 bits a value
    error: str = ""  # why it cannot be read
    is_fatal: bool = False  # even for an unlabeled picture

    @classmethod
    def failed(cls, path: str, error: str, is_fatal: bool = False) -> "Decoded":
        """Return the result for a picture that cannot be read."""
        return cls(path, np.empty(0, np.uint8), error=error, is_fatal=is_fatal)


def decode_pictures(
    paths: Sequence[str], view: View, tiles: int, folder: Path | None
) -> list[Decoded]:
    """Decode the pictures for a view, or up to `tiles` tiles of each, with a cache in `folder`."""
    store = Cache(folder, "pixels", _code() if folder else "", f"{view} {tiles}")
    results, fresh = [], []
    for path in paths:
        try:
            size = _file_size(path)
            # A small file is decoded as quickly as it is looked up, and takes less room.
            key = _file_hash(path) if folder and size > prod(view.shape) else b""
            if key and (stored := store.get(key)):
                results.append(_deserialised(path, stored, view))
                continue
            needs_lock = size > SMALLEST_HUGE_FILE and is_huge(path)
            with huge_picture_lock if needs_lock else nullcontext():
                result = _decoded(path, view, tiles)
            results.append(result)
            if key:
                fresh.append((key, result))
        except Unreadable as error:
            results.append(Decoded.failed(path, str(error), isinstance(error, SeveralPages)))
    if fresh:
        store.put((key, _serialised(result)) for key, result in fresh)
    return _with_former_ids(results)


def _with_former_ids(pictures: list[Decoded]) -> list[Decoded]:
    former = former_ids()
    return [each._replace(id=former[each.id]) if each.id in former else each for each in pictures]


@cache
def _code() -> str:
    return " ".join([code_digest("core", "io/images"), *map(version, DECODERS)])


def _file_size(path: str) -> int:
    try:
        return os.stat(file_and_page(path)[0]).st_size
    except OSError:
        return 0  # decoding says why


def _file_hash(path: str) -> bytes:
    name, page = file_and_page(path)
    try:
        if page:
            return _stack_hash(name, os.stat(name).st_mtime_ns) + b"%d" % page
        return bytes.fromhex(file_sha256(name))
    except OSError as error:
        raise Unreadable(f"{path}: cannot be read: {error.strerror}. Check it.") from None


@lru_cache(1)  # its pages come one after another
def _stack_hash(path: str, modified: int) -> bytes:
    return bytes.fromhex(file_sha256(path))


def _decoded(path: str, view: View, tiles: int) -> Decoded:
    picture = read_picture(path, None if tiles else view.useful_side, view.page)
    if tiles:
        return Decoded(path, view.tiles(picture.bytes(view.pixel_range), tiles))
    return _viewed(path, picture, view)


def decode_content(name: str, content: bytes, view: View) -> Decoded:
    """Decode the `content` of a picture file that has been read already, or raise `Unreadable`."""
    file = BytesIO(content)
    file.name = name
    picture = read_picture(file, view.useful_side, view.page)
    return _with_former_ids([_viewed(name, picture, view)])[0]


def _viewed(path: str, picture: Pixels, view: View) -> Decoded:
    is_deep = picture.values.dtype != np.uint8
    levels = extremes(picture.values) if is_deep else (0, int(picture.values.max()))
    seen = view.of_picture(picture)[None]
    return Decoded(path, seen, picture.id(), picture.size, levels, is_deep)


def _serialised(result: Decoded) -> bytes:
    return json.dumps(result[2:]).encode() + b"\n" + result.images.tobytes()


def _deserialised(path: str, stored: bytes, view: View) -> Decoded:
    end = stored.index(b"\n")
    id, size, levels, *rest = json.loads(stored[:end])
    images = np.frombuffer(stored, np.uint8, offset=end + 1).reshape(-1, *view.shape)
    return Decoded(path, images, id, tuple(size), tuple(levels), *rest)
