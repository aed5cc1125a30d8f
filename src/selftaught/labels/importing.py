"""Reading somebody else's table of labels, whatever its columns are called."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array
from selftaught.core.errors import UserError, itemised, listing, warn
from selftaught.labels.columns import understood
from selftaught.labels.names import Names
from selftaught.labels.resolve import contradictions, mismatch
from selftaught.labels.table import (
    Row,
    read_text,
)
from selftaught.readers.labels import label_texts
from selftaught.readers.pairing import names_a_test_set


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
    table, flags = understood(path, read_text(path), names)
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


def _flagged(path: Path, row: Row, cells: Sequence[str], flags: dict[int, str]) -> str:
    raised = [name for i, name in flags.items() if "".join(cells[i : i + 1]).startswith("1")]
    if len(raised) > 1:
        raise UserError(
            f"{path}: line {row.line} has several classes ({listing(raised, 4)}). Keep one."
        )
    return "".join(name for name in raised if name.lower() != "unlabeled")
