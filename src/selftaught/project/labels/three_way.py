"""Undoing the replacement of a table, while keeping what has been typed in it since."""

from pathlib import Path

from selftaught.core.storage import csv_lines
from selftaught.io.csv_shape import heading
from selftaught.io.csv_table import Table, parse_table

CellSet = frozenset[tuple[str, str]]  # its cells that are not empty, each with its column's heading


def undone(path: Path, needed: tuple[str, ...], before: str, after: str, now: str) -> str:
    """`before`, with the rows that came and went between `after` and `now`.

    If both sides changed a row, both versions stay, and whatever reads the table asks which holds.
    """
    tables = [parse_table(path, text, needed) for text in (before, after, now)]
    old, common, new = map(_rows, tables)
    rows = [row for row in old if row in new or row not in common]
    rows += [row for row in new if row not in common and row not in old]
    columns = _columns(tables[2]) | _columns(tables[0])
    cells = ([dict(row).get(key, "") for key in columns] for row in rows)
    return "".join(csv_lines([list(columns.values()), *cells], tables[2].separator))


def _columns(table: Table) -> dict[str, str]:
    """Their names by heading. A column without one goes by its place."""
    names = table.head[-1].cells if table.head else list(table.columns)
    width = max([len(names), *(len(record.cells) for record in table.body)])
    columns: dict[str, str] = {}
    for place, name in enumerate([*names, *[""] * (width - len(names))]):
        columns[key if (key := heading(name)) and key not in columns else f"#{place}"] = name
    return columns


def _rows(table: Table) -> dict[CellSet, None]:
    """An ordered set."""
    keys = list(_columns(table))
    filled = ([p for p in zip(keys, r.cells, strict=False) if p[1]] for r in table.body)
    return dict.fromkeys(frozenset(pairs) for pairs in filled if pairs)
