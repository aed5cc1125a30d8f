"""What a DVC that runs beside us is doing. Its lock files name its process."""

import json
from contextlib import suppress
from pathlib import Path

import psutil

LOCKS = Path(".dvc/tmp")


def is_at_work() -> bool:
    """Return whether any command of DVC is running in this project."""
    return any(map(_command, [*_last_to_lock(), *_writers("rwlock")]))


def is_moving_files() -> bool:
    """Return whether DVC is starting or applying an experiment, for which it stashes the tables."""
    is_applying = any("apply" in _command(pid) for pid in _last_to_lock())
    return is_applying or any(map(_command, _writers("exps/rwlock")))


def _last_to_lock() -> list[int]:
    with suppress(OSError, ValueError):
        return [int((LOCKS / "lock").read_text())]
    return []


def _writers(lock: str) -> list[int]:
    with suppress(OSError, ValueError, KeyError):
        return [each["pid"] for each in json.loads((LOCKS / lock).read_bytes())["write"].values()]
    return []


def _command(pid: int) -> list[str]:
    """The command line of a living DVC, unless it is the one that runs this stage."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        words = process.cmdline()
        if "dvc" in " ".join(words[:3]) and process not in psutil.Process().parents():
            return words
    return []
