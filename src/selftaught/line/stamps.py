"""Telling that a file has changed, without reading it."""

import os
from pathlib import Path
from stat import S_ISREG


def stamp_of(path: str | Path) -> str:
    """Empty if there is no such file to be had."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    times = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return times if S_ISREG(status.st_mode) else ""
