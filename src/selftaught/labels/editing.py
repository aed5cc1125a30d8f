"""Changing data/labels.csv while other tabs, commands and editors may be changing it too."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from selftaught.core.errors import UserError
from selftaught.core.storage import atomic_path
from selftaught.labels.memory import Memory, recall
from selftaught.labels.resolve import Resolver
from selftaught.labels.table import Row, Table, parse_table, read_text

ATTEMPTS = 5


class Mark(NamedTuple):
    """What the table says of an image."""

    label: str
    set: str | None = None  # None keeps the one that its row has


class LabelFile:
    def __init__(self, path: Path, memory: Path, resolver: Resolver, lock: Path) -> None:
        self.path, self.memory_path, self.resolver = path, memory, resolver
        self.lock = FileLock(lock, timeout=10)
        self._memory: tuple[object, Memory] = None, {}

    @property
    def memory(self) -> Memory:
        stamp = self.memory_path.exists() and self.memory_path.stat().st_mtime_ns
        if stamp != self._memory[0]:
            self._memory = stamp, recall(self.memory_path)
        return self._memory[1]

    def parsed(self, text: str) -> tuple[Table, list[Row]]:
        table = parse_table(self.path, text)
        return table, table.rows(self.resolver.catalog.classes.tolist())

    def write(self, marks: Mapping[int, Mark | None]) -> dict[int, Mark | None]:
        """By image id. None removes an image's rows. Returns the marks that would undo it."""
        with self.lock:
            for _ in range(ATTEMPTS):
                old = read_text(self.path)
                new, before = self._edited(old, marks)
                try:
                    self._replace(old, new)
                except _Overtaken:
                    continue
                return before
        raise UserError(f"{self.path}: keeps changing. Close the program that writes to it.")

    def _edited(
        self, text: str, marks: Mapping[int, Mark | None]
    ) -> tuple[str, dict[int, Mark | None]]:
        (table, rows), resolver, memory = self.parsed(text), self.resolver, self.memory
        before: dict[int, Mark | None] = dict.fromkeys(marks)
        changed: dict[int, Row | None] = {}
        for row in rows:
            if (id := resolver.id_of(row, memory)) in marks and id is not None:
                before[id], mark = Mark(row.label, row.set), marks[id]
                side = row.set if not mark or mark.set is None else mark.set
                changed[row.line] = mark and row._replace(label=mark.label, set=side, id=id)
        new = {id: mark for id, mark in marks.items() if mark and not before[id]}
        names = resolver.names.shortest([resolver.copies(id)[0] for id in new]) if new else []
        pairs = zip(names, new.items(), strict=True)
        added = [Row(0, name, mark.label, mark.set or "", id) for name, (id, mark) in pairs]
        return table.edited(changed, added), before

    def _replace(self, old: str, new: str) -> None:
        with atomic_path(self.path.resolve()) as partial:
            with partial.open("wb") as file:
                file.write(new.encode(errors="backslashreplace"))
                file.flush()
                os.fsync(file.fileno())  # "saved" must hold after a power cut too
            if read_text(self.path) != old:  # an editor takes no lock
                raise _Overtaken


class _Overtaken(Exception):
    pass
