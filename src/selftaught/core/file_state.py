"""File stamps, which tell that a file has changed without reading it, and which files other
programs are still writing."""

import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG

import psutil

SHARING_VIOLATION = 32  # Windows' error number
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


def without_ctime(stamp: str) -> str:
    """Return the size and modification time in a stamp, which a move or a new link leaves."""
    return stamp.rpartition(" ")[0]


def content_stamps(*paths: str | Path) -> tuple[str, ...]:
    """Return each file's stamp without `st_ctime`, for where a false alarm has a cost.

    A backup, or DVC linking a file into its cache, changes `st_ctime` and leaves the content."""
    return tuple(without_ctime(stamp_of(path)) for path in paths)


def modified(stamp: str) -> int:
    """Return the modification time in a stamp, in nanoseconds, or 0 for the empty stamp."""
    return int(stamp.split()[1]) if stamp else 0


def being_written(paths: Iterable[str]) -> set[str]:
    """Return those of the paths that some program has open for writing, as far as the system shows.
    A file that has not changed for `LONGEST_PAUSE` counts as finished."""
    recent = {}
    for path in paths:
        with suppress(OSError):
            if time.time() - os.path.getmtime(path) <= LONGEST_PAUSE:
                recent[os.path.realpath(path)] = path
    if not recent:
        return set()
    if sys.platform == "win32":
        return set(filter(_has_a_writer, recent.values()))
    written = set()
    for process in psutil.process_iter(["open_files"]):
        for file in process.info["open_files"] or ():
            if file.path in recent and getattr(file, "mode", "r") != "r":
                written.add(recent[file.path])
    return written


def _has_a_writer(path: str) -> bool:
    """Windows does not list how files are open, but refuses a reader who allows only readers."""
    if sys.platform == "win32":
        import _winapi

        try:
            access, only_readers = _winapi.GENERIC_READ, 1
            handle = _winapi.CreateFile(path, access, only_readers, 0, _winapi.OPEN_EXISTING, 0, 0)
        except OSError as error:
            return error.winerror == SHARING_VIOLATION
        _winapi.CloseHandle(handle)
    return False
