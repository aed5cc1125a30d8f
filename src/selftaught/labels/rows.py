"""The rows of data/labels.csv."""

import csv
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from selftaught.core.errors import UserError
from selftaught.core.storage import csv_lines
from selftaught.formats.class_names import MISSING, meanings
from selftaught.formats.pairing import TEST_WORDS, TRAINING_WORDS
from selftaught.labels.table import Cells, Table, parse_table, plain

NEEDED, OPTIONAL = ("file", "label"), ("set", "id", "checked", "unknown")
HEADER = "file,label,set,id\n"
NONE = "_none"  # with several labels: looked at, and has no class
NO = {"", "no", "n", "false", "0", *map(str.lower, MISSING)}

Box = tuple[float, float, float, float]  # x, y, width and height, from the top left


class Row(NamedTuple):
    line: int
    file: str
    label: str  # empty withdraws the image's label
    set: str = ""  # train, test, or empty
    id: int | None = None
    checked: bool = False  # the user has looked again, and stands by it
    unknown: tuple[str, ...] = ()  # with several labels: the classes that were not looked for
    box: Box | None = None  # of a row of data/marks.csv

    def cells(self) -> Cells:
        unknown = next(csv_lines([self.unknown], "|", ""))
        texts = self.file, self.label, self.set, id_text(self.id), "yes" * self.checked, unknown
        return dict(zip(NEEDED + OPTIONAL, texts, strict=True))


def label_table(path: Path, text: str) -> Table:
    return parse_table(path, text, NEEDED, OPTIONAL)


def label_rows(table: Table, classes: Collection[str] = ()) -> list[Row]:
    """A label that is one of the known `classes` means just that, whatever it looks like."""
    found = list(table.cells(*NEEDED, *OPTIONAL))
    label_of = meanings({label for _, (_, label, *_) in found})
    classes = {*classes, *(plain(cell) for cell in label_of if cell != plain(cell))}  # as 'NA shows
    label_of = {cell: cell if cell in classes else plain(text) for cell, text in label_of.items()}
    return [
        Row(
            line,
            plain(file),
            label_of[label],
            side_named(side, f"{table.path}: line {line}"),
            parse_id(id),
            is_yes(seen),
            listed_names(unknown),
        )
        for line, (file, label, side, id, seen, unknown) in found
        if file or label or id
    ]


def table_text(rows: Iterable[Row]) -> str:
    return label_table(Path(), HEADER).edited({}, [row.cells() for row in rows])


def listed_names(cell: str) -> tuple[str, ...]:
    return tuple(next(csv.reader([plain(cell)], delimiter="|"))) if cell else ()


def is_yes(cell: str) -> bool:
    return cell.lower() not in NO


def side_named(text: str, where: str) -> str:
    if text.lower() in TEST_WORDS | TRAINING_WORDS:
        return "test" if text.lower() in TEST_WORDS else "train"
    if text and text not in MISSING:
        raise UserError(f"{where} has set {text[:40]!r}. Write train or test, or nothing.")
    return ""


def id_text(id: int | None) -> str:
    """It starts with a letter, or a spreadsheet would round some ids as numbers."""
    return "" if id is None else f"i{id:016x}"


def parse_id(text: str) -> int | None:
    return int(text[1:], 16) if re.fullmatch(r"(?i)i[0-9a-f]{16}", text) else None
