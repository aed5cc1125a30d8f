"""The shape of a CSV table as people and spreadsheets save it: its separator and its header."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from selftaught.core.errors import UserError
from selftaught.io.images.idx import open_content
from selftaught.io.images.stack import naming_damage

SEPARATORS = ",;\t|"
FIRST_LINES = 60  # they show the shape


class CsvRow(NamedTuple):
    """The cells of one record, with its first and last line, counted from 1."""

    line: int
    last_line: int  # a quoted cell may hold line breaks
    cells: list[str]


class TableShape(NamedTuple):
    """The layout of a table in its file."""

    separator: str
    width: int  # of most rows
    header: CsvRow | None
    first_line: int  # below the header and any title


def file_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a UTF-8 file, which may be gzipped, with their endings as they are."""
    try:
        with naming_damage(str(path)), open_content(path) as content:
            yield from io.TextIOWrapper(content, encoding="utf-8-sig", newline="")
    except UnicodeDecodeError:
        raise UserError(f'{path}: is not UTF-8 text. Save it as "CSV UTF-8".') from None


def split_cells(path: Path, lines: Iterable[str], separator: str) -> Iterator[CsvRow]:
    """Parse lines of CSV into rows. `path` names the file in messages."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    done = 0
    try:
        for cells in reader:
            yield CsvRow(done + 1, reader.line_num, cells)
            done = reader.line_num
    except csv.Error as error:
        raise invalid(path, done + 1, str(error)) from None


def invalid(path: Path, line: int, cause: str) -> UserError:
    """Return the error for a line that is not valid CSV."""
    return UserError(f"{path}: line {line} is not valid CSV ({cause}). Check its quotes.")


def heading(cell: str) -> str:
    """Return a title in a form that makes `File name`, `file_name` and `FileName` equal."""
    return re.sub(r"[\W_]", "", cell.lower())


def table_shape(
    lines: Iterable[str], headings: Collection[str], is_data: Callable[[Sequence[str]], bool]
) -> TableShape:
    """Infer a table's separator and header from its first lines.

    The header stands above the first row that `is_data`. It is the row with most of the expected
    `headings` or, if none has one, the widest. Whatever else stands there is a title.
    """
    start = list(islice(lines, FIRST_LINES))

    def known_headings(row: CsvRow) -> int:
        found = set(map(heading, row.cells)).intersection(headings)
        return len(found) if _filled_cells(row) > 1 else 0

    def scored_shape(separator: str) -> tuple[tuple[int, ...], TableShape]:
        rows = _lenient_rows(start, separator)
        widths = [len(row.cells) for row in rows if len(row.cells) > 1]
        width = max(widths, key=lambda n: (widths.count(n), n), default=0)
        above = list(takewhile(lambda row: not is_data(row.cells), rows))
        wide = [
            row for row in above if known_headings(row) or _filled_cells(row) > max(1, width / 2)
        ]
        header = max(wide, key=lambda row: (known_headings(row), _filled_cells(row)), default=None)
        first_line = (header or above[-1]).last_line + 1 if above else 1
        # Between semicolons, commas are decimal marks, and may outnumber them by one.
        score = (
            known_headings(header) if header else 0,
            sum(count >= width / 2 for count in widths),
            width - 2 if width and separator == "," else width,
        )
        return score, TableShape(separator, width, header, first_line)

    _, shape = max(map(scored_shape, SEPARATORS), key=lambda scored: scored[0])
    return shape


def _lenient_rows(lines: list[str], separator: str) -> list[CsvRow]:
    """Return the rows that are not empty, as far as they make sense with this separator."""
    rows = []
    with suppress(UserError):
        for row in split_cells(Path(), lines, separator):
            rows.append(row._replace(cells=[cell.strip() for cell in row.cells]))
    return [row for row in rows if _filled_cells(row)]


def _filled_cells(row: CsvRow) -> int:
    return sum(map(bool, row.cells))
