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
CONNECT_SECONDS, WORKER_SECONDS = 3, 30
BLOCKS_A_MESSAGE = 16
ATTEMPTS = 5

Share = tuple[str, list[Any]]  # a worker, and the futures of the blocks that it keeps


@contextmanager
def available_workers() -> Iterator[Workers]:
    """The cluster, if one is named, and otherwise this machine's threads."""
    if not (address := os.environ.get(ADDRESS)):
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
    def __init__(self, client: Any) -> None:
        self.client = client
        self.threads()
        codes = client.run(
            lambda: import_module("selftaught.core.code_version").code_digest(), on_error="return"
        )
        if others := [worker for worker, code in codes.items() if code != code_digest()]:
            raise UserError(
                f"{ADDRESS}: worker {others[0]} lacks this version of selftaught. Install the "
                "same commit there, and restart it."
            )

    def threads(self) -> list[str]:
        """A worker's address for each of its threads."""
        try:
            self.client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise UserError(f"{ADDRESS}: the scheduler has no workers. Start some.") from None
        return [worker for worker, n in sorted(self.client.nthreads().items()) for _ in range(n)]

    def map(self, function: Callable[[Block], Result], blocks: Iterable[Block]) -> Iterator[Result]:
        # Tasks carry their inputs, so Dask itself reruns those of a lost worker.
        sent = self.client.submit(_Parcel.same, _Parcel(function), pure=False)
        pending: deque[Any] = deque()
        ahead = 4 * len(self.threads())
        for block in blocks:
            pending.append(self.client.submit(_apply, sent, _Parcel(block), pure=False))
            if len(pending) >= ahead:
                yield self._result(pending.popleft())
        while pending:
            yield self._result(pending.popleft())

    def hold(self, blocks: Sequence[Block]) -> Callable[[Callable[[Block], Sums]], Sums]:
        shares: list[Share] = []

        def sum_over_blocks(function: Callable[[Block], Sums]) -> Sums:
            for _ in range(ATTEMPTS):
                try:
                    shares[:] = shares or self._share_out(blocks)
                    parcel = _Parcel(function)
                    # Pinned, or an idle worker would steal a task, and its images would travel.
                    sums = [
                        self.client.submit(_sum, parcel, *parts, workers=[worker], pure=False)
                        for worker, parts in shares
                    ]
                    return add_up(map(self._result, sums, (worker for worker, _ in shares)))
                except (CancelledError, OSError):
                    warn("A worker was lost. Sharing the images out again.")
                    shares.clear()
            raise CancelledError

        return sum_over_blocks

    def _share_out(self, blocks: Sequence[Block]) -> list[Share]:
        """Send each thread its blocks, a few at a time so that they are never all in memory."""
        threads, shares = self.threads()[: len(blocks)], []
        for worker, places in zip(
            threads, np.array_split(range(len(blocks)), len(threads)), strict=True
        ):
            parts = np.split(places, range(BLOCKS_A_MESSAGE, len(places), BLOCKS_A_MESSAGE))
            parcels = (_Parcel([blocks[place] for place in part]) for part in parts)
            shares.append((worker, [self.client.scatter(p, [worker], hash=False) for p in parcels]))
        return shares

    def _result(self, future: Any, pinned_to: str | None = None) -> Any:
        while True:
            try:
                return future.result(timeout=CONNECT_SECONDS)
            except TimeoutError:
                # Slow is fine, but it would wait for ever for a worker that has retired.
                if pinned_to not in (None, *self.threads()):
                    raise CancelledError from None


class _Parcel:
    """Dask looks inside lists and dataclasses for tasks. It leaves this alone."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def same(self) -> "_Parcel":
        return self


def _apply(function: _Parcel, block: _Parcel) -> Any:
    with single_threaded_blas:
        return function.content(block.content)


def _sum(function: _Parcel, *parts: _Parcel) -> Sums:
    with single_threaded_blas:
        return add_up(function.content(block) for part in parts for block in part.content)
