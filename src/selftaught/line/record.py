"""The record: a row for each picture that a model has judged. It is only ever added to."""

import csv
import mmap
import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from io import StringIO
from pathlib import Path
from typing import NamedTuple, Self

from selftaught.core.errors import UserError
from selftaught.core.storage import FORMULA, write_csv
from selftaught.tasks.answer import Answer

NAME = "record.csv"
BETWEEN = "|"  # a picture's labels, and its destinations


class Row(NamedTuple):
    time: str
    file: str
    sha256: str
    label: str = ""  # the model's. Empty for a file that cannot be read
    confidence: str = ""  # of its first label
    oddness: str = ""
    model: str = ""
    changed: str = ""
    destination: str = ""  # within the record's folder, so that the two can move together

    def saying(self, answer: Answer, changed: str) -> Self:
        return self._replace(
            label=BETWEEN.join(answer.words),
            confidence=f"{answer.confidence:.4f}" if answer.found else "",
            oddness="" if answer.oddness is None else f"{answer.oddness:.4f}",
            changed=changed,
        )

    @property
    def destinations(self) -> list[str]:
        return unguarded(self.destination).split(BETWEEN) if self.destination else []


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="microseconds")


def unguarded(cell: str) -> str:
    """Without the apostrophe that keeps it from being a formula."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell


class Record:
    """Opened anew for each row, so that the file can be moved away at any time."""

    def __init__(self, path: Path) -> None:
        self.path, self.broken = path, 0

    def append(self, rows: Sequence[Row] = (), *, is_urgent: bool = True) -> None:
        """Whole or not at all. If it `is_urgent`, the file is on the disk when this returns."""
        with self.path.open("a+b", buffering=0) as file:
            content = _encoded(rows)
            if size := file.seek(0, os.SEEK_END):
                file.seek(0)
                self._check(file.read(200).decode("utf-8-sig", "replace").splitlines()[:1])
                file.seek(size - 1)
                content = b"\n" * (file.read(1) != b"\n") + content  # after a power cut
            else:
                content = _encoded([Row._fields]) + content
            try:
                while content:
                    content = content[file.write(content) :]
                if is_urgent:
                    os.fsync(file.fileno())
            except OSError as error:
                file.truncate(size)
                error.filename = str(self.path)
                raise

    def cells(self) -> Iterator[list[str]]:
        """Of each whole row. `self.broken` then counts the others."""
        self.broken = 0
        with self.path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            self._check(file.readline(200).splitlines())
            # Line by line: the open quote of a row that broke off must not swallow the rest.
            for line in file:
                try:
                    cells = next(csv.reader([line])) if '"' in line else line.split(",")
                except csv.Error:
                    cells = []
                if len(cells) == len(Row._fields) and cells[0]:
                    cells[-1] = cells[-1].rstrip("\r\n")
                    yield cells
                else:
                    self.broken += bool(line.strip(", \t\r\n"))

    def rows(self) -> Iterator[Row]:
        return map(Row._make, self.cells() if self.path.exists() else ())

    def latest(self, time: str, file: str, sha256: str) -> Row | None:
        """The row that starts so, if there is one."""
        with (
            self.path.open("rb") as opened,
            mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            if (start := content.rfind(_encoded([(time, file, sha256, "")])[:-1])) < 0:
                return None
            content.seek(start)
            cells = next(csv.reader([content.readline().decode(errors="replace")]))
        return Row._make(cells) if len(cells) == len(Row._fields) else None

    def _check(self, header: Sequence[str]) -> None:
        if header and next(csv.reader(header)) != list(Row._fields):
            raise UserError(
                f"{self.path}: is no record, since it does not start with {','.join(Row._fields)}. "
                "If a spreadsheet has saved it, or it is a file of your own, move it away."
            )


def as_recorded(text: str) -> str:
    """A row is one line of UTF-8, whatever a file is called."""
    return text.encode(errors="backslashreplace").decode().replace("\n", r"\n").replace("\r", r"\r")


def _encoded(rows: Sequence[Sequence[str]]) -> bytes:
    write_csv(text := StringIO(), (list(map(as_recorded, row)) for row in rows))
    return text.getvalue().encode()
