"""A project's lock file, which names the one copy of the code that may run it."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from selftaught import __version__
from selftaught.core import paths
from selftaught.core.code_version import code_digest
from selftaught.core.errors import UserError, short_list, warn

OWN_CODE = Path("src/selftaught")  # in this repository, and in projects from before 0.3.0


@dataclass(frozen=True)
class Lock:
    version: str
    source: str  # its digest
    commit: str | None  # None if it was not installed from Git
    dependencies: dict[str, str]
    files: dict[str, str]  # the fingerprints of the stages as they were written, which show edits

    @classmethod
    def read(cls) -> "Lock":
        try:
            lock = cls(**json.loads(paths.LOCK.read_bytes()))
            return cls(
                lock.version, lock.source, lock.commit, {**lock.dependencies}, {**lock.files}
            )
        except (ValueError, TypeError):
            raise UserError(f"{paths.LOCK}: is damaged. Restore it from Git.") from None

    def content(self) -> bytes:
        return json.dumps(asdict(self), indent=2).encode() + b"\n"

    def how_to_install(self) -> str:
        if not self.commit:
            return f"install selftaught {self.version} again from where it came"
        commit, _, edits = self.commit.partition("-")
        return (
            "run this in a clone of selftaught's repository"
            + ", with the edits that it had then" * bool(edits)
            + f":\n  git checkout {commit} && pip install -c constraints.txt ."
        )


def installed_versions(names: list[str]) -> dict[str, str]:
    found = {}
    for name in names:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def check_lock() -> None:
    lock = Lock.read()
    if lock.source != code_digest():
        raise UserError(
            f"{paths.LOCK}: this project was made with other code than is installed: "
            f"{lock.version} ({lock.source}), not {__version__} ({code_digest()}).\n"
            "To move the project to the installed code, run `selftaught upgrade`.\n"
            f"To keep it as it is, {lock.how_to_install()}"
        )


def warn_of_other_dependencies() -> None:
    """They only round differently, as another processor does, so they stop nothing."""
    locked = Lock.read().dependencies if paths.LOCK.exists() else {}
    found = installed_versions(list(locked))
    if others := [f"{n} {found.get(n)} for {v}" for n, v in locked.items() if found.get(n) != v]:
        warn(
            f"{paths.LOCK} names other versions than are installed: {short_list(others, 3)}. "
            "Install those, or record these with `selftaught upgrade`."
        )
