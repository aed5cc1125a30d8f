"""The text of one of the user's tables: reading it as people and spreadsheets save it, and
changing a few of its rows while every other byte stays as it is."""

import locale
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from io import StringIO
from pathlib import Path
from typing import NamedTuple

from selftaught.core.errors import CONFLICT, UserError
from selftaught.core.progress import with_progress
from selftaught.core.storage import FORMULA, as_text, csv_lines
from selftaught.io.class_names import MISSING, WHOLE_NUMBER
from selftaught.io.csv_shape import heading, invalid, split_cells, table_shape
from selftaught.io.images.idx import open_content
from selftaught.io.images.stack import naming_damage

MAX_BYTES = 2**29

Cells = Mapping[str, str]  # of one row, by column


class CsvRecord(NamedTuple):
    line: int
    text: str  # as in the file, with its line ending
    cells: list[str]


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    head: Sequence[CsvRecord]  # the header, if there is one, and what stands above it
    body: Sequence[CsvRecord]
    columns: Mapping[str, int]  # the places of the columns that mean something to us

    def cells(self, *names: str) -> Iterator[tuple[int, list[str]]]:
        """The line of each row that is not empty, and its cells in these columns."""
        places = [self.columns.get(name, -1) for name in names]
        header = self.head[-1].cells if self.head else []
        width = max(len(header), *(place + 1 for place in self.columns.values()))
        for line, _, cells in self.body:
            if any(cells[width:]):
                raise UserError(
                    f"{self.path}: line {line} has more values than there are columns. "
                    f'Put "quotes" around a name that holds a {self.separator!r}.'
                )
            found = [cells[place] if 0 <= place < len(cells) else "" for place in places]
            if any(found) and cells != header:
                yield line, found

    def edited(self, changed: Mapping[int, Cells | None], added: Sequence[Cells]) -> str:
        """Return the text with the rows at some lines changed or removed, and others added."""
        editor = TableEditor(self)
        editor.edit(changed, added)
        return editor.text()

    def _with_columns(self, names: Sequence[str]) -> "Table":
        if not self.head:
            header = CsvRecord(0, self.separator.join(self.columns) + "\n", list(self.columns))
            return replace(self, head=[header])._with_columns(names)
        *above, (line, text, cells) = self.head
        missing = [name for name in dict.fromkeys(names) if name not in self.columns]
        bare = text.rstrip("\r\n")
        longer = self.separator.join([bare, *missing]) + (text[len(bare) :] or "\n")
        columns = {**self.columns, **{name: len(cells) + i for i, name in enumerate(missing)}}
        return replace(
            self, head=[*above, CsvRecord(line, longer, cells + missing)], columns=columns
        )


class TableEditor:
    """A table's text, in which changing a row costs little more than that row.

    Rows keep the line numbers that they were read with, and added ones get higher numbers.
    """

    def __init__(self, table: Table) -> None:
        self._table = replace(table, body=())
        self._texts = {record.line: record.text for record in table.body}
        self._cells = {record.line: record.cells for record in table.body}
        self._last_line = max((r.line for r in (*table.head, *table.body[-1:])), default=0)

    def edit(self, changed: Mapping[int, Cells | None], added: Sequence[Cells]) -> Table:
        """Change or remove the rows at some lines, and add others. Returns a table of just the
        rows that were written."""
        rows = [*filter(None, changed.values()), *added]
        filled = [name for row in rows for name, cell in row.items() if cell]
        table = self._table = self._table._with_columns(filled)
        header = table.head[-1]
        ending = "\r\n" if header.text.endswith("\r\n") else "\n"
        last = next(reversed(self._texts), None)
        if last and not self._texts[last].endswith(("\n", "\r")):
            self._texts[last] += ending

        numbered = dict(enumerate(added, self._last_line + 1))
        self._last_line += len(added)
        written = []
        for line, row in {**changed, **numbered}.items():
            if row is None:
                del self._texts[line], self._cells[line]
                continue
            old = self._cells.get(line, [])
            cells = [*old, *[""] * (len(header.cells) - len(old))]
            for name in row.keys() & table.columns.keys():
                cells[table.columns[name]] = guarded(row[name])
            text = next(csv_lines([cells], table.separator, ending))
            self._texts[line], self._cells[line] = text, cells
            written.append(CsvRecord(line, text, [cell.strip() for cell in cells]))
        return replace(table, body=written)

    def text(self) -> str:
        """Return the whole table."""
        return "".join([*(record.text for record in self._table.head), *self._texts.values()])


def check_size(path: Path) -> None:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path}: is over {MAX_BYTES >> 20} MB, too large for a file of labels.")


def read_text(path: Path) -> str:
    """Return the text of a user's table or annotations, which may be gzipped."""
    check_size(path)
    with naming_damage(str(path)), open_content(path) as content:
        return decoded(content.read())


def decoded(content: bytes) -> str:
    """Return text as Excel, PowerShell or an editor has saved it, with its line endings."""
    if not content:  # for which the library would log that characters were replaced
        return ""
    from bs4.dammit import UnicodeDammit  # `predict` never pays for this import

    encodings = ["utf-8", locale.getencoding(), "cp1252"]  # tried after any byte-order mark
    return UnicodeDammit(content, user_encodings=encodings).unicode_markup or ""


def parse_table(
    path: Path, text: str, needed: Sequence[str], optional: Sequence[str] = ()
) -> Table:
    """Just the `needed` columns may go without a header, if the first holds file names."""

    def is_bare_row(cells: Sequence[str]) -> bool:
        return len(cells) == len(needed) and bool(re.search(r"\.\w+$|\]$", cells[0]))

    if conflict := CONFLICT.search(text):
        line = text.count("\n", 0, conflict.start()) + 1
        raise UserError(
            f"{path}: has a merge conflict from line {line}. Keep the rows that are right, delete "
            "the lines of <<<<<<<, ======= and >>>>>>>, and commit."
        )
    if "\0" in text and not text[text.index("\0") :].strip("\0"):
        raise UserError(f"{path}: ends in NUL bytes, as after a power cut. Restore it from Git.")
    shape = table_shape(StringIO(text, newline=""), needed, lambda c: is_bare_row(c) and bool(c[1]))
    names = list(map(heading, shape.header.cells)) if shape.header else []
    found, known = records(path, text, shape.separator), [*needed, *optional]
    if set(needed) <= set(names):
        if twice := [name for name in known if names.count(name) > 1]:
            raise UserError(f"{path}: has two columns called {twice[0]}. Keep one.")
        head = [record for record in found if record.line < shape.first_line]
        columns = {name: names.index(name) for name in known if name in names}
        return Table(path, shape.separator, head, found[len(head) :], columns)
    first = next((record.cells for record in found if any(record.cells)), None)
    if first and not is_bare_row(first):
        raise UserError(f"{path}: has no header with the columns {','.join(needed)}. Add one.")
    return Table(path, shape.separator, [], found, {name: i for i, name in enumerate(needed)})


def records(
    path: Path, text: str, separator: str, *, shows_progress: bool = False
) -> list[CsvRecord]:
    lines = StringIO(text, newline="").readlines()
    taken = with_progress("lines", lines, len(lines), 1) if shows_progress else lines
    found = [
        CsvRecord(line, "".join(lines[line - 1 : last]), [cell.strip() for cell in cells])
        for line, last, cells in split_cells(path, taken, separator)
    ]
    if found and found[-1].line < len(lines) and found[-1].text.count('"') % 2:
        raise invalid(path, found[-1].line, "a quote is never closed")
    return found


def guarded(text: str) -> str:
    """With an apostrophe before what would be read as a formula, a gap or another number."""
    return f"'{text}" if _is_misread(text) else as_text(text)


def plain(cell: str) -> str:
    """Without that apostrophe."""
    rest = cell[1:]
    is_guarded = cell[:1] == "'" and (
        FORMULA.match(rest) or _is_misread(rest) or rest in ("+", "-")
    )
    return rest if is_guarded else cell


def _is_misread(text: str) -> bool:
    return text in MISSING or text == "nan" or bool(WHOLE_NUMBER.fullmatch(text))
