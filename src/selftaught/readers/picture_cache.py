"""Decoding pictures once: what the model sees of each is cached by the hash of its file."""

import json
from collections.abc import Sequence
from functools import cache
from hashlib import file_digest
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL

from selftaught.core.arrays import Bytes
from selftaught.core.cache import Cache
from selftaught.core.hashing import code_digest
from selftaught.images.pictures import Unreadable, read_picture
from selftaught.images.values import PixelRange, extremes
from selftaught.images.view import View


class Decoded(NamedTuple):
    path: str
    images: Bytes  # the picture as the model sees it, or its tiles if those were asked for
    id: int = 0
    size: tuple[int, ...] = ()  # before resizing
    levels: PixelRange = (0, 0)  # its darkest and brightest values
    is_deep: bool = False
    note: str = ""
    error: str = ""  # why it cannot be read


def decode_pictures(
    paths: Sequence[str], view: View, tiles: int, folder: Path | None
) -> list[Decoded]:
    store = Cache(folder, "pixels", f"{view} {tiles} {_code() if folder else ''}")
    results, fresh = [], []
    for path in paths:
        try:
            key = _file_hash(path)
            if stored := store.get(key):
                results.append(_unpacked(path, stored, view))
            else:
                results.append(_decoded(path, key, view, tiles))
                fresh.append((key, results[-1]))
        except Unreadable as error:
            results.append(Decoded(path, np.empty(0, np.uint8), error=str(error)))
    store.put((key, _packed(result)) for key, result in fresh if folder)
    return results


@cache
def _code() -> str:
    return PIL.__version__ + code_digest("images/*.py", "readers/picture_cache.py")


def _file_hash(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file_digest(file, "sha256").digest()
    except OSError as error:
        raise Unreadable(f"{path}: cannot be read: {error.strerror}. Check it.") from None


def _decoded(path: str, file_hash: bytes, view: View, tiles: int) -> Decoded:
    picture = read_picture(path, None if tiles else view.detail)
    if tiles:
        return Decoded(path, view.tiles(picture.bytes(view.pixel_range), tiles))
    is_deep = picture.values.dtype != np.uint8
    levels = extremes(picture.values) if is_deep else (0, int(picture.values.max()))
    id = int.from_bytes(file_hash[:8], "little") if picture.is_lossy else picture.id()
    seen = view.of_picture(picture)[None]
    return Decoded(path, seen, id, picture.size, levels, is_deep, picture.note)


def _packed(result: Decoded) -> bytes:
    return json.dumps(result[2:]).encode() + b"\n" + result.images.tobytes()


def _unpacked(path: str, stored: bytes, view: View) -> Decoded:
    end = stored.index(b"\n")
    id, size, levels, *rest = json.loads(stored[:end])
    images = np.frombuffer(stored, np.uint8, offset=end + 1).reshape(-1, *view.shape)
    return Decoded(path, images, id, tuple(size), tuple(levels), *rest)
