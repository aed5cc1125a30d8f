"""Pictures that arrive in a folder, once they are whole."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from selftaught.core.writers import being_written
from selftaught.formats.folders import walk, without
from selftaught.formats.masks import find_masks
from selftaught.formats.source import PICTURES, raw_twins
from selftaught.formats.stack import Picture

LOOK_SECONDS, QUIET_SECONDS = 0.25, 1.0

Stamp = tuple[int, int]  # a file's size, and when it changed


def arrivals(
    folders: Sequence[Path], leave_out: Path, exclude: Sequence[str], classes: Sequence[str] = ()
) -> Iterator[list[Picture]]:
    """For ever. A picture comes when it has not changed for a while and no program is seen to
    write it. It comes again if it changes: one that breaks off cannot be decoded until then."""
    since, given = dict[tuple[str, Stamp], float](), set[tuple[str, Stamp]]()
    while True:
        now, present = time.monotonic(), set(_stamps(folders, leave_out, exclude))
        since, given = {file: since.get(file, now) for file in present}, given & present
        quiet = {file for file in present - given if now - since[file] >= QUIET_SECONDS}
        unfinished = being_written(path for path, _ in quiet)
        if ready := sorted(file for file in quiet if file[0] not in unfinished):
            given.update(ready)
            unwanted = _companions(folders, [path for path, _ in present], classes)
            yield [Picture(path) for path, _ in ready if path not in unwanted]
        time.sleep(LOOK_SECONDS)


def _companions(folders: Sequence[Path], paths: Sequence[str], classes: Sequence[str]) -> set[str]:
    """Masks, and raw files beside their JPEGs."""
    found = set[str]()
    for folder in folders:
        top = os.path.join(folder, "")
        files = sorted(tuple(p[len(top) :].split(os.sep)) for p in paths if p.startswith(top))
        others = *raw_twins(files), *(mask.path for mask in find_masks(folder, files, classes))
        found.update(os.path.join(folder, *parts) for parts in others)
    return found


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
