"""The record: an append-only CSV log, with a row for each prediction on a picture."""

import csv
import mmap
import os
import shutil
from collections.abc import Iterator, Sequence
from datetime import datetime
from io import StringIO
from pathlib import Path
from typing import NamedTuple, Self

from selftaught.core.errors import UserError
from selftaught.core.storage import FORMULA, atomic_path, patiently, write_csv
from selftaught.tasks.answer import Answer, Decision

RECORD_NAME = "record.csv"
SEPARATOR = "|"  # between a picture's labels, and between its destinations


class RecordRow(NamedTuple):
    """One prediction, as text. The fields are the file's columns."""

    time: str
    file: str
    sha256: str
    label: str = ""  # the model's. Empty for a file that cannot be read
    confidence: str = ""  # of its first label. Counts have none
    oddness: str = ""  # the anomaly score
    model: str = ""
    changed: str = ""  # the word for any drift
    destination: str = ""  # within the record's folder, so that the two can move together
    decision: str = ""

    def with_answer(self, answer: Answer, changed: str, decision: Decision) -> Self:
        """Return this row with an answer, the word for any drift, and the decision filled in."""
        cells = {"label": SEPARATOR.join(answer.words), "changed": changed, "decision": decision}
        return self._replace(**cells, **answer.record_cells())

    @property
    def destinations(self) -> list[str]:
        """The paths of the picture's copies, within the record's folder."""
        return unescaped(self.destination).split(SEPARATOR) if self.destination else []


COLUMNS = list(RecordRow._fields)
OLD_COLUMNS = COLUMNS[: COLUMNS.index("decision")]  # of release 0.4.0


def now() -> str:
    """Return the local time as the record holds it."""
    return datetime.now().astimezone().isoformat(timespec="microseconds")


def unescaped(cell: str) -> str:
    """Return a cell without the apostrophe that keeps it from being a spreadsheet formula."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell


class Record:
    """A record's file. It is opened anew for each row, so it can be moved away at any time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.broken = 0

    def append(self, rows: Sequence[RecordRow] = (), *, is_urgent: bool = True) -> None:
        """Add all the rows or none. If it `is_urgent`, they are on the disk when this returns."""
        if self._header() == OLD_COLUMNS:
            self._extend_header()
        with patiently(lambda: self.path.open("a+b", buffering=0)) as file:
            content = _encoded(rows)
            if size := file.seek(0, os.SEEK_END):
                file.seek(size - 1)
                if file.read(1) != b"\n":  # a power cut broke off the last row
                    content = b"\n" + content
            else:
                content = _encoded([COLUMNS]) + content
            try:
                while content:
                    content = content[file.write(content) :]
                if is_urgent:
                    os.fsync(file.fileno())
            except OSError as error:
                file.truncate(size)
                error.filename = str(self.path)
                raise

    def rows(self) -> Iterator[RecordRow]:
        """Yield each whole row. Afterwards `self.broken` counts the other lines."""
        self.broken = 0
        if not self._header():
            return
        with self.path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            file.readline()
            # Line by line: the open quote of a row that broke off must not swallow the rest.
            for line in file:
                if row := _parsed(line):
                    yield row
                elif line.strip(", \t\r\n"):
                    self.broken += 1

    def latest(self, time: str, file: str, sha256: str) -> RecordRow | None:
        """Return the last row that starts with these cells, if there is one."""
        with (
            self.path.open("rb") as opened,
            mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            first_cells = _encoded([(time, file, sha256, "")])[:-1]
            start = content.rfind(first_cells)
            if start < 0:
                return None
            content.seek(start)
            return _parsed(content.readline().decode(errors="replace"))

    def _header(self) -> list[str]:
        """Return the columns, or none for a missing or empty file. Refuse any other table."""
        try:
            with self.path.open(encoding="utf-8-sig", errors="replace") as file:
                line = file.readline(200)
        except FileNotFoundError:
            return []
        columns = next(csv.reader([line]))
        if line and columns not in (COLUMNS, OLD_COLUMNS):
            raise UserError(
                f"{self.path}: is no record, since it does not start with {','.join(COLUMNS)}. "
                "If a spreadsheet has saved it, or it is a file of your own, move it away."
            )
        return columns

    def _extend_header(self) -> None:
        """Give an older record today's header. Its rows keep their bytes, and so lack a cell."""
        with (
            atomic_path(self.path.resolve(), shared=True) as partial,
            self.path.open("rb") as old,
            partial.open("wb") as new,
        ):
            old.readline()
            new.write(_encoded([COLUMNS]))
            shutil.copyfileobj(old, new)
            new.flush()
            os.fsync(new.fileno())


def _parsed(line: str) -> RecordRow | None:
    """Return the row on a line, or None if it is not whole."""
    try:
        cells = next(csv.reader([line])) if '"' in line else line.rstrip("\r\n").split(",")
    except csv.Error:
        return None
    if len(cells) == len(OLD_COLUMNS):
        cells.append(Decision.NOT_RECORDED)
    return RecordRow._make(cells) if len(cells) == len(COLUMNS) and cells[0] else None


def as_recorded(text: str) -> str:
    """Return a text as the record holds it: one line of UTF-8, whatever a file is called."""
    return text.encode(errors="backslashreplace").decode().replace("\n", r"\n").replace("\r", r"\r")


def _encoded(rows: Sequence[Sequence[str]]) -> bytes:
    text = StringIO()
    write_csv(text, (list(map(as_recorded, row)) for row in rows))
    return text.getvalue().encode()
