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
    is_starting = any(map(_is_starting_experiment, _last_to_lock()))
    return is_applying or is_starting or any(map(_command, _writers("exps/rwlock")))


def _is_starting_experiment(pid: int) -> bool:
    """Between stashing the workspace and putting that stash back over it, DVC holds no lock on the
    experiments. It writes its process's id once it has done both."""
    words = set(_command(pid))
    if not {"exp", "run"} <= words or words & {"--temp", "--run-all"}:  # those run elsewhere
        return False
    with suppress(OSError, ValueError, KeyError):
        running = json.loads((LOCKS / "exps/run/workspace/workspace.json").read_bytes())
        return bool(running["pid"] != pid)
    return True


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
