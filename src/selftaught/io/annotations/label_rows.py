"""The rows of data/labels.csv, and those of data/marks.csv, which say where a class is."""

import csv
import re
from collections.abc import Collection, Iterable
from math import isfinite
from pathlib import Path
from typing import NamedTuple

from selftaught.core.errors import UserError
from selftaught.core.storage import csv_lines
from selftaught.io.annotations.shapes import Box as Box
from selftaught.io.annotations.shapes import is_shape, is_stroke
from selftaught.io.class_names import MISSING, class_name, meanings
from selftaught.io.csv_table import Cells, Table, parse_table, plain
from selftaught.io.images.array_pairing import TEST_WORDS, TRAINING_WORDS

NEEDED, OPTIONAL = ("file", "label"), ("set", "id", "checked", "unknown", "disputed")
HEADER = "file,label,set,id\n"
NONE = "_none"  # with several labels: looked at, and has no class
NO = {"", "no", "n", "false", "0", *map(str.lower, MISSING)}

BOX = "x", "y", "width", "height"
MARKS_HEADER = "file,label,x,y,width,height\n"


class LabelRow(NamedTuple):
    """One row of a table of labels, marks or groups, with the number of its line."""

    line: int
    file: str
    label: str  # empty withdraws the image's label
    set: str = ""  # train, test, or empty
    id: int | None = None
    checked: bool = False  # the user has looked again, and stands by it
    unknown: tuple[str, ...] = ()  # with several labels: the classes that were not looked for
    box: Box | None = None  # of a row of data/marks.csv
    disputed: str = ""  # where a merge has kept several people's answers: this one's number
    shape: str = ""  # a mark's outline or stroke, as shapes.py writes it

    def cells(self) -> Cells:
        """Return the row's cells in data/labels.csv, by column."""
        unknown = next(csv_lines([self.unknown], "|", ""))
        texts = self.file, self.label, self.set, id_text(self.id), "yes" * self.checked, unknown
        return dict(zip(NEEDED + OPTIONAL, (*texts, self.disputed), strict=True))


def label_table(path: Path, text: str) -> Table:
    """Parse the text of a table of labels. `path` names it in messages."""
    return parse_table(path, text, NEEDED, OPTIONAL)


def label_rows(table: Table, classes: Collection[str] = ()) -> list[LabelRow]:
    """Return a table's rows. A label among the known `classes` means just that, even `NA`."""
    found = list(table.cells(*NEEDED, *OPTIONAL))
    label_of = meanings({label for _, (_, label, *_) in found})
    classes = {*classes, *(plain(cell) for cell in label_of if cell != plain(cell))}  # as 'NA shows
    label_of = {cell: cell if cell in classes else plain(text) for cell, text in label_of.items()}
    return [
        LabelRow(
            line,
            plain(file),
            label_of[label],
            side_named(side, f"{table.path}: line {line}"),
            parse_id(id),
            is_yes(seen),
            listed_names(unknown),
            disputed=disputed,
        )
        for line, (file, label, side, id, seen, unknown, disputed) in found
        if file or label or id
    ]


def table_text(rows: Iterable[LabelRow]) -> str:
    """Return the text of a table of labels that has these rows."""
    return label_table(Path(), HEADER).edited({}, [row.cells() for row in rows])


def listed_names(cell: str) -> tuple[str, ...]:
    """Return the names in a cell such as `cat|dog`."""
    return tuple(next(csv.reader([plain(cell)], delimiter="|"))) if cell else ()


def is_yes(cell: str) -> bool:
    """Return whether a cell is ticked in any way."""
    return cell.lower() not in NO


def side_named(text: str, where: str) -> str:
    """Return train, test or "" for a cell of the `set` column. `where` starts the error."""
    if text.lower() in TEST_WORDS | TRAINING_WORDS:
        return "test" if text.lower() in TEST_WORDS else "train"
    if text and text not in MISSING:
        raise UserError(f"{where} has set {text[:40]!r}. Write train or test, or nothing.")
    return ""


def id_text(id: int | None) -> str:
    """Return an id as tables hold it. The letter keeps a spreadsheet from rounding it."""
    return "" if id is None else f"i{id:016x}"


def parse_id(text: str) -> int | None:
    """Return the id that `id_text` wrote, or None for any other text."""
    return int(text[1:], 16) if re.fullmatch(r"(?i)i[0-9a-f]{16}", text) else None


def mark_table(path: Path, text: str) -> Table:
    """Parse the text of a table of marks, which may be empty."""
    optional = "width", "height", "id", "disputed", "shape"
    return parse_table(path, text or MARKS_HEADER, ("file", "label", "x", "y"), optional)


def mark_rows(table: Table) -> list[LabelRow]:
    """Return the rows of a table of marks."""
    found = list(table.cells("file", "label", "id", "disputed", "shape", *BOX))
    label_of = meanings({label for _, (_, label, *_) in found})
    rows = []
    for line, (file, label, id, disputed, shape, *cells) in found:
        if not label:
            raise UserError(f"{table.path}: line {line} has no label. Add one, or remove the row.")
        name = plain(label_of[label]) or class_name(label)
        box = _box(table, line, cells)
        if shape and not (is_shape(shape) and (name != NONE or is_stroke(shape))):
            raise UserError(
                f"{table.path}: line {line} has a damaged shape. Restore it from Git, or remove "
                "the row."
            )
        row = LabelRow(line, plain(file), name, id=parse_id(id), box=box, disputed=disputed)
        rows.append(row._replace(shape=shape) if shape else row)
    return rows


def mark_cells(row: LabelRow) -> Cells:
    """Return a row's cells in data/marks.csv, by column."""
    box = {name: f"{value:.10g}" for name, value in zip(BOX, row.box or (), strict=True)}
    ending = {"id": id_text(row.id), "disputed": row.disputed, "shape": row.shape}
    return {"file": row.file, "label": row.label, **box, **ending}


def _box(table: Table, line: int, cells: list[str]) -> Box:
    try:
        x, y, width, height = (
            float(c.replace(",", ".")) for c in (*cells[:2], *(c or "0" for c in cells[2:]))
        )
        if not (isfinite(x + y + width + height) and width >= 0 and height >= 0):
            raise ValueError
    except ValueError:
        raise UserError(
            f"{table.path}: line {line} has {','.join(cells)[:60]} for x,y,width,height. Give "
            "pixels from the top left, with a width and height of 0 for a click."
        ) from None
    return x, y, width, height
