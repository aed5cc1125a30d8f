"""What DVC and editors, which no lock of ours binds, are doing to a table."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

HALF_AN_ID = re.compile(r"[,;\t|].*[,;\t|]i[0-9a-f]{0,15}$")


class Dvc:
    """Read from the files in which DVC keeps its own locks."""

    def __init__(self, project: Path, runs_us: bool = False) -> None:
        """A stage has nothing to fear from the DVC that runs it."""
        self.folder, self.runs_us = project / ".dvc/tmp", runs_us

    def is_using(self, table: Path) -> bool:
        """An experiment starts by stashing the table. A stage's inputs are hashed only after it
        has run, so a label that came meanwhile would count as trained on."""
        stashing = self._locks("exps/rwlock", "write").values()
        reading = self._locks("rwlock", "read").get(os.path.abspath(table), [])
        return not self.runs_us and any(_command(holder["pid"]) for holder in (*stashing, *reading))

    def is_running(self, command: str) -> bool:
        with suppress(OSError, ValueError):
            return not self.runs_us and command in _command(int((self.folder / "lock").read_text()))
        return False

    def is_at_work(self) -> bool:
        """DVC hands its main lock on while a stage runs, and then holds only the stage's files."""
        pids = [holder["pid"] for holder in self._locks("rwlock", "write").values()]
        with suppress(OSError, ValueError):
            pids.append(int((self.folder / "lock").read_text()))
        return any(map(_command, pids))

    def _locks(self, name: str, kind: str) -> dict[str, Any]:
        with suppress(OSError, ValueError, KeyError):
            return dict(json.loads((self.folder / name).read_bytes())[kind])
        return {}


def _command(pid: int) -> list[str]:
    """Empty unless that process is a living DVC."""
    with suppress(psutil.Error):
        words = psutil.Process(pid).cmdline()
        return words if "dvc" in " ".join(words[:3]) else []
    return []


def completed(text: str, known: str) -> str | None:
    """If `text` is empty or breaks off in the middle of the `known` text: with the rest of that."""
    if not text.strip():
        return known if known.strip() else None
    if text.endswith(("\n", "\r")):
        return None
    *whole, broken = text.splitlines(keepends=True)
    lines, present = known.splitlines(keepends=True), set(whole)
    if whole[:1] not in ([], lines[:1]):  # with other columns, the old rows would not fit
        return None
    starts = (i for i, line in enumerate(lines) if line.startswith(broken) and line not in present)
    if (start := next(starts, None)) is None or lines[start].rstrip() == broken.rstrip():
        return None
    rest = [line for line in lines[start + 1 :] if line not in present]
    return "".join([*whole, lines[start], *rest]) if rest else None


def may_be_meant(broken: str) -> bool:
    """Whether a text that breaks off ends in a row that someone could have typed.

    Nobody means half a header, half a file name or half an id.
    """
    *above, last = ["", *broken.splitlines()]
    return len(above) > 1 and bool(re.search(r"[,;\t|]", last)) and not HALF_AN_ID.search(last)
