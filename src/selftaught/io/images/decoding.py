"""Decoding a source's entries into what the model sees, in order and in parallel."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import psutil
from loky.backend import get_context as loky_context

from selftaught.core.arrays import Array, Bytes
from selftaught.core.blocks import ordered_map, rows_per_block
from selftaught.core.cpu import CORES
from selftaught.core.errors import UserError
from selftaught.core.hashing import digests
from selftaught.core.orphans import end_with
from selftaught.io.images import picture_cache
from selftaught.io.images.originals import Original
from selftaught.io.images.picture_cache import Decoded, decode_pictures
from selftaught.io.images.stack import Entry, Picture, Stack
from selftaught.io.images.view import View

PICTURES_PER_TASK = 256
FEW_PICTURES = 32  # not worth starting processes for
PROCESSES = min(CORES, 61)  # the most that ProcessPoolExecutor takes on Windows
# Only Linux can fork. Elsewhere Python's own way would run the user's script again in each process.
CONTEXT = multiprocessing.get_context("fork") if sys.platform == "linux" else loky_context("loky")


@dataclass(frozen=True)
class Batch:
    """Consecutive images, with their names as `predict` gives them."""

    images: Bytes  # (n, *view.shape)
    names: list[str]
    sizes: Sequence[tuple[int, ...]]  # before resizing
    ids: Sequence[int] = ()  # of pictures only
    unreadable: Sequence[str] = ()  # a message for each picture that is not among them
    unresized: Bytes | None = None  # (n, height, width, channels), of an array's images

    def originals(self, view: View) -> list[Original]:
        """Return the images at their full resolution. A picture's file is then read again."""
        if self.unresized is not None:
            return [Original.of_pixels(pixels, view.channels) for pixels in self.unresized]
        pairs = zip(self.names, self.sizes, strict=True)
        return [Original.of_file(name, size, view) for name, size in pairs]


def decode(entries: Sequence[Entry], view: View) -> Iterator[Batch]:
    """Yield the entries' images in order, in batches of shape (n, *view.shape)."""
    count = sum(isinstance(entry, Picture) for entry in entries)
    with picture_decoder(count) as decoder:
        for _, group in groupby(entries, type):
            run = list(group)
            paths = [entry.path for entry in run if isinstance(entry, Picture)]
            for chunk in decoder(paths, view):
                yield _picture_batch(chunk, view)
            for entry in run:
                if isinstance(entry, Stack):
                    yield from _stack_batches(entry, view)


def _picture_batch(chunk: list[Decoded], view: View) -> Batch:
    checked = [refused_if_unlike(item, view) for item in chunk]
    good = [item for item in checked if not item.error]
    images = np.array([item.images[0] for item in good], np.uint8)
    return Batch(
        images.reshape(-1, *view.shape),
        names=[item.path for item in good],
        sizes=[item.size for item in good],
        ids=[item.id for item in good],
        unreadable=[item.error for item in checked if item.error],
    )


def _stack_batches(stack: Stack, view: View) -> Iterator[Batch]:
    if fault := view.fault(stack.size, stack.is_deep):
        raise UserError(f"{stack.array.name}: each image {fault}")
    start = 0
    for images, _ in stack_blocks(stack, view):
        names = [f"{stack.array.name}[{row}]" for row in range(start, start + len(images))]
        yield Batch(view(images), names, [stack.size] * len(images), unresized=images)
        start += len(images)


def refused_if_unlike(item: Decoded, view: View) -> Decoded:
    """Return the picture, with an error if its shape or depth is unlike the training images'."""
    fault = not item.error and view.fault(item.size, item.is_deep)
    return item._replace(error=f"{item.path}: {fault}") if fault else item


def stack_blocks(stack: Stack, view: View) -> Iterator[tuple[Bytes, Callable[[], Array]]]:
    """Yield a stack's images (n, height, width, channels) at their own size, few enough at a time
    to enlarge. Each block comes with a function that computes its ids (n,)."""
    step = rows_per_block(view.shape)
    for images, content in stack.blocks(view.pixel_range):
        for start in range(0, len(images), step):
            yield images[start : start + step], partial(digests, content[start : start + step])


@contextmanager
def picture_decoder(
    count: int, cache: Path | None = None
) -> Iterator[Callable[..., Iterator[list[Decoded]]]]:
    """Yield a function that decodes paths for a view, in chunks. `count` is how many to expect."""
    with _processes(count) as mapper:

        def chunks(paths: Sequence[str], view: View, tiles: int = 0) -> Iterator[list[Decoded]]:
            most = min(PICTURES_PER_TASK, 8 * rows_per_block((*view.shape, 1 + tiles)))
            step = min(most, 1 + len(paths) // (8 * CORES))
            work = partial(decode_pictures, view=view, tiles=tiles, folder=cache)
            return mapper(work, (paths[i : i + step] for i in range(0, len(paths), step)))

        yield chunks


@contextmanager
def _processes(pictures: int) -> Iterator[Callable[..., Iterator[list[Decoded]]]]:
    """Yield a `map` over processes. A small picture's time goes to Python, which threads cannot
    share."""
    if pictures <= FEW_PICTURES:
        yield map
        return
    shared = os.getpid(), CONTEXT.Lock()
    try:
        with ProcessPoolExecutor(PROCESSES, CONTEXT, _start_process, shared) as pool:
            pool.submit(int).result()  # fork now, before the caller's threads get busy
            yield partial(ordered_map, pool, ahead=2 * PROCESSES)
    except BrokenExecutor:
        raise UserError(
            "A process that decodes pictures was killed, most likely for lack of memory. "
            "Close other programs or cut the largest pictures into parts, and run again."
        ) from None


def _start_process(parent: int, huge_picture_lock: AbstractContextManager[object]) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""
    picture_cache.huge_picture_lock = huge_picture_lock
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with(psutil.Process(parent))
