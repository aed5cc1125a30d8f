"""What can change under a running stage. DVC hashes its inputs only afterwards, so it would record
as used what the stage never saw."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
    found = (os.lstat(file) for file in files or [str(path)] if os.path.lexists(file))
    return hash((tuple(files), tuple((stat.st_size, stat.st_mtime_ns) for stat in found)))


def end_with_dvc() -> None:
    """After `kill -9` on DVC nobody would record the results, and the next run would collide."""

    def wait_then_exit(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.25)
        os._exit(1)

    if "DVC_ROOT" in os.environ:
        threading.Thread(target=wait_then_exit, args=[os.getppid()], daemon=True).start()
