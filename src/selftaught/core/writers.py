"""Which files other programs are writing, as far as the system shows."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

LONGEST_PAUSE = 30  # seconds. A program may keep a file open long after it has saved it


def being_written(paths: Iterable[str]) -> set[str]:
    recent = {}
    for path in paths:
        with suppress(OSError):
            if time.time() - os.path.getmtime(path) <= LONGEST_PAUSE:
                recent[os.path.realpath(path)] = path
    return {
        recent[file.path]
        for process in (psutil.process_iter(["open_files"]) if recent else ())
        for file in process.info["open_files"] or ()
        if file.path in recent and getattr(file, "mode", "r") != "r"
    }
