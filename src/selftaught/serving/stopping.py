"""Graceful shutdown: stopping between two pictures, and not in the middle of one."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

SIGNALS = signal.SIGINT, signal.SIGTERM


@contextmanager
def until_signalled() -> Iterator[threading.Event]:
    """Yield an event that Ctrl-C or SIGTERM sets. A second signal interrupts the program."""
    stop = threading.Event()

    def handle(*_: object) -> None:
        for number in SIGNALS:
            signal.signal(number, signal.default_int_handler)
        # This thread may be holding the event's lock.
        threading.Thread(target=stop.set).start()

    earlier = [signal.signal(number, handle) for number in SIGNALS]
    try:
        yield stop
    finally:
        for number, handler in zip(SIGNALS, earlier, strict=True):
            signal.signal(number, handler)


@contextmanager
def interrupted_by_sigterm() -> Iterator[None]:
    """Let SIGTERM raise KeyboardInterrupt, so that what is half done is cleared away."""
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)
