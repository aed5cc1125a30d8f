"""The rows of data/marks.csv, which say where in a picture a class is."""

from math import isfinite
from pathlib import Path

from selftaught.core.errors import UserError
from selftaught.formats.class_names import class_name, meanings
from selftaught.labels.rows import Box, Row, id_text, parse_id
from selftaught.labels.table import Cells, Table, parse_table, plain

BOX = "x", "y", "width", "height"
HEADER = "file,label,x,y,width,height\n"


def mark_table(path: Path, text: str) -> Table:
    return parse_table(path, text or HEADER, ("file", "label", "x", "y"), ("width", "height", "id"))


def mark_rows(table: Table) -> list[Row]:
    found = list(table.cells("file", "label", "id", *BOX))
    label_of = meanings({label for _, (_, label, *_) in found})
    rows = []
    for line, (file, label, id, *box) in found:
        if not label:
            raise UserError(f"{table.path}: line {line} has no label. Add one, or remove the row.")
        name = plain(label_of[label]) or class_name(label)
        rows.append(Row(line, plain(file), name, id=parse_id(id), box=_box(table, line, box)))
    return rows


def mark_cells(row: Row) -> Cells:
    box = {name: f"{value:.10g}" for name, value in zip(BOX, row.box or (), strict=True)}
    return {"file": row.file, "label": row.label, **box, "id": id_text(row.id)}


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
            "pixels "
            "from the top left, with a width and height of 0 for a click."
        ) from None
    return x, y, width, height
