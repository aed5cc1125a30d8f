"""Pictures that arrive in a folder, once they are whole."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from selftaught.formats.folders import walk, without
from selftaught.formats.source import PICTURES
from selftaught.formats.stack import Picture

LOOK_SECONDS, QUIET_SECONDS = 0.25, 1.0

Stamp = tuple[int, int]  # a file's size, and when it changed


def arrivals(
    folders: Sequence[Path], leave_out: Path, exclude: Sequence[str]
) -> Iterator[list[Picture]]:
    """For ever. A picture comes when it has not changed for a while, and again if it changes: one
    whose writer has only paused cannot be decoded yet, so it is not sorted until then."""
    since, given = dict[tuple[str, Stamp], float](), set[tuple[str, Stamp]]()
    while True:
        now, present = time.monotonic(), set(_stamps(folders, leave_out, exclude))
        since, given = {file: since.get(file, now) for file in present}, given & present
        if ready := sorted(f for f in present - given if now - since[f] >= QUIET_SECONDS):
            given.update(ready)
            yield [Picture(path) for path, _ in ready]
        time.sleep(LOOK_SECONDS)


def _stamps(
    folders: Sequence[Path], leave_out: Path, exclude: Sequence[str]
) -> Iterator[tuple[str, Stamp]]:
    for folder in folders:
        with suppress(FileNotFoundError):  # a folder within was removed meanwhile
            for parts in without(walk(folder, leave_out), exclude):
                if os.path.splitext(path := os.path.join(folder, *parts))[1].lower() in PICTURES:
                    with suppress(FileNotFoundError):
                        if (status := os.stat(path)).st_size:
                            yield path, (status.st_size, status.st_mtime_ns)
