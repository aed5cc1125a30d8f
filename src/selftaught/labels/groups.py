"""Which images show the same thing: by data/groups.csv, and by a pattern in their paths."""

import re
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import numpy as np

from selftaught.config import paths
from selftaught.core.arrays import Array
from selftaught.core.errors import UserError
from selftaught.formats.class_names import class_name
from selftaught.formats.listing import Listing
from selftaught.labels.resolve import refuse
from selftaught.labels.rows import Row, parse_id
from selftaught.labels.table import Table, parse_table, plain

NO_GROUP = 0


def group_table(path: Path, text: str) -> Table:
    return parse_table(path, text, ("file", "group"), ("id",))


def group_rows(path: Path, text: str) -> list[Row]:
    """With the group in place of a label, so that they are matched to images as labels are."""
    cells = group_table(path, text).cells("file", "group", "id")
    return [
        Row(line, plain(file), f"group {class_name(plain(group))}", "", parse_id(id))
        for line, (file, group, id) in cells
        if group
    ]


def named_groups(
    listing: Listing, matched: Sequence[tuple[Row, int]], pattern: str | None
) -> Array:
    """For each entry a hash of its group's name, or NO_GROUP. A row overrides the pattern."""
    groups = np.full(len(listing.labels), NO_GROUP, np.uint64)
    if pattern:
        names = listing.names(np.arange(len(groups)), short=True)
        found = (re.search(pattern, class_name(name)) for name in names)
        groups[:] = [_hashed(f"group {m[1]}") if m and m[1] else NO_GROUP for m in found]
        if not groups.any():
            raise UserError(
                f"group_by: {pattern} matches no image's path, such as {names[0]}. Correct it, "
                "or set it to null."
            )
    first: dict[int, Row] = {}
    for row, entry in matched:
        groups[entry] = _hashed(row.label)
        if first.setdefault(entry, row).label != row.label:
            refuse(
                paths.GROUPS,
                [f"line {first[entry].line} and line {row.line} put {row.file} in two groups"],
            )
    return groups


def _hashed(name: str) -> int:
    """A group's side follows from this, so projects rely on it never changing."""
    return int.from_bytes(sha256(name.encode()).digest()[:8], "little")
