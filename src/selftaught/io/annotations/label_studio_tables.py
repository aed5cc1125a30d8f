"""Label Studio's CSV and JSON-MIN: a row for each annotation, and a column for each control.

They leave out what a column is. A single choice looks like any other data of the task."""

import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from selftaught.core.errors import UserError
from selftaught.io.annotations import label_studio
from selftaught.io.annotations.columns import (
    BOOKKEEPING,
    COUNTERS,
    LABEL_HEADINGS,
    MEASURES,
    Columns,
    label_columns,
    titled,
)
from selftaught.io.annotations.statements import Document, Statement
from selftaught.io.csv_shape import heading

RESULT = re.compile(r'(?!.*"bbox":)[\[{].*?"(original_width|\w*labels|choices|taxonomy)":')
NESTED = '["', "[{", '{"', "[]"  # how a cell of JSON starts


def is_export(columns: Columns) -> bool:
    """Return whether Label Studio wrote a table. Others have a column `annotation_id` too."""
    return bool(titled(columns, "annotationid") and titled(columns, "leadtime", "annotator"))


def result_columns(columns: Columns) -> list[str]:
    """Return the titles of the columns whose cells hold Label Studio's results as JSON."""
    is_sure = is_export(columns)
    return [
        title
        for title, cells in columns.items()
        if heading(title) not in BOOKKEEPING
        and any(RESULT.match(cell) or (is_sure and cell.startswith('[{"x"')) for cell in cells)
    ]


def read(
    path: Path, bases: Sequence[Statement], columns: Columns, taken: Collection[str | None]
) -> Document:
    """Return what a table says. `bases` has a statement for each row, made of the `taken`
    columns."""
    id_column = titled(columns, "annotationid")
    numbers = columns[id_column] if id_column else [""] * len(bases)
    results = result_columns(columns)
    parts = [_values(columns[title]) for title in results]
    others = {
        title: cells
        for title, cells in columns.items()
        if title not in (*taken, *results)
        and heading(title) not in ("id", *COUNTERS, *MEASURES, *BOOKKEEPING)
        and any(cells)
        # What a task has before anyone has seen it is no annotation.
        and not (id_column and any(cell and not n for cell, n in zip(cells, numbers, strict=True)))
    }

    def joined() -> list[list[label_studio.Value]]:
        return [[value for part in parts for value in part[i]] for i in range(len(bases))]

    parts += [_values(columns[title]) for title in _choice_columns(path, others, joined())]
    rows = joined()
    document = label_studio.document_of(
        [
            (base._replace(opinion=number), row)
            for base, row, number in zip(bases, rows, numbers, strict=True)
            if row or number  # a task that nobody has seen has a row too
        ]
    )
    document.statements += (base for base in bases if base.set or base.group)
    return document


def _values(cells: Sequence[str]) -> list[list[label_studio.Value]]:
    """Return the results in each cell. A single choice on a region is saved without its
    position."""
    parsed: list[object] = [json.loads(cell) if cell.startswith(NESTED) else [] for cell in cells]
    found: list[list[label_studio.Value]] = [
        [value for value in (each if isinstance(each, list) else [each]) if isinstance(value, dict)]
        for each in parsed
    ]
    if any("choices" in v and label_studio.REGION_KEYS & {*v} for row in found for v in row):
        return found
    return [
        row if cell.startswith(NESTED) or not cell else [{"choices": [cell]}]
        for cell, row in zip(cells, found, strict=True)
    ]


def _choice_columns(
    path: Path, others: Columns, rows: Sequence[Sequence[label_studio.Value]]
) -> list[str]:
    """Return those of the `others` that hold single choices of a class."""
    drawn = {
        label
        for row in rows
        for value in row
        for key in value
        if key.endswith("labels")
        for label in value[key]
    }
    has_classes = drawn or any({"choices", "taxonomy"} & {*value} for row in rows for value in row)
    on_regions = [t for t, cells in others.items() if any(c.startswith(NESTED) for c in cells)]
    plain = {title: cells for title, cells in others.items() if title not in on_regions}

    def stands_alone(title: str) -> bool:
        return any(cell and not row for cell, row in zip(plain[title], rows, strict=True))

    if not has_classes and (plain or not on_regions):
        return label_columns(path, plain, set(), may_lack=True)[0]
    named = titled(plain, *LABEL_HEADINGS)
    if named and (not drawn or stands_alone(named) or drawn & {*plain[named]}):
        return [named]
    doubtful = [t for t in plain if t == named or stands_alone(t)] if has_classes else on_regions
    if doubtful:
        title = doubtful[0]
        raise UserError(
            f"{path}: the column {title} could hold labels, or something else. Import Label "
            "Studio's JSON, which is clear. Or remove the column if it holds no classes."
        )
    return []
