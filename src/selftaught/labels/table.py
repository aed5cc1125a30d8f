"""The text of a label table: reading it as people and spreadsheets save it, and changing a few
of its rows while every other byte stays as it is."""

import csv
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from selftaught.core.errors import UserError
from selftaught.core.storage import FORMULA, as_text, csv_lines
from selftaught.readers.labels import MISSING, meanings
from selftaught.readers.pairing import TEST_WORDS, TRAINING_WORDS

COLUMNS = ("file", "label", "set", "id")
HEADER = ",".join(COLUMNS) + "\n"
SEPARATORS = ",;\t|"
MAX_BYTES = 2**29
BOM = "\ufeff"


class Record(NamedTuple):
    line: int
    text: str  # as in the file, with its line ending
    cells: list[str]


class Row(NamedTuple):
    line: int
    file: str
    label: str  # empty withdraws the image's label
    set: str = ""  # train, test, or empty
    id: int | None = None


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    head: Sequence[Record]  # the header, if there is one, and what stands above it
    body: Sequence[Record]
    columns: Mapping[str, int]  # the places of those of COLUMNS that it has

    def rows(self, classes: Collection[str] = ()) -> list[Row]:
        """A label that is one of the known `classes` means just that, whatever it looks like."""
        places = [self.columns.get(name, -1) for name in COLUMNS]
        width = max(len(self.head[-1].cells) if self.head else 2, max(places) + 1)
        found = []
        for line, _, cells in self.body:
            if any(cells[width:]):
                raise UserError(
                    f"{self.path}: line {line} has more values than there are columns. "
                    f'Put "quotes" around a name that holds a {self.separator!r}.'
                )
            file, label, side, id = ([*cells, *[""] * width][i] if i >= 0 else "" for i in places)
            if (file or label or id) and not (self.head and cells == self.head[-1].cells):
                found.append((line, file, label, side, id))
        label_of = meanings({label for _, _, label, _, _ in found})
        label_of = {
            cell: cell if cell in classes else plain(text) for cell, text in label_of.items()
        }
        return [
            Row(line, plain(file), label_of[label], self._side(side, line), parse_id(id))
            for line, file, label, side, id in found
        ]

    def _side(self, text: str, line: int) -> str:
        if text.lower() in TEST_WORDS | TRAINING_WORDS:
            return "test" if text.lower() in TEST_WORDS else "train"
        if text and text not in MISSING:
            raise UserError(
                f"{self.path}: line {line} has set {text[:40]!r}. Write train or test, or nothing."
            )
        return ""

    def edited(self, changed: Mapping[int, Row | None], added: Sequence[Row]) -> str:
        """The text, with the rows at some lines replaced or removed, and others added."""
        table = self._with_every_column()
        ending = "\r\n" if table.head[-1].text.endswith("\r\n") else "\n"

        def written(row: Row, old: Sequence[str] = ()) -> str:
            cells = [*old, *[""] * (len(table.head[-1].cells) - len(old))]
            label = f"'{row.label}" if row.label in MISSING else as_text(row.label)
            for name, cell in zip(
                COLUMNS, (as_text(row.file), label, row.set, id_text(row.id)), strict=True
            ):
                cells[table.columns[name]] = cell
            return next(csv_lines([cells], self.separator, ending))

        lines = [record.text for record in table.head]
        for line, text, cells in self.body:
            if line not in changed:
                lines.append(text)
            elif row := changed[line]:
                lines.append(written(row, cells))
        lines[-1] += "" if lines[-1].endswith(("\n", "\r")) else ending
        return "".join([*lines, *map(written, added)])

    def _with_every_column(self) -> "Table":
        if not self.head:
            header = Record(0, self.separator.join(COLUMNS[:2]) + "\n", list(COLUMNS[:2]))
            return replace(self, head=[header])._with_every_column()
        *above, (line, text, cells) = self.head
        missing = [name for name in COLUMNS if name not in self.columns]
        bare = text.rstrip("\r\n")
        header = Record(
            line,
            self.separator.join([bare, *missing]) + (text[len(bare) :] or "\n"),
            cells + missing,
        )
        columns = {**self.columns, **{name: len(cells) + i for i, name in enumerate(missing)}}
        return replace(self, head=[*above, header], columns=columns)


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path}: is over {MAX_BYTES >> 20} MB, too large for a table of labels.")
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        raise UserError(f'{path}: is not UTF-8 text. Save it as "CSV UTF-8".') from None


def parse_table(path: Path, text: str) -> Table:
    """A table whose header has `file` and `label`, or which is just those two without one."""
    for separator in SEPARATORS:
        for place, record in enumerate(records(path, text, separator, first=20)):
            names = [heading(cell) for cell in record.cells]
            if {"file", "label"} <= set(names):
                if twice := [name for name in COLUMNS if names.count(name) > 1]:
                    raise UserError(f"{path}: has two columns called {twice[0]}. Keep one.")
                found = list(records(path, text, separator))
                columns = {name: names.index(name) for name in COLUMNS if name in names}
                return Table(path, separator, found[: place + 1], found[place + 1 :], columns)
    for separator in SEPARATORS:
        first = next((r.cells for r in records(path, text, separator, 20) if any(r.cells)), None)
        if not first or (len(first) == 2 and re.search(r"\.\w+$|\]$", first[0])):
            body = list(records(path, text.removeprefix(BOM), separator))
            return Table(path, separator, [], body, {"file": 0, "label": 1})
    raise UserError(f"{path}: has no header with the columns file and label. Add one.")


def records(path: Path, text: str, separator: str, first: int | None = None) -> Iterator[Record]:
    """With `first`, a look at so many lines, which the wrong separator must not spoil."""
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text[: first and 2**18])[:first]
    bare = (line.removeprefix(BOM).replace("\0", "") for line in lines)
    reader, start = csv.reader(bare, delimiter=separator, skipinitialspace=True), 0
    try:
        for cells in reader:
            whole = "".join(lines[start : reader.line_num])
            if not first and reader.line_num == len(lines) > start + 1 and whole.count('"') % 2:
                raise csv.Error("a quote is never closed")
            yield Record(start + 1, whole, [cell.strip() for cell in cells])
            start = reader.line_num
    except csv.Error as error:
        if not first:
            raise UserError(
                f"{path}: line {start + 1} is not valid CSV ({error}). Check its quotes."
            ) from None


def heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def plain(cell: str) -> str:
    """Without the apostrophe that keeps it text in a spreadsheet."""
    is_guarded = cell.startswith("'") and (FORMULA.match(cell[1:]) or cell[1:] in {*MISSING, *"+-"})
    return cell[1:] if is_guarded else cell


def id_text(id: int | None) -> str:
    """It starts with a letter, or a spreadsheet would round some ids as numbers."""
    return "" if id is None else f"i{id:016x}"


def parse_id(text: str) -> int | None:
    return int(text[1:], 16) if re.fullmatch(r"(?i)i[0-9a-f]{16}", text) else None
