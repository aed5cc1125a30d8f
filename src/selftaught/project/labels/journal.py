"""Every change that the page was asked for, in a file that Git, DVC and editors leave alone.

A change is *unsettled* until it has been seen in its table at a calm moment. One that is missing
before then was taken by accident. One that goes missing later may have been removed on purpose.
"""

import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from selftaught.project.labels.sheets import Value

RowKey = tuple[str, str]  # a sheet's name, and a key in it


class Change(NamedTuple):
    sheet: str
    key: str
    old: Value
    new: Value


class Refusal(NamedTuple):
    sheet: str
    key: str
    why: str


class Outcome(NamedTuple):
    changes: list[Change]
    refused: list[Refusal]


@dataclass
class Trail:
    """What the page last put in a place, and what was there before."""

    latest: Value = None
    time: float = 0
    earlier: list[Value] = field(default_factory=list)


class Journal:
    """Processes share it under the ledger's lock, and `catch_up` with each other."""

    def __init__(self, path: Path) -> None:
        self.path, self.length = path, 0  # as far as it has been read
        self.outcomes: dict[str, Outcome] = {}  # by operation id, so that a repeat changes nothing
        self.trails: dict[RowKey, Trail] = {}
        self.unsettled: set[RowKey] = set()

    def catch_up(self) -> None:
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(self.length if self.length <= self.path.stat().st_size else 0)
            for line in file:
                with suppress(ValueError, TypeError, KeyError):  # blank, or torn by a power cut
                    self._take_in(json.loads(line))
            self.length = file.tell()

    def record(self, operation: str, outcome: Outcome) -> None:
        self._append({"operation": operation, "time": time.time(), **outcome._asdict()}, sync=True)

    def note(self, event: str, places: set[RowKey]) -> None:
        """`event` is settled, unsettled or forgotten."""
        if places:
            self._append({event: sorted(places)})

    def _append(self, entry: dict[str, Any], sync: bool = False) -> None:
        with self.path.open("ab") as file:
            file.write(b"\n" + json.dumps(entry).encode())
            file.flush()
            if sync:
                os.fsync(file.fileno())
        self.catch_up()

    def _take_in(self, entry: dict[str, Any]) -> None:
        def places(event: str) -> set[RowKey]:
            return {(sheet, key) for sheet, key in entry[event]} if event in entry else set()

        if "operation" in entry:
            changes = [Change(*change) for change in entry["changes"]]
            self.outcomes[entry["operation"]] = Outcome(
                changes, [Refusal(*r) for r in entry["refused"]]
            )
            for sheet, key, old, new in changes:
                trail = self.trails.setdefault((sheet, key), Trail())
                trail.latest, trail.time, trail.earlier = new, entry["time"], [*trail.earlier, old]
                self.unsettled.add((sheet, key))
        self.unsettled |= places("unsettled")
        self.unsettled -= places("settled") | places("forgotten")
        for place in places("forgotten"):
            self.trails.pop(place, None)
