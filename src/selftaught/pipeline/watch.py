"""What can change under a running stage. DVC hashes its inputs only afterwards, so it would record
as used what the stage never saw."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

import psutil

from selftaught.core.errors import UserError


@contextmanager
def unchanged(*paths: Path) -> Iterator[None]:
    """Fail if a file or folder changes while the block runs."""
    before = list(map(_state, paths))
    yield
    for path, state in zip(paths, before, strict=True):
        if _state(path) != state:
            raise UserError(f"{path}: changed while it was being read. Run again.")


def _state(path: Path) -> int:
    files = [os.path.join(top, name) for top, _, names in os.walk(path) for name in names]
    stamps = []
    for file in files or [str(path)]:
        with suppress(FileNotFoundError):
            stamps.append((file, (stat := os.lstat(file)).st_size, stat.st_mtime_ns))
    return hash(tuple(stamps))


def end_with_dvc() -> None:
    """After `kill -9` on DVC nobody would record the results, and the next run would collide."""

    def wait_then_exit(stage: psutil.Process, dvc: int) -> None:
        with suppress(psutil.NoSuchProcess):
            while stage.ppid() == dvc:
                time.sleep(0.25)
        os._exit(1)

    this = psutil.Process()
    if _is_stage(this):
        # DVC starts a shell. Bash gives its place to Python, but dash stays in between.
        *_, stage = this, *takewhile(_is_stage, this.parents())
        threading.Thread(target=wait_then_exit, args=[stage, stage.ppid()], daemon=True).start()


def _is_stage(process: psutil.Process) -> bool:
    return "DVC_STAGE" in (process.as_dict(["environ"])["environ"] or {})
