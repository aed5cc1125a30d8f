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
    line: int
    last_line: int  # a quoted cell may hold line breaks
    cells: list[str]


class TableShape(NamedTuple):
    separator: str
    width: int  # of most rows
    header: CsvRow | None
    first_line: int  # below the header and any title


def file_lines(path: Path) -> Iterator[str]:
    """With their endings as they are."""
    try:
        with naming_damage(str(path)), open_content(path) as content:
            yield from io.TextIOWrapper(content, encoding="utf-8-sig", newline="")
    except UnicodeDecodeError:
        raise UserError(f'{path}: is not UTF-8 text. Save it as "CSV UTF-8".') from None


def split_cells(path: Path, lines: Iterable[str], separator: str) -> Iterator[CsvRow]:
    reader, done = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for cells in reader:
            yield CsvRow(done + 1, reader.line_num, cells)
            done = reader.line_num
    except csv.Error as error:
        raise invalid(path, done + 1, str(error)) from None


def invalid(path: Path, line: int, cause: str) -> UserError:
    return UserError(f"{path}: line {line} is not valid CSV ({cause}). Check its quotes.")


def heading(cell: str) -> str:
    """`File name`, `file_name` and `FileName` are the same heading."""
    return re.sub(r"[\W_]", "", cell.lower())


def table_shape(
    lines: Iterable[str], headings: Collection[str], is_data: Callable[[Sequence[str]], bool]
) -> TableShape:
    """The header stands above the first row that `is_data`. It is the row with most of the
    expected `headings` or, if none has one, the widest. Whatever else stands there is a title."""
    start = list(islice(lines, FIRST_LINES))

    def known(row: CsvRow) -> int:
        found = set(map(heading, row.cells)).intersection(headings)
        return len(found) if _filled(row) > 1 else 0

    def reading(separator: str) -> tuple[tuple[int, ...], TableShape]:
        rows = _leniently(start, separator)
        widths = [len(row.cells) for row in rows if len(row.cells) > 1]
        width = max(widths, key=lambda n: (widths.count(n), n), default=0)
        above = list(takewhile(lambda row: not is_data(row.cells), rows))
        wide = [row for row in above if known(row) or _filled(row) > max(1, width / 2)]
        header = max(wide, key=lambda row: (known(row), _filled(row)), default=None)
        first_line = (header or above[-1]).last_line + 1 if above else 1
        # Between semicolons, commas are decimal marks, and may outnumber them by one.
        evidence = sum(n >= width / 2 for n in widths), width and width - 2 * (separator == ",")
        return (known(header) if header else 0, *evidence), TableShape(
            separator, width, header, first_line
        )

    return max(map(reading, SEPARATORS), key=lambda scored: scored[0])[1]


def _leniently(lines: list[str], separator: str) -> list[CsvRow]:
    """The rows that are not empty, as far as they make sense with this separator."""
    rows = []
    with suppress(UserError):
        for row in split_cells(Path(), lines, separator):
            rows.append(row._replace(cells=[cell.strip() for cell in row.cells]))
    return [row for row in rows if _filled(row)]


def _filled(row: CsvRow) -> int:
    return sum(map(bool, row.cells))
