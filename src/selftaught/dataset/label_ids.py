"""Remembering which picture each row meant, so that its file can be renamed, edited or replaced.

This is a file of its own, so that the pipeline never writes to the user's table. Git keeps it,
so a clone knows the same.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from selftaught.core.storage import save_text
from selftaught.dataset.changed_pictures import PictureHash
from selftaught.io.annotations.label_rows import (
    NEEDED,
    LabelRow,
    id_text,
    label_rows,
    label_table,
    parse_id,
)
from selftaught.io.class_names import class_name
from selftaught.io.csv_table import Table, parse_table, read_text

ABOUT_AN_ID = "id", "look", "edited", "replaced"


@dataclass(frozen=True)
class LabelIds:
    """The content of data/label_ids.csv. `looks` are perceptual hashes, by id."""

    ids: Mapping[tuple[str, str], int] = field(default_factory=dict)  # by a row's file and label
    looks: Mapping[int, PictureHash] = field(default_factory=dict)
    edited_into: Mapping[int, int] = field(default_factory=dict)
    replaced_by: Mapping[int, int] = field(default_factory=dict)  # another, under the same name

    def versions(self, row: LabelRow) -> list[int]:
        """Return the ids that a row's picture has had, the latest last."""
        named = self.ids.get(key_of(row))
        if row.id is None:
            found = [] if named is None else [named]
        elif named is None or row.id in self.looks or row.id in self.edited_into:
            found = [row.id]
        else:  # up to 0.3.0, its name was all that led on from an old id
            found = [row.id, named]
        while found and (later := self.edited_into.get(found[-1])) and later not in found:
            found.append(later)
        return found


def key_of(row: LabelRow) -> tuple[str, str]:
    """Return what a row without an id is remembered by."""
    return row.file, class_name(row.label)


def load_label_ids(path: Path) -> LabelIds:
    """Read the file, which may be missing."""
    if not path.is_file():
        return LabelIds()
    rows = label_rows(label_table(path, text := read_text(path)))
    cells = (found for _, found in _table(path, text).cells(*ABOUT_AN_ID))
    about = {id: rest for cell, *rest in cells if any(rest) and (id := parse_id(cell))}
    return LabelIds(
        {key_of(row): row.id for row in rows if row.file and row.id is not None},
        {id: look for id, (cell, _, _) in about.items() if (look := PictureHash.parse(cell))},
        {id: new for id, (_, cell, _) in about.items() if (new := parse_id(cell))},
        {id: new for id, (_, _, cell) in about.items() if (new := parse_id(cell))},
    )


def save_label_ids(path: Path, memory: LabelIds) -> None:
    """Write the file, unless it says the same already."""
    if memory == load_label_ids(path):
        return
    rows = [
        {"file": file, "label": label, "id": id_text(id)}
        for (file, label), id in sorted(memory.ids.items())
    ]
    for id in sorted({*memory.looks, *memory.edited_into, *memory.replaced_by}):
        look = memory.looks[id].text() if id in memory.looks else ""
        later = map(id_text, (memory.edited_into.get(id), memory.replaced_by.get(id)))
        rows.append(dict(zip(ABOUT_AN_ID, (id_text(id), look, *later), strict=True)))
    save_text(path, _table(path, "file,label,id\n").edited({}, rows))


def _table(path: Path, text: str) -> Table:
    return parse_table(path, text, NEEDED, ABOUT_AN_ID)
