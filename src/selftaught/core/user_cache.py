"""The user's cache, in which `selftaught.fit` works: a folder for each pile, within a bound."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from selftaught.core.code_version import fingerprint
from selftaught.core.errors import UserError

LOCATION, BOUND = "SELFTAUGHT_CACHE", "SELFTAUGHT_CACHE_GB"  # environment variables
DEFAULT_GIGABYTES = 10
PREFIX = "pile-"  # nothing else is ever deleted: the location may hold the user's own files


@contextmanager
def pile_folder(pile: str) -> Iterator[Path]:
    """Yield the cache's folder for a pile of this name, which no other process uses meanwhile.

    Afterwards the cache is trimmed to its bound.
    """
    bound = _bound()
    home = Path(os.environ.get(LOCATION) or user_cache_path("selftaught")).expanduser().absolute()
    folder = home / f"{PREFIX}{fingerprint(os.fsencode(pile))}"
    lock = _lock(folder)
    try:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            print("Waiting for another fit on these images.", file=sys.stderr)
            lock.acquire()
        folder.mkdir(mode=0o700, exist_ok=True)  # it holds copies of the pictures
        folder.touch()  # which records its use
    except OSError as error:
        lock.release()
        raise UserError(
            f"{home}: cannot be written ({error.strerror}). Set {LOCATION} to a folder that can."
        ) from None
    try:
        yield folder
    finally:
        lock.release()
        _trim(home, bound)


def _bound() -> float:
    """Return the most bytes that the cache keeps."""
    text = os.environ.get(BOUND) or str(DEFAULT_GIGABYTES)
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise UserError(f"{BOUND} is {text!r}. Give a number of gigabytes, such as 10.")


def _lock(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"))


def _trim(home: Path, bound: float) -> None:
    """Keep the most recently used folders that fit within the bound, and any that are in use."""
    folders = []
    for folder in home.glob(PREFIX + "[0-9a-f]" * 16):
        with suppress(FileNotFoundError):  # another process is at work in it
            size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
            folders.append((folder.stat().st_mtime_ns, size, folder))
    kept = 0
    for _, size, folder in sorted(folders, reverse=True):
        if kept + size <= bound:
            kept += size
        else:
            with suppress(Timeout), _lock(folder).acquire(blocking=False):
                shutil.rmtree(folder, ignore_errors=True)
