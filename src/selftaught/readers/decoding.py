"""Decoding a source's entries into what the model sees, in order and in parallel."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from selftaught.core.arrays import Bytes
from selftaught.core.blocks import CORES, ordered_map, rows_per_block
from selftaught.core.hashing import digest
from selftaught.images.pictures import Unreadable, read_picture
from selftaught.images.view import View
from selftaught.readers.stack import Entry, Picture, Stack

PICTURES_A_TASK = 256
FEW_PICTURES = 32  # not worth starting processes for


@dataclass
class Batch:
    """Consecutive images. The lists have an item for each."""

    images: Bytes
    names: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    is_test: list[bool] = field(default_factory=list)
    sizes: list[tuple[int, ...]] = field(default_factory=list)  # before resizing
    keys: list[int] = field(default_factory=list)  # a hash of the content, where labeled
    tiles: list[Bytes] = field(default_factory=list)  # empty unless asked for
    unreadable: list[tuple[Picture, str]] = field(default_factory=list)


def count_images(entries: Sequence[Entry]) -> int:
    return sum(1 if isinstance(entry, Picture) else len(entry) for entry in entries)


def decode(
    entries: Sequence[Entry], view: View, *, full_size: bool = False, tiles: int = 0
) -> Iterator[Batch]:
    """`full_size` makes `sizes` exact. `tiles` asks for so many tiles of each larger image."""
    work = partial(_decode_pictures, view=view, full_size=full_size or tiles > 0, tiles=tiles)
    count = sum(isinstance(entry, Picture) for entry in entries)
    step = min(PICTURES_A_TASK, rows_per_block((*view.shape, 1 + tiles)), 1 + count // (8 * CORES))
    with _processes(count) as mapper:
        for _, group in groupby(entries, type):
            run = list(group)
            pictures = [entry for entry in run if isinstance(entry, Picture)]
            yield from mapper(work, (pictures[i : i + step] for i in range(0, len(pictures), step)))
            for stack in run:
                if isinstance(stack, Stack):
                    yield from _decode_stack(stack, view, tiles)


def _decode_stack(stack: Stack, view: View, tiles: int) -> Iterator[Batch]:
    start, step = 0, rows_per_block(view.shape)
    for block in stack.blocks():
        for images in np.split(block, range(step, len(block), step)):  # enlarging takes memory
            rows, size = range(start, start + len(images)), images.shape[1:3]
            labels = [""] * len(rows) if stack.labels is None else stack.labels[rows].tolist()
            yield Batch(
                view(images),
                names=[f"{stack.array.name}[{row}]" for row in rows],
                labels=labels,
                is_test=[stack.is_test] * len(rows),
                sizes=[size] * len(rows),
                keys=[digest(images[i]) if label else 0 for i, label in enumerate(labels)],
                tiles=[view.tiles(x, tiles) for x in images]
                if tiles and size != view.shape[:2]
                else [],
            )
            start += len(images)


@contextmanager
def _processes(pictures: int) -> Iterator[Callable[..., Iterator[Batch]]]:
    """A `map` over processes: a small picture's time goes to Python, which threads can't share."""
    if pictures <= FEW_PICTURES:
        yield map
        return
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with ProcessPoolExecutor(CORES, context, initializer=_follow_parent) as pool:
        pool.submit(int).result()  # fork now, before the caller's threads get busy
        yield partial(ordered_map, pool, ahead=2 * CORES)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""

    def wait_then_exit() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait_then_exit, daemon=True).start()


def _decode_pictures(pictures: list[Picture], view: View, full_size: bool, tiles: int) -> Batch:
    batch = Batch(np.empty((len(pictures), *view.shape), np.uint8))
    for picture in pictures:
        try:
            image = read_picture(picture.path, None if full_size else view.detail)
        except Unreadable as error:
            batch.unreadable.append((picture, str(error)))
            continue
        batch.images[len(batch.names)] = view(image[None])[0]
        batch.names.append(picture.path)
        batch.labels.append(picture.label)
        batch.is_test.append(picture.is_test)
        batch.sizes.append(image.shape[:2])
        batch.keys.append(_key(picture.path, image) if picture.label else 0)
        if tiles:
            batch.tiles.append(view.tiles(image, tiles))
    batch.images = batch.images[: len(batch.names)]
    return batch


def _key(path: str, image: Bytes) -> int:
    """The same at every image_size: a JPEG's decoded pixels are not, so its file is hashed."""
    is_jpeg = path.lower().endswith((".jpg", ".jpeg", ".jpe", ".jfif"))
    return digest(np.frombuffer(Path(path).read_bytes(), np.uint8) if is_jpeg else image)
