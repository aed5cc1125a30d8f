"""Remembering which image each row without an id meant, so that its file can be renamed.

This is a file of its own, so that the pipeline never writes to the user's table.
"""

from pathlib import Path

from selftaught.core.arrays import Array
from selftaught.core.storage import save_text
from selftaught.labels.resolve import Labels
from selftaught.labels.table import HEADER, Row, parse_table, read_text

Memory = dict[tuple[str, str], int]  # ids by file name and label


def recall(path: Path) -> Memory:
    rows = parse_table(path, read_text(path)).rows() if path.is_file() else []
    return {(row.file, row.label): row.id for row in rows if row.id is not None}


def remember(path: Path, old: Memory, rows: list[Row], labels: Labels, entry_ids: Array) -> None:
    keys = [(row.file, row.label) for row in rows if row.id is None]
    known = old | {(row.file, row.label): int(entry_ids[entry]) for row, entry in labels.matched}
    new = {key: known[key] for key in sorted(keys) if key in known}
    if new != old:
        lines = [Row(0, file, label, "", id) for (file, label), id in new.items()]
        save_text(path, parse_table(path, HEADER).edited({}, lines))
