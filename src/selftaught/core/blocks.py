"""Reading rows in blocks, and mapping a function over the blocks in parallel.

Results are always combined in block order, so they do not depend on the number of threads.
"""

import mmap
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, islice
from math import prod
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from selftaught.core.arrays import Array, Integers
from selftaught.core.cpu import CORES

Block = TypeVar("Block")
Result = TypeVar("Result")
Sums = tuple[Any, ...]  # numbers and arrays, added position by position

BLOCK_VALUES = 2**19  # 2 MB as float32: large enough for BLAS, small enough for the cache
POOL_NAME = "selftaught-block"
LARGE_FILE_BYTES, LARGE_ROW_BYTES = 2**27, 2**12
MAPPED_ROWS = 64  # that are read before their pages are given back


@dataclass(frozen=True)
class Rows:
    """A lazy selection of the rows of an array, which may be on disk.

    Indexing gives another `Rows`, and nothing is read before `read`.
    """

    array: Array
    indices: Integers | None = None  # None selects every row
    convert: Callable[[Array], Array] = np.asarray

    def __len__(self) -> int:
        return len(self.array if self.indices is None else self.indices)

    def __getitem__(self, which: slice | Integers) -> "Rows":
        if self.indices is not None:
            return replace(self, indices=self.indices[which])
        if isinstance(which, slice):
            return replace(self, array=self.array[which])
        return replace(self, indices=which)

    def __reduce__(self) -> tuple[Any, ...]:
        # Another machine gets just the selected rows, and needs no access to the file.
        return Rows, (self._stored(), None, self.convert)

    def _stored(self) -> Array:
        array = np.asarray(self.array)
        if self.indices is None:
            return array
        mapped = _large_map(self.array)
        if not (len(self) and mapped):
            return np.asarray(array[self.indices])

        def parts(indices: Integers) -> Iterator[Array]:
            for start in range(0, len(indices), MAPPED_ROWS):
                part = array[indices[start : start + MAPPED_ROWS]]
                mapped.madvise(mmap.MADV_DONTNEED)
                yield part

        return gather(parts(self.indices), len(self))

    def read(self) -> Array:
        """Return the selected rows as an array, passed through `convert`."""
        return self.convert(self._stored())

    def through(self, convert: Callable[[Array], Array]) -> "Rows":
        """Return the same rows, passed through `convert` whenever they are read."""
        return replace(self, convert=convert)

    def sample(self, size: int, seed: int) -> "Rows":
        """Return at most `size` of the rows, drawn at random and kept in order."""
        if len(self) <= size:
            return self
        chosen = np.random.default_rng(seed).choice(len(self), size, replace=False)
        return self[np.sort(chosen)]

    def blocks(self, size: int | None = None) -> list["Rows"]:
        """Cut the rows into consecutive blocks of `size`, or of about `BLOCK_VALUES` values."""
        size = size or rows_per_block(self.array.shape[1:])
        return [self[start : start + size] for start in range(0, len(self), size)]


def _large_map(array: Array) -> mmap.mmap | None:
    """Return the memory map behind a large array, if its pages can be given back.

    What is read through a map stays in the process's memory until then.
    """
    is_large = array.nbytes > LARGE_FILE_BYTES and array.strides[0] > LARGE_ROW_BYTES
    base: object = array
    while isinstance(base, np.ndarray):
        if getattr(base, "mode", "") == "c":  # a copy-on-write map would lose its edits
            return None
        base = base.base
    return base if is_large and isinstance(base, mmap.mmap) and hasattr(base, "madvise") else None


def rows_per_block(row_shape: Sequence[int]) -> int:
    """Return how many rows of this shape make a block of about `BLOCK_VALUES` values."""
    return max(1, BLOCK_VALUES // max(1, prod(row_shape)))


def ordered_map(
    pool: Executor, function: Callable[[Block], Result], blocks: Iterable[Block], ahead: int
) -> Iterator[Result]:
    """Map as `pool.map` does, but with at most `ahead` blocks in flight, to bound memory."""
    pending: deque[Future[Result]] = deque()
    try:
        for block in blocks:
            pending.append(pool.submit(function, block))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def add_up(results: Iterable[Sums]) -> Sums:
    """Add tuples position by position, in float64."""
    totals: list[Array] = []
    for result in results:
        if totals:
            for total, part in zip(totals, result, strict=True):
                total += part
        else:
            totals = [np.array(part, dtype=np.float64) for part in result]
    return tuple(totals)


def gather(parts: Iterable[Array], length: int) -> Array:
    """Concatenate `length` rows without holding them twice."""
    whole = np.empty(0)
    start = 0
    for part in parts:
        if start == 0:
            whole = np.empty((length, *part.shape[1:]), part.dtype)
        whole[start : start + len(part)] = part
        start += len(part)
    return whole


@cache
def _threads(process_id: int) -> Executor:
    """Return this process's pool: a forked child does not inherit its parent's threads."""
    return ThreadPoolExecutor(CORES, POOL_NAME)


@cache
def _native_libraries(scipy_is_loaded: bool) -> ThreadpoolController:
    """Find the BLAS libraries. That is slow, so look once, and again when SciPy brings its own."""
    return ThreadpoolController()


class _SingleThreadedBlas:
    """A context in which BLAS uses one thread, while ours take a block each.

    Ours also share out the elementwise work, which BLAS's cannot. Idle BLAS threads spin, so they
    stay off between maps as well. The setting belongs to the whole process, so it is restored when
    the last of its users leaves.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limits = ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                libraries = _native_libraries("scipy.linalg" in sys.modules)
                self.limits.enter_context(libraries.limit(limits=1, user_api="blas"))
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.limits.close()


single_threaded_blas = _SingleThreadedBlas()


def free_cores() -> int:
    """Return how many cores this thread's work may use: just one if it is part of a map."""
    return 1 if threading.current_thread().name.startswith((POOL_NAME, "Dask-")) else CORES


class Workers:
    """This machine's threads. `dask_cluster.Cluster` offers the same on other machines."""

    def map(self, function: Callable[[Block], Result], blocks: Iterable[Block]) -> Iterator[Result]:
        """Yield the function's result for each block, in order."""
        with single_threaded_blas:
            # A map within a map would wait for the very threads that are waiting for it. A lone
            # block stays here too, so that its own maps get every core.
            rest = iter(blocks)
            first = list(islice(rest, min(2, free_cores())))
            blocks = chain(first, rest)
            if len(first) > 1:
                yield from ordered_map(_threads(os.getpid()), function, blocks, ahead=2 * CORES)
            else:
                yield from map(function, blocks)

    def hold(self, blocks: Sequence[Block]) -> Callable[[Callable[[Block], Sums]], Sums]:
        """Keep blocks for many passes, and return a function that sums another over them."""
        return partial(self.sum, blocks=blocks)

    def sum(self, function: Callable[[Block], Sums], blocks: Iterable[Block]) -> Sums:
        """Return the sum of the function's results over the blocks, in float64."""
        return add_up(self.map(function, blocks))


LOCAL = Workers()
