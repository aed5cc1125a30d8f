"""Mapping over blocks on a Dask cluster, when DASK_SCHEDULER_ADDRESS names one."""

import os
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np

from selftaught.core.blocks import LOCAL, Block, Result, Sums, Workers, add_up, single_threaded_blas
from selftaught.core.code_version import code_digest
from selftaught.core.errors import UserError, warn

ADDRESS = "DASK_SCHEDULER_ADDRESS"
CONNECT_SECONDS = 3
WORKER_SECONDS = 30  # to wait for the first worker
BLOCKS_PER_MESSAGE = 16
ATTEMPTS = 5

Shard = tuple[str, list[Any]]  # a worker, and the futures of the blocks that it keeps


@contextmanager
def available_workers() -> Iterator[Workers]:
    """Yield the cluster, if one is named, and otherwise this machine's threads."""
    address = os.environ.get(ADDRESS)
    if not address:
        yield LOCAL
        return
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise UserError(f"{ADDRESS}: needs Dask. Install the `dask` extra, or unset it.") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(
            f"{ADDRESS}: no scheduler answers at {address}. Start it, or unset the variable."
        ) from None
    warnings.filterwarnings("ignore", "Sending large graph")  # a model, sent once
    with client:
        try:
            yield Cluster(client)
        except (CancelledError, CommClosedError, KilledWorker) as error:
            raise UserError(
                f"{ADDRESS}: the cluster at {address} failed ({type(error).__name__}). "
                "Check its logs, and run again."
            ) from None


class Cluster(Workers):
    """The workers of a Dask cluster, which must all run this version of the code."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.threads()  # waits for a worker
        versions = client.run(
            lambda: import_module("selftaught.core.code_version").code_digest(), on_error="return"
        )
        if others := [worker for worker, version in versions.items() if version != code_digest()]:
            raise UserError(
                f"{ADDRESS}: worker {others[0]} lacks this version of selftaught. Install the "
                "same commit there, and restart it."
            )

    def threads(self) -> list[str]:
        """Return a worker's address for each of its threads."""
        try:
            self.client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise UserError(f"{ADDRESS}: the scheduler has no workers. Start some.") from None
        counts = sorted(self.client.nthreads().items())
        return [worker for worker, count in counts for _ in range(count)]

    def map(self, function: Callable[[Block], Result], blocks: Iterable[Block]) -> Iterator[Result]:
        """Yield the function's result for each block, in order."""
        # Tasks carry their inputs, so Dask itself reruns those of a lost worker.
        sent = self.client.submit(_Opaque.same, _Opaque(function), pure=False)
        pending: deque[Any] = deque()
        ahead = 4 * len(self.threads())
        for block in blocks:
            pending.append(self.client.submit(_apply, sent, _Opaque(block), pure=False))
            if len(pending) >= ahead:
                yield self._result(pending.popleft())
        while pending:
            yield self._result(pending.popleft())

    def hold(self, blocks: Sequence[Block]) -> Callable[[Callable[[Block], Sums]], Sums]:
        """Send the blocks to the workers once, and return a function that sums over them."""
        shards: list[Shard] = []

        def sum_over_blocks(function: Callable[[Block], Sums]) -> Sums:
            for _ in range(ATTEMPTS):
                try:
                    shards[:] = shards or self._scatter(blocks)
                    wrapped = _Opaque(function)
                    # Pinned, or an idle worker would steal a task, and its images would travel.
                    sums = [
                        self.client.submit(_sum, wrapped, *parts, workers=[worker], pure=False)
                        for worker, parts in shards
                    ]
                    return add_up(map(self._result, sums, (worker for worker, _ in shards)))
                except (CancelledError, OSError):
                    warn("A worker was lost. Sharing the images out again.")
                    shards.clear()
            raise CancelledError

        return sum_over_blocks

    def _scatter(self, blocks: Sequence[Block]) -> list[Shard]:
        """Send each thread its blocks, a few at a time so that they are never all in memory."""
        threads = self.threads()[: len(blocks)]
        indices_by_thread = np.array_split(range(len(blocks)), len(threads))
        shards = []
        for worker, indices in zip(threads, indices_by_thread, strict=True):
            futures = []
            for start in range(0, len(indices), BLOCKS_PER_MESSAGE):
                message = [blocks[index] for index in indices[start : start + BLOCKS_PER_MESSAGE]]
                futures.append(self.client.scatter(_Opaque(message), [worker], hash=False))
            shards.append((worker, futures))
        return shards

    def _result(self, future: Any, pinned_to: str | None = None) -> Any:
        while True:
            try:
                return future.result(timeout=CONNECT_SECONDS)
            except TimeoutError:
                # Slow is fine, but it would wait for ever for a worker that has retired.
                if pinned_to not in (None, *self.threads()):
                    raise CancelledError from None


class _Opaque:
    """A wrapper that Dask leaves alone. It would search a list or a dataclass for tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def same(self) -> "_Opaque":
        return self


def _apply(function: _Opaque, block: _Opaque) -> Any:
    with single_threaded_blas:
        return function.content(block.content)


def _sum(function: _Opaque, *parts: _Opaque) -> Sums:
    with single_threaded_blas:
        return add_up(function.content(block) for part in parts for block in part.content)
