"""What a table's rows say besides their file and label: the set, the group, a box."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path

from selftaught.core.errors import UserError, warn
from selftaught.exchange.columns import SET_HEADINGS, Columns, titled
from selftaught.exchange.statements import SHARES, Statement, around
from selftaught.formats.class_names import MISSING
from selftaught.formats.pairing import TEST_WORDS, TRAINING_WORDS
from selftaught.formats.tables import heading
from selftaught.labels.rows import Box, is_yes, listed_names, side_named
from selftaught.labels.table import plain

GROUP_HEADINGS = "group", "groupid", "patientid"
CORNERS, EXTENT = ("xmin", "ymin", "xmax", "ymax"), ("x", "y", "width", "height")


def is_ours(columns: Columns) -> bool:
    """Laid out as data/labels.csv is."""
    return list(map(heading, columns))[:2] == ["file", "label"]


def unlabeled_rows(
    path: Path, places: Sequence[str], names: Sequence[str], columns: Columns, used: Collection[str]
) -> tuple[list[Statement], set[str | None]]:
    """A statement for each row, and the columns that they come from."""
    side, group = _set_column(columns, used), titled(columns, *GROUP_HEADINGS)
    unknown, checked = (
        titled(columns, n) if is_ours(columns) else None for n in ("unknown", "checked")
    )
    unknown_list = titled(columns, "unknownclasses")
    boxes, box_titles = _boxes(path, places, columns)
    frame = SHARES if _are_shares(boxes) else None

    def cell(title: str | None, row: int) -> str:
        return "" if title is None else columns[title][row]

    rows = [
        Statement(
            place,
            name,
            "",
            boxes[i],
            frame,
            set=side_named(cell(side, i), f"{path}: {place}"),
            group="" if cell(group, i) in MISSING else plain(cell(group, i)),
            unknown=(*listed_names(cell(unknown, i)), *json.loads(cell(unknown_list, i) or "[]")),
            checked=is_yes(cell(checked, i)),
        )
        for i, (place, name) in enumerate(zip(places, names, strict=True))
    ]
    return rows, {side, group, unknown, unknown_list, checked, *box_titles}


def denials(columns: Columns, count: int) -> list[bool]:
    """The rows that name a class to say that it is absent: by a confidence of 0, as Open Images
    does, or by an empty mask, as Kaggle's tables do."""
    absent = {"confidence": ("0", "0.0"), "encodedpixels": ("", "-1")}
    found = [(columns[t], cells) for name, cells in absent.items() if (t := titled(columns, name))]
    return [any(column[row] in cells for column, cells in found) for row in range(count)]


def _set_column(columns: Columns, used: Collection[str]) -> str | None:
    def fits(title: str) -> bool:
        name, cells = heading(title), set(map(str.lower, columns[title])) - {""}
        has_sides = bool(cells & TEST_WORDS), bool(cells & TRAINING_WORDS)
        if name in SET_HEADINGS:  # one called `dataset` may also say where an image is from
            return name in ("set", "split") or any(has_sides)
        return name != "label" and all(has_sides) and cells <= TEST_WORDS | TRAINING_WORDS

    fitting = (title for title in columns if title not in used and fits(title))
    return min(fitting, key=lambda title: heading(title) not in SET_HEADINGS, default=None)


def _are_shares(boxes: Sequence[Box | None]) -> bool:
    values = [value for box in boxes for value in box or ()]
    return any(value % 1 for value in values) and max(values) <= 1


def _boxes(
    path: Path, places: Sequence[str], columns: Columns
) -> tuple[list[Box | None], list[str]]:
    """Each row's, and the columns that they come from."""
    for headings in (CORNERS, EXTENT):
        if len(titles := [t for name in headings if (t := titled(columns, name))]) == 4:
            break
    else:
        if title := titled(columns, "bbox", "box"):  # tools disagree on what its numbers are
            warn(f"{path}: {title} is left out. For marks, give the columns {', '.join(EXTENT)}.")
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
