"""Ending a process when the one that it works for has been killed."""

import os
import threading
import time
from contextlib import suppress

import psutil

SECONDS_BETWEEN_LOOKS = 0.25


def end_with(owner: psutil.Process) -> None:
    """From now on, end this process at once if `owner` has ended."""

    def wait_then_exit() -> None:
        with suppress(psutil.NoSuchProcess):
            while owner.is_running() and owner.status() != psutil.STATUS_ZOMBIE:
                time.sleep(SECONDS_BETWEEN_LOOKS)
        os._exit(1)

    threading.Thread(target=wait_then_exit, daemon=True).start()
