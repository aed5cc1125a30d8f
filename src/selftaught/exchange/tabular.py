"""Tables: CSV in its usual forms, and the records of JSON files that are tables in all but name."""

import ast
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np

from selftaught.core.errors import UserError
from selftaught.exchange import label_studio
from selftaught.exchange.columns import (
    FLAGS,
    LABEL_HEADINGS,
    SET_HEADINGS,
    Columns,
    file_names,
    label_columns,
    titled,
)
from selftaught.exchange.finding import Finder
from selftaught.exchange.statements import Document, Options, Statement, around
from selftaught.formats.class_names import MISSING, NUMBER, class_name, label_texts, meanings
from selftaught.formats.tables import heading, table_shape
from selftaught.labels.rows import NONE, Box, is_yes, listed_names, side_named
from selftaught.labels.table import plain, records

NEVER_A_NAME = {"#N/A", "<NA>"}
CORNERS, EXTENT = ("xmin", "ymin", "xmax", "ymax"), ("x", "y", "width", "height")


def read_csv(path: Path, text: str, find: Finder, options: Options) -> Document:
    def is_data(cells: Sequence[str]) -> bool:
        return any(find(plain(cell)) for cell in cells if cell)

    separator, width, header, first_line = table_shape(
        StringIO(text, newline=""), LABEL_HEADINGS, is_data
    )
    if width < 2:
        raise NotATable
    titles = [*(header.cells if header else ()), *[""] * width][
        : max(width, len(header.cells) if header else 0)
    ]
    titles = [
        t if header and t not in titles[:i] else f"column {i + 1}" for i, t in enumerate(titles)
    ]
    body = [r for r in records(path, text, separator) if r.line >= first_line and any(r.cells)]
    body = [record for record in body if not header or record.cells != header.cells]
    for record in (record for record in body if any(record.cells[len(titles) :])):
        raise UserError(
            f"{path}: line {record.line} has more values than there are columns. "
            f'Put "quotes" around a name that holds a {separator!r}.'
        )
    columns = {title: ["".join(r.cells[i : i + 1]) for r in body] for i, title in enumerate(titles)}
    quoted = set(re.findall(r'"([^"\r\n]*)"', "".join(record.text for record in body)))
    return _read(path, [f"line {r.line}" for r in body], columns, quoted, find, options)


class NotATable(Exception):
    pass


def read_records(
    path: Path, rows: Sequence[Mapping[str, Any]], find: Finder, options: Options
) -> Document:
    """JSON tells a missing value from a name, and a list from a name with a separator."""

    def text(value: Any) -> str:
        return "" if value is None else value if isinstance(value, str) else json.dumps(value)

    titles = dict.fromkeys(title for row in rows for title in row)
    columns = {title: [text(row.get(title)) for row in rows] for title in titles}
    places = [f"record {number}" for number in range(1, len(rows) + 1)]
    document = _read(path, places, columns, MISSING, find, options)
    document.has_several |= any(
        isinstance(value, list) and len(value) > 1 and heading(title) in LABEL_HEADINGS
        for row in rows
        for title, value in row.items()
    )
    return document


def _read(
    path: Path,
    places: Sequence[str],
    columns: Columns,
    quoted: Collection[str],
    find: Finder,
    options: Options,
) -> Document:
    columns = {title: [c.replace("\0", "") for c in cells] for title, cells in columns.items()}
    names, used = file_names(
        path, {t: list(map(plain, c)) for t, c in columns.items()}, find, options.file_column
    )
    side, group = _set_column(columns, used), titled(columns, "group")
    unknown, checked = titled(columns, "unknown"), titled(columns, "checked")
    is_ours = list(map(heading, columns))[:2] == ["file", "label"]
    boxes, box_titles = _boxes(path, places, columns)

    def cell(title: str | None, row: int) -> str:
        return "" if title is None else columns[title][row]

    bases = [
        Statement(
            place,
            name,
            "",
            boxes[i],
            set=side_named(cell(side, i), f"{path}: {place}"),
            group=plain(cell(group, i)),
            unknown=listed_names(cell(unknown, i)) * is_ours,
            checked=is_yes(cell(checked, i)) and is_ours,
        )
        for i, (place, name) in enumerate(zip(places, names, strict=True))
    ]
    # Label Studio has a column for each kind of annotation.
    drawn = [
        t
        for t, cells in columns.items()
        if any(c.startswith(("[{", '{"')) for c in cells) and t not in used
    ]
    taken = {*used, side, group, *box_titles, *drawn, *[unknown, checked] * is_ours}
    if (
        named := titled({t: c for t, c in columns.items() if t not in taken}, *LABEL_HEADINGS)
    ) or not drawn:
        titles, are_flags = (
            ([named], False)
            if named and any(columns[named])
            else label_columns(path, columns, taken)
        )
    else:
        titles, are_flags = [], False

    document = Document([base for base in bases if base.group], has_boxes=any(boxes) or bool(drawn))
    for title in (*drawn, *titles * (not are_flags)):
        meaning = _meanings(path, places, columns[title], quoted, options)
        for base, text in zip(bases, columns[title], strict=True):
            document.statements += _statements(base, text, meaning[text], document)
    if options.several_labels and options.na != "missing" and not (drawn or are_flags):
        blank = [
            base for base, text in zip(bases, columns[titles[0]], strict=True) if not text.strip()
        ]
        document.statements += (base._replace(label=NONE) for base in blank)
        if blank:
            print(
                f"{path}: {len(blank):,} rows have no label, so those images have no class. "
                "If nobody has looked at them, give --na missing."
            )
    for i, base in enumerate(bases if are_flags else ()):
        raised = [class_name(title) for title in titles if FLAGS.get(columns[title][i].lower())]
        missed = tuple(class_name(title) for title in titles if not columns[title][i])
        if "unlabeled" not in map(str.lower, raised) and len(missed) < len(titles):
            document.statements += (
                base._replace(label=n, unknown=missed) for n in raised or [NONE]
            )
    return document


def _statements(base: Statement, text: str, label: str, document: Document) -> Iterator[Statement]:
    value = None
    if text[:1] in ("[", "{"):
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
            value = json.loads(text) if "'" not in text[:3] else ast.literal_eval(text)
    if isinstance(value, dict) and "bbox" in value:  # Hugging Face's boxes
        labels = next(value[key] for key in ("categories", "category", "label") if key in value)
        pairs = zip(labels, value["bbox"], strict=True)
        yield from [base._replace(label=str(n), box=tuple(box)) for n, box in pairs] or [
            base._replace(label=NONE)
        ]
    elif isinstance(value, list) and not any(isinstance(item, dict) for item in value):
        yield from (base._replace(label=class_name(str(item))) for item in value or [NONE])
    elif isinstance(value, list | dict):
        for item in value if isinstance(value, list) else [value]:
            yield from label_studio.statements_of(base, item)
    elif label:
        yield (statement := base._replace(label=label))
        document.lists.append(statement)


def _meanings(
    path: Path,
    places: Sequence[str],
    cells: Sequence[str],
    quoted: Collection[str],
    options: Options,
) -> dict[str, str]:
    """The label that each cell stands for. `quoted` are the texts that stood in quotes."""
    distinct = np.array(sorted(set(cells)), str)
    meaning = dict(zip(distinct.tolist(), map(plain, label_texts(distinct).tolist()), strict=True))
    names = [cell for cell, label in meanings(distinct.tolist()).items() if label]
    if all(map(NUMBER.fullmatch, names)) and options.na != "class":
        return meaning
    for gap in sorted(set(meaning) & MISSING - NEVER_A_NAME):
        # R quotes every name, and not the NA that means none.
        shown = (
            "class"
            if gap in quoted
            else "missing"
            if all(name in quoted for name in names)
            else None
        )
        if not (answer := options.na or shown):
            raise UserError(
                f"{path}: {cells.count(gap):,} rows have the label {gap}, the first at "
                f"{places[cells.index(gap)]}. Give --na class if that is a class, or --na missing "
                "if those images have no label."
            )
        meaning[gap] = gap if answer == "class" else ""
    return meaning


def _set_column(columns: Columns, used: Collection[str]) -> str | None:
    """A column called `dataset` may also say where an image is from."""
    titles = (title for title in columns if heading(title) in SET_HEADINGS and title not in used)
    sides = {"train", "training", "test", "testing", "val", "valid", "validation"}
    return next(
        (
            t
            for t in titles
            if heading(t) in ("set", "split") or sides & set(map(str.lower, columns[t]))
        ),
        None,
    )


def _boxes(
    path: Path, places: Sequence[str], columns: Columns
) -> tuple[list[Box | None], list[str]]:
    """Each row's, and the columns that they come from."""
    for headings in (CORNERS, EXTENT):
        if len(titles := [t for name in headings if (t := titled(columns, name))]) == 4:
            break
    else:
        return [None] * len(places), []
    boxes: list[Box | None] = []
    for place, *cells in zip(places, *(columns[title] for title in titles), strict=True):
        try:
            a, b, c, d = (float(cell.replace(",", ".") or 0) for cell in cells)
            if any(cells) and not all(cells[:2]):
                raise ValueError
        except ValueError:
            raise UserError(
                f"{path}: {place} has no numbers in {', '.join(titles)}. Correct it."
            ) from None
        box = around((a, c), (b, d)) if headings == CORNERS else (a, b, c, d)
        boxes.append(box if any(cells) else None)
    return boxes, titles
