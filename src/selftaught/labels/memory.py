"""Remembering which image each row without a current id meant, so that its file can be renamed.

This is a file of its own, so that the pipeline never writes to the user's table.
"""

from collections.abc import Sequence
from pathlib import Path

from selftaught.core.arrays import Array
from selftaught.core.storage import save_text
from selftaught.labels.rows import Row, label_rows, label_table, table_text
from selftaught.labels.table import read_text

Memory = dict[tuple[str, str], int]  # ids by file name and label


def recall(path: Path) -> Memory:
    rows = label_rows(label_table(path, read_text(path))) if path.is_file() else []
    return {(row.file, row.label): row.id for row in rows if row.id is not None}


def remember(
    path: Path, old: Memory, rows: Sequence[Row], matched: Sequence[tuple[Row, int]], ids: Array
) -> None:
    """`ids` are those of the entries."""
    present = set(ids.tolist()) if rows else set()
    keys = [(row.file, row.label) for row in rows if row.id not in present]
    known = old | {(row.file, row.label): int(ids[entry]) for row, entry in matched}
    new = {key: known[key] for key in sorted(keys) if key in known}
    if new != old:
        lines = [Row(0, file, label, "", id) for (file, label), id in new.items()]
        save_text(path, table_text(lines))
