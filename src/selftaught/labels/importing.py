"""Reading somebody else's table of labels, whatever its columns are called."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array
from selftaught.core.errors import UserError, itemised, listing, warn
from selftaught.labels.names import Names
from selftaught.labels.resolve import contradictions, mismatch
from selftaught.labels.table import (
    SEPARATORS,
    Record,
    Row,
    Table,
    heading,
    plain,
    read_text,
    records,
)
from selftaught.readers.labels import label_texts
from selftaught.readers.pairing import TEST_WORDS, TRAINING_WORDS, names_a_test_set

# The likeliest first: a table may have a class's name beside its number.
LABEL_HEADINGS = (
    *("label", "labels", "classname", "labelname", "class", "classes", "category", "target"),
    *("choice", "tag", "tags", "diagnosis", "breed", "species", "type", "y", "classid", "labelid"),
)
FILE_WORDS = ("file", "image", "img", "path", "name", "id", "photo", "picture")
SET_HEADINGS = ("set", "split", "subset", "dataset", "usage", "partition")
SAMPLE = 200  # rows that show which column names the images


def imported(tables: Sequence[Path], names: Names, is_test: Array) -> list[tuple[Row, int]]:
    """A row for each image that the tables label, with its entry. `is_test` is the catalog's."""
    matched: list[tuple[Row, int]] = []
    for path in tables:
        rows, problems = _matched(path, names, is_test)
        matched += rows
        if problems := problems + contradictions(matched):
            raise UserError(itemised(f"{path}: correct or remove these rows.", problems))
    return [(row, entry) for entry, row in {entry: row for row, entry in matched}.items()]


def _matched(path: Path, names: Names, is_test: Array) -> tuple[list[tuple[Row, int]], list[str]]:
    """Also a message for each row that names several images."""
    table, flags = _table(path, read_text(path), names)
    rows = table.rows()
    if flags:
        cells = {record.line: record.cells for record in table.body}
        rows = [row._replace(label=_flagged(path, row, cells[row.line], flags)) for row in rows]
    else:
        labels = np.array([row.label for row in rows], str)
        gaps = label_texts(labels) == ""
        rows = [
            row
            for row, label, gap in zip(rows, labels, gaps, strict=True)
            if not (gap and label == "-1")
        ]

    matched = []
    missing, unclear = list[str](), list[str]()
    for row in (row for row in rows if row.label):
        # Roboflow puts a table in each side's folder. Kaggle numbers both sides' images from 0.
        found = names.entries(row.file)
        if len(found) > 1:
            found = names.entries(os.path.join(path.parent.resolve(), row.file)) or found
        if len(found) > 1:
            wants_test = row.set == "test" or names_a_test_set(path.stem)
            found = [entry for entry in found if is_test[entry] == wants_test] or found
        if len(found) == 1:
            matched.append((row, found[0]))
        else:
            (unclear if found else missing).append(
                mismatch(row, names.listing.names(found) if found else [])
            )
    if missing:
        warn(itemised(f"{path}: {len(missing):,} rows are left out.", missing, 10))
    return matched, unclear


def _table(path: Path, text: str, names: Names) -> tuple[Table, dict[int, str]]:
    """The table, and the class of each column if there is a column of 0s and 1s for each."""
    starts = {mark: list(records(path, text, mark, first=50)) for mark in SEPARATORS}
    divided = {mark: sum(len(r.cells) > 1 for r in start) for mark, start in starts.items()}
    separator = max(SEPARATORS, key=lambda mark: (divided[mark], _usual_width(starts[mark])))
    found = [record for record in records(path, text, separator) if any(record.cells)]
    width = _usual_width(found)
    found = found[next((i for i, r in enumerate(found) if sum(map(bool, r.cells)) > 1), 0) :]
    if width < 2:
        raise UserError(f"{path}: needs a column of file names and one of labels.")

    def cell(record: Record, column: int) -> str:
        return plain("".join(record.cells[column : column + 1]))

    sample = found[:: 1 + len(found) // SAMPLE]
    hits = [len({cell(r, i) for r in sample if names.entries(cell(r, i))}) for i in range(width)]
    if not any(hits):
        example = names.listing.names([0], short=True)[0]
        raise UserError(f"{path}: no column names any of the images, such as {example}.")
    first = next(
        i
        for i, r in enumerate(found)
        if any(names.entries(cell(r, c)) for c in range(width) if hits[c])
    )
    head = [r for r in found[: min(first, 20)] if _is_header(r)][-1:] or found[: min(first, 1)]
    headings = [heading(cell(head[0], i)) if head else "" for i in range(width)]
    body = [record for record in found if not head or record.line > head[0].line]

    def file_likeness(i: int) -> tuple[bool, bool, int, bool]:
        is_plausible = hits[i] > 0 and headings[i] not in LABEL_HEADINGS
        is_named = any(not cell(r, i).isdigit() and names.entries(cell(r, i)) for r in sample)
        return is_plausible, is_named, hits[i], any(word in headings[i] for word in FILE_WORDS)

    columns = {"file": max(range(width), key=file_likeness)}
    values = [{cell(record, i) for record in body} - {""} for i in range(width)]
    for i in (i for i in range(width) if headings[i] in SET_HEADINGS):
        if {value.lower() for value in values[i]} <= TEST_WORDS | TRAINING_WORDS:
            columns["set"] = i
    others = [i for i in range(width) if i not in columns.values() and values[i]]
    others = [
        i for i in others if not head or headings[i] not in ("", "unnamed0", "index")
    ] or others
    table = Table(path, separator, head or [Record(0, "", [""] * width)], body, columns)

    named = [i for name in LABEL_HEADINGS for i in others if headings[i] == name]
    if named or len(others) == 1:
        return replace(table, columns=columns | {"label": (named or others)[0]}), {}
    if head and others and all(values[i] <= {"0", "1", "0.0", "1.0"} for i in others):
        return table, {i: cell(head[0], i) for i in others}
    choices = listing(cell(head[0], i) if head else f"column {i + 1}" for i in others)
    raise UserError(
        f"{path}: the labels could be in {choices or 'no column'}. Call their column label."
    )


def _usual_width(found: Sequence[Record]) -> int:
    widths = [len(record.cells) for record in found if any(record.cells)][:1000]
    return max(set(widths), key=lambda width: (widths.count(width) * (width > 1), width), default=0)


def _is_header(record: Record) -> bool:
    return any(heading(cell) in LABEL_HEADINGS for cell in record.cells)


def _flagged(path: Path, row: Row, cells: Sequence[str], flags: dict[int, str]) -> str:
    raised = [name for i, name in flags.items() if "".join(cells[i : i + 1]).startswith("1")]
    if len(raised) > 1:
        raise UserError(
            f"{path}: line {row.line} has several classes ({listing(raised, 4)}). Keep one."
        )
    return "".join(name for name in raised if name.lower() != "unlabeled")
