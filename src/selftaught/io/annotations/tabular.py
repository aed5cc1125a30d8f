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
from selftaught.core.progress import with_progress
from selftaught.io.annotations import label_studio_tables
from selftaught.io.annotations.columns import (
    COUNTERS,
    FLAGS,
    LABEL_HEADINGS,
    Columns,
    file_names,
    label_columns,
    named_label_column,
    titled,
)
from selftaught.io.annotations.image_finder import PICTURE_NAME, ImageFinder
from selftaught.io.annotations.label_rows import NONE
from selftaught.io.annotations.row_details import denials, hand_counts, is_ours, unlabeled_rows
from selftaught.io.annotations.statements import (
    UNNAMED,
    Document,
    ImportOptions,
    Statement,
    UnknownFormat,
)
from selftaught.io.class_names import MISSING, NUMBER, class_name, label_texts, meanings
from selftaught.io.csv_shape import heading, table_shape
from selftaught.io.csv_table import plain, records

NEVER_A_NAME = {"#N/A", "<NA>"}
IMAGEJ_ENDING = re.compile(rf"{PICTURE_NAME.pattern}:.*")
OBJECTS = re.compile(r"""\{.*["']bbox["']:""")  # Hugging Face's boxes


def read_csv(path: Path, text: str, find: ImageFinder, options: ImportOptions) -> Document:
    """Return what a CSV table of labels says. `text` is the content of `path`."""

    def is_data(cells: Sequence[str]) -> bool:
        return any(find(plain(cell)) for cell in cells if cell)

    separator, width, header, first_line = table_shape(
        StringIO(text, newline=""), LABEL_HEADINGS, is_data
    )
    if width < 2:
        raise UnknownFormat
    given = header.cells if header else []
    padded = [*given, *[""] * (width - len(given))]
    titles = [
        title if header and title not in padded[:i] else f"column {i + 1}"
        for i, title in enumerate(padded)
    ]
    found = records(path, text, separator, shows_progress=True)
    body = [r for r in found if r.line >= first_line and any(r.cells)]
    body = [record for record in body if not header or record.cells != header.cells]
    for record in body:
        if any(record.cells[len(titles) :]):
            raise UserError(
                f"{path}: line {record.line} has more values than there are columns. "
                f'Put "quotes" around a name that holds a {separator!r}.'
            )
    columns = {
        title: ["".join(r.cells[i : i + 1]) for r in body]
        for i, title in enumerate(with_progress("columns", titles, len(titles), 1))
    }
    quoted = set(re.findall(r'"([^"\r\n]*)"', "".join(record.text for record in body)))
    locations = [f"line {record.line}" for record in body]
    return _read(path, locations, columns, quoted, find, options, is_csv=True)


def read_records(
    path: Path, rows: Sequence[Mapping[str, Any]], find: ImageFinder, options: ImportOptions
) -> Document:
    """Return what a list of JSON records says.

    Unlike CSV, JSON tells a missing value from a name, and a list from a name with a separator.
    """

    def text(value: Any) -> str:
        if value is None:
            return ""
        return value if isinstance(value, str) else json.dumps(value)

    titles = dict.fromkeys(title for row in rows for title in row)
    columns = {title: [text(row.get(title)) for row in rows] for title in titles}
    locations = [f"record {number}" for number in range(1, len(rows) + 1)]
    document = _read(path, locations, columns, MISSING, find, options, is_csv=False)
    document.has_several |= any(
        isinstance(value, list) and len(value) > 1 and heading(title) in LABEL_HEADINGS
        for row in rows
        for title, value in row.items()
    )
    return document


def _read(
    path: Path,
    locations: Sequence[str],
    columns: Columns,
    quoted: Collection[str],
    find: ImageFinder,
    options: ImportOptions,
    *,
    is_csv: bool,
) -> Document:
    """Work out which column is which, and return what the rows say.

    `locations` name the rows in messages, and `quoted` are the texts that stood in quotes.
    """
    columns = {title: [c.replace("\0", "") for c in cells] for title, cells in columns.items()}
    plain_columns: Columns = columns
    if is_csv:  # only there does an apostrophe guard a name against a spreadsheet
        plain_columns = {title: list(map(plain, cells)) for title, cells in columns.items()}
    plain_columns = _without_imagej_endings(plain_columns)
    names, used = file_names(path, plain_columns, find, options.file_column)
    results = label_studio_tables.result_columns(columns)
    bases, details = unlabeled_rows(path, locations, names, columns, {*used, *results})
    if results or (label_studio_tables.is_export(columns) and not any(b.box for b in bases)):
        return label_studio_tables.read(path, bases, columns, {*used, *details})
    drawn = [t for t, cells in columns.items() if any(map(OBJECTS.match, cells))]
    taken = {*used, *details, *drawn}
    has_clicks = any(base.box for base in bases) and not any(any(b.box[2:]) for b in bases if b.box)
    # ImageJ's table measures much else, and its Label is the picture.
    is_unnamed = has_clicks and "label" in map(heading, used)
    named = named_label_column(path, columns, taken, options.label_column)
    counted = titled(columns, "count") if options.several_labels else None
    if counted and counted not in (*taken, named) and not any(base.box for base in bases):
        return _counts(path, locations, bases, columns[counted], columns[named] if named else None)
    others = (title for title in columns if title not in taken and heading(title) not in COUNTERS)
    if has_clicks and not named and (is_unnamed or not any(others)):
        return _unnamed_clicks(bases, find)
    # In the table that `suggest` writes, an empty cell is one that nobody has filled in yet.
    is_suggested = all(titled(columns, name) for name in ("guess", "reason", "label"))
    if named and (any(columns[named]) or options.label_column or is_suggested):
        titles, are_flags = [named], False
    elif drawn:
        titles, are_flags = [], False
    else:
        titles, are_flags = label_columns(
            path, columns, taken, any(b.set or b.group for b in bases)
        )

    document = Document(
        [base._replace(box=None, shape="") for base in bases if base.group or base.set],
        has_several=is_ours(columns) and titled(columns, "unknown") is not None,
        has_boxes=any(base.box for base in bases) or bool(drawn),
    )
    is_denied = denials(columns, len(bases))
    for title in drawn if are_flags else [*drawn, *titles]:
        meaning = _meanings(path, locations, columns[title], quoted, options)
        rows = zip(bases, columns[title], is_denied, strict=True)
        for base, text, denied in with_progress("labels", rows, len(bases), 1):
            label = NONE if denied else meaning[text]
            document.statements += _statements(base, text, label, document)
    if document.has_several and is_ours(columns):
        document.lists.clear()  # our own export has a row for each class
    is_blank_none = options.several_labels and options.na != "missing" and not is_suggested
    if is_blank_none and titles and not (drawn or are_flags):
        blank = [
            base for base, text in zip(bases, columns[titles[0]], strict=True) if not text.strip()
        ]
        document.statements += (base._replace(label=NONE) for base in blank)
        if blank:
            print(
                f"{path}: {len(blank):,} rows have no label, so those images have no class. "
                "If nobody has looked at them, give --na missing."
            )
    if are_flags:
        document.statements += _flag_statements(bases, {title: columns[title] for title in titles})
    return document


def _without_imagej_endings(columns: Columns) -> Columns:
    """Cut ImageJ's Label down to the picture's name: it adds the selection's, as in a.tif:0012."""
    title = titled(columns, "label")
    if not (title and titled(columns, "x", "xm")):
        return columns
    return {**columns, title: [IMAGEJ_ENDING.sub(r".\1", cell) for cell in columns[title]]}


def _unnamed_clicks(bases: Sequence[Statement], find: ImageFinder) -> Document:
    """Return the document of clicks without a class. They are of their picture's, if it has one."""
    label = "" if len(find.listing.classes) else UNNAMED
    return Document([base._replace(label=label) for base in bases if base.box], has_boxes=True)


def _counts(
    path: Path,
    locations: Sequence[str],
    bases: Sequence[Statement],
    cells: Sequence[str],
    labels: Sequence[str] | None,
) -> Document:
    """Return the document of a table of hand counts. A count of 0 says that a class is absent."""
    names = [class_name(plain(label)) for label in labels] if labels else [UNNAMED] * len(bases)
    rows = zip(bases, names, hand_counts(path, locations, cells), strict=True)
    statements = []
    for base, name, count in rows:
        if count is None:
            statements.append(base._replace(label=name if labels else ""))
        elif name:
            statements.append(
                base._replace(label=name if count else NONE, hand_count=(name, count))
            )
        elif count:
            raise UserError(f"{path}: {base.where} has a count but no label. Add one.")
        else:
            statements.append(base._replace(label=NONE))
    lists = [statement for statement in statements if statement.label not in ("", NONE)]
    return Document(statements, has_boxes=True, lists=lists)


def _flag_statements(bases: Sequence[Statement], flags: Columns) -> Iterator[Statement]:
    """Yield each row's classes, from a column of 0s and 1s for each. An empty cell is unknown."""
    for row, base in enumerate(bases):
        cells = [(class_name(title), column[row]) for title, column in flags.items()]
        present = [name for name, cell in cells if FLAGS.get(cell.lower())]
        unknown = tuple(name for name, cell in cells if not cell)
        if "unlabeled" not in map(str.lower, present) and len(unknown) < len(flags):
            for name in present or [NONE]:
                yield base._replace(label=name, unknown=unknown)


def _statements(base: Statement, text: str, label: str, document: Document) -> Iterator[Statement]:
    """Yield what one cell says, and note in the `document` what its form implies."""
    value = None
    if text[:1] in ("[", "{"):
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
            value = json.loads(text) if "'" not in text[:3] else ast.literal_eval(text)
    if isinstance(value, dict) and "bbox" in value:
        key = next((key for key in ("categories", "category", "labels") if key in value), "label")
        shapes = value.get("shapes") or [""] * len(value["bbox"])
        each = zip(map(str, value[key]), value["bbox"], shapes, strict=True)
        marks = [base.with_shape(*mark) for mark in each]
        yield from marks or [base._replace(label=NONE)]
    elif isinstance(value, list) and not any(isinstance(item, dict) for item in value):
        document.has_several |= not value
        yield from (base._replace(label=class_name(str(item))) for item in value or [NONE])
    elif isinstance(value, list | dict):
        raise UserError(f"{base.where} has {text[:40]} for a label. Give a name, or a list of them")
    elif base.shape:
        yield base.with_shape(label, base.box, base.shape)
    elif label == NONE:
        document.has_several |= text == NONE
        yield base._replace(label=NONE, box=None)
    elif label:
        statement = base._replace(label=label)
        yield statement
        document.lists.append(statement)


def _meanings(
    path: Path,
    locations: Sequence[str],
    cells: Sequence[str],
    quoted: Collection[str],
    options: ImportOptions,
) -> dict[str, str]:
    """Return the label that each cell stands for. `quoted` are the texts that stood in quotes."""
    distinct = np.array(sorted(set(cells)), str)
    meaning = dict(zip(distinct.tolist(), map(plain, label_texts(distinct).tolist()), strict=True))
    names = [cell for cell, label in meanings(distinct.tolist()).items() if label]
    for cell in names:
        if meaning[cell]:  # only −1 has lost its meaning
            continue
        if not options.na and set(meaning.values()) == {"", "0", "1"}:
            raise _gap_or_class(path, locations, cells, cell)
        if options.na == "class":
            meaning[cell] = "-1"
        else:
            print(f"{path}: {cell} means no label. If it is a class, give --na class.")
    if all(map(NUMBER.fullmatch, names)) and options.na != "class":
        return meaning
    for gap in sorted(set(meaning) & MISSING - NEVER_A_NAME):
        # R quotes every name, and not the NA that means none.
        if options.na:
            answer = options.na
        elif gap in quoted:
            answer = "class"
        elif all(name in quoted for name in names):
            answer = "missing"
        else:
            raise _gap_or_class(path, locations, cells, gap)
        meaning[gap] = gap if answer == "class" else ""
    return meaning


def _gap_or_class(
    path: Path, locations: Sequence[str], cells: Sequence[str], cell: str
) -> UserError:
    return UserError(
        f"{path}: {cells.count(cell):,} rows have the label {cell}, the first at "
        f"{locations[cells.index(cell)]}. Give --na class if that is a class, or --na missing "
        "if those images have no label."
    )
