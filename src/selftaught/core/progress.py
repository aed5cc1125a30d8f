"""A progress bar on a terminal or in Jupyter, and a few lines in a log."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar, cast

Block = TypeVar("Block")
Report = Callable[[int, str], None]  # how much is done so far, and a short note
FOLLOWED = "SELFTAUGHT_FOLLOWED"  # set by the page, which shows the latest line


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Report]:
    """Yield a function to call with the count so far, out of `total`, and a short note."""
    is_jupyter = type(sys.stderr).__module__.startswith("ipykernel")  # it shows a text bar well
    is_terminal = sys.stderr and sys.stderr.isatty()  # without a console, Windows gives none
    if not (is_jupyter or is_terminal):
        yield _log_lines(label, total)
        return

    from tqdm import tqdm  # a log never pays for this import

    with tqdm(desc=label, total=total, leave=False, delay=0.2, unit="") as bar:

        def draw(done: int, note: str) -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.update(done - bar.n)

        yield draw


def with_progress(
    label: str, blocks: Iterable[Block], total: int, each: int = 0
) -> Iterator[Block]:
    """Yield the blocks, showing progress. Each counts as its length, or as `each` if given."""
    with progress(label, total) as report:
        done = 0
        for block in blocks:
            done += each or len(cast(Sized, block))
            report(done, "")
            yield block


def _log_lines(label: str, total: int | None) -> Report:
    started = time.monotonic()
    next_line = 2.0  # seconds after the start

    def log(done: int, note: str) -> None:
        nonlocal next_line
        elapsed = time.monotonic() - started
        if elapsed >= next_line:
            # In a log, an hour's work takes a dozen lines.
            next_line = elapsed + 1 if FOLLOWED in os.environ else 2 * elapsed
            count = f"{done:,}/{total:,}" if total else f"{done:,}"
            print(f"{label}: {count} {note}".rstrip(), file=sys.stderr)

    return log
