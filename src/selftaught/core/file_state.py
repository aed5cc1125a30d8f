"""Telling that a file has changed, without reading it.

Which files other programs are writing, as far as the system shows.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG

import psutil

LONGEST_PAUSE = 30  # seconds. A program may keep a file open long after it has saved it


def stamp_of(path: str | Path) -> str:
    """Return the stamp of a regular file, or "" if there is no such file to be had."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return stamp_from(status) if S_ISREG(status.st_mode) else ""


def stamp_from(status: os.stat_result) -> str:
    """Return a stamp: the size, the modification time and `st_ctime`, as text.

    Windows gives the creation time for `st_ctime`, so it is only one more reason to read a file
    again. Nothing may rely on its changing."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def modified(stamp: str) -> int:
    """Return the modification time in a stamp, in nanoseconds, or 0 for the empty stamp."""
    return int(stamp.split()[1]) if stamp else 0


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
