"""Which images show the same thing: by data/groups.csv, and by a pattern in their paths."""

import re
from collections import Counter
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import Array
from selftaught.core.errors import UserError
from selftaught.dataset.row_matching import refuse
from selftaught.io.annotations.label_rows import LabelRow, parse_id
from selftaught.io.class_names import class_name, composed
from selftaught.io.csv_table import Table, parse_table, plain
from selftaught.io.images.listing import Listing
from selftaught.io.images.video import FRAME_NAME

NO_GROUP = 0


def group_table(path: Path, text: str) -> Table:
    """Parse the text of a table of groups."""
    return parse_table(path, text, ("file", "group"), ("id",))


def group_rows(table: Table) -> list[LabelRow]:
    """Return a table's rows, with the group as the label, so that they find images as labels do."""
    cells = table.cells("file", "group", "id")
    return [
        LabelRow(line, plain(file), f"group {composed(plain(group))}", "", parse_id(id))
        for line, (file, group, id) in cells
        if group
    ]


def named_groups(
    listing: Listing, matched: Sequence[tuple[LabelRow, int]], pattern: str | None
) -> Array:
    """Return a hash of each entry's group's name (entries,), or NO_GROUP."""
    groups = np.full(len(listing.labels), NO_GROUP, np.uint64)
    names = group_names(listing, matched, pattern)
    groups[list(names)] = [_hashed(name) for name in names.values()]
    return groups


def group_names(
    listing: Listing, matched: Sequence[tuple[LabelRow, int]], pattern: str | None
) -> dict[int, str]:
    """Return the group's name for each entry that has one.

    A video's frames are one group. The pattern overrides that, and a row overrides both.

    Names that differ only in spaces or letter case are one group: to split a thing would leak,
    while to join two costs nothing.
    """
    found = _clips(listing)
    if pattern:
        names = listing.names(np.arange(len(listing.labels)), short=True)
        matches = enumerate(re.search(pattern, composed(name)) for name in names)
        if not (by_name := {entry: f"group {m[1]}" for entry, m in matches if m and m[1]}):
            raise UserError(
                f"group_by: {pattern} matches no image's path, such as {names[0]}. Correct it, "
                "or set it to null."
            )
        found |= by_name
    first: dict[int, LabelRow] = {}
    for row, entry in matched:
        found[entry] = row.label
        if _folded(first.setdefault(entry, row).label) != _folded(row.label):
            refuse(
                paths.GROUPS,
                [f"line {first[entry].line} and line {row.line} put {row.file} in two groups"],
            )
    # The commonest spelling stands for all, so that a slip moves no group to the other side.
    counts = Counter(found.values())
    usual = {_folded(name): name for name in sorted(counts, key=lambda n: (counts[n], n))}
    spelled = {name: usual[_folded(name)] for name in counts}
    return {entry: spelled[name] for entry, name in found.items()}


def _clips(listing: Listing) -> dict[int, str]:
    files = np.flatnonzero(np.char.endswith(listing.files, b"]")).tolist()
    matches = ((file, re.match(FRAME_NAME, composed(listing.file_names[file]))) for file in files)
    return {int(listing.starts[file]): f"group {match[1]}" for file, match in matches if match}


def group_key(name: str) -> int:
    """Return a hash of a group's name that is the same however it is spelled."""
    return _hashed(_folded(name))


def pattern_keys(pattern: str, path: Path) -> list[int]:
    """Return the hash of every group that `group_by` could find for a picture outside its source.

    The pattern reads a path from the source's folder, which may be any folder above the picture.
    """
    parts = path.absolute().parts
    matches = (re.search(pattern, composed("/".join(parts[n:]))) for n in range(1, len(parts)))
    names = {f"group {match[1]}" for match in matches if match and match[1]}
    return [*map(group_key, names), *map(_hashed, names)]  # format 4 has only the second


def _folded(name: str) -> str:
    return " ".join(class_name(name).casefold().split())


def _hashed(name: str) -> int:
    """A group's side follows from this, so projects rely on it never changing."""
    return int.from_bytes(sha256(name.encode()).digest()[:8], "little")
