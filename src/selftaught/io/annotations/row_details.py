"""What a table's rows say besides their file and label: the set, the group, a box."""

import json
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from selftaught.core.errors import UserError
from selftaught.core.progress import with_progress
from selftaught.io.annotations.boxes import around, centred
from selftaught.io.annotations.columns import SET_HEADINGS, Columns, titled
from selftaught.io.annotations.label_rows import Box, is_yes, listed_names, side_named
from selftaught.io.annotations.statements import SHARES, Statement
from selftaught.io.class_names import MISSING
from selftaught.io.csv_shape import heading
from selftaught.io.csv_table import plain
from selftaught.io.images.array_pairing import TEST_WORDS, TRAINING_WORDS

GROUP_HEADINGS = "group", "groupid", "patientid"
BOX_FORMS: dict[str, Callable[[float, float, float, float], Box]] = {
    "xyxy": lambda left, top, right, bottom: around((left, right), (top, bottom)),
    "xywh": lambda x, y, width, height: (x, y, width, height),
    "cxcywh": centred,
}
BOX_HEADINGS = {
    "xyxy": ("xmin ymin xmax ymax", "x1 y1 x2 y2", "x0 y0 x1 y1", "left top right bottom"),
    "xywh": (
        *("x y w h", "x y width height", "xmin ymin w h", "left top width height"),
        *("bboxx bboxy bboxw bboxh", "bboxx bboxy bboxwidth bboxheight"),
    ),
    "cxcywh": ("cx cy w h", "xcenter ycenter w h", "xcenter ycenter width height"),
}
CLICK_HEADINGS = (
    "x y",
    "cx cy",
    "xcenter ycenter",
    "centerx centery",
    "centroidx centroidy",
    "xm ym",
)
MIN_PIXELS = 2  # pixels. Nobody marks within so few of the top left, so such numbers are shares
STRAY_SHARE = 0.01  # of a table's marks: so many clicks may really lie there
SHAPE_START = re.compile(r"(mask|polygon|stroke) \d")
ONE_COLUMN = re.compile(rf"(?:(?:b|bounding)?box(?:es)?)?({'|'.join(BOX_FORMS)})?")


def is_ours(columns: Columns) -> bool:
    """Return whether a table is laid out as data/labels.csv is."""
    return list(map(heading, columns))[:2] == ["file", "label"]


def unlabeled_rows(
    path: Path,
    locations: Sequence[str],
    names: Sequence[str],
    columns: Columns,
    used: Collection[str],
) -> tuple[list[Statement], set[str | None]]:
    """Return a statement without a label for each row, and the columns that they come from."""
    side = _set_column(columns, used)
    group = titled(columns, *GROUP_HEADINGS)
    unknown = titled(columns, "unknown") if is_ours(columns) else None
    checked = titled(columns, "checked") if titled(columns, "label") else None
    unknown_list = titled(columns, "unknownclasses")
    unused = {title: cells for title, cells in columns.items() if title not in used}
    boxes, box_titles = _boxes(path, locations, unused)
    shape = titled(columns, "shape")
    if not (shape and box_titles and any(map(SHAPE_START.match, columns[shape]))):
        shape = None  # such as round or square
    frame = SHARES if _are_shares(path, locations, boxes) else None

    def cell(title: str | None, row: int) -> str:
        return "" if title is None else columns[title][row]

    rows = [
        Statement(
            location,
            name,
            "",
            boxes[i],
            frame,
            set=side_named(cell(side, i), f"{path}: {location}"),
            group="" if cell(group, i) in MISSING else plain(cell(group, i)),
            unknown=(*listed_names(cell(unknown, i)), *json.loads(cell(unknown_list, i) or "[]")),
            checked=is_yes(cell(checked, i)),
            shape=cell(shape, i),
        )
        for i, (location, name) in enumerate(
            with_progress("rows", zip(locations, names, strict=True), len(names), 1)
        )
    ]
    return rows, {side, group, unknown, unknown_list, checked, shape, *box_titles}


def denials(columns: Columns, count: int) -> list[bool]:
    """Return whether each row names a class to say that it is absent.

    Open Images does so by a confidence of 0, and Kaggle's tables by an empty mask.
    """
    absent = {"confidence": ("0", "0.0"), "encodedpixels": ("", "-1")}
    found = []
    for name, cells in absent.items():
        if title := titled(columns, name):
            found.append((columns[title], cells))
    return [any(column[row] in cells for column, cells in found) for row in range(count)]


def _set_column(columns: Columns, used: Collection[str]) -> str | None:
    def fits(title: str) -> bool:
        name = heading(title)
        cells = set(map(str.lower, columns[title])) - {""}
        has_sides = bool(cells & TEST_WORDS), bool(cells & TRAINING_WORDS)
        if name in SET_HEADINGS:  # one called `dataset` may also say where an image is from
            return name in ("set", "split") or any(has_sides)
        return name != "label" and all(has_sides) and cells <= TEST_WORDS | TRAINING_WORDS

    fitting = (title for title in columns if title not in used and fits(title))
    return min(fitting, key=lambda title: heading(title) not in SET_HEADINGS, default=None)


def _are_shares(path: Path, locations: Sequence[str], boxes: Sequence[Box | None]) -> bool:
    """Return whether the boxes are in shares of the picture, which may overshoot 1 a little."""
    filled = [(location, box) for location, box in zip(locations, boxes, strict=True) if box]
    in_pixels = [location for location, box in filled if max(box) >= MIN_PIXELS]
    in_shares = [
        p for p, box in filled if max(box) < MIN_PIXELS and any(value % 1 for value in box)
    ]
    if in_pixels and len(in_shares) > STRAY_SHARE * len(filled):
        raise UserError(
            f"{path}: {in_shares[0]} gives its box in shares of the picture, and {in_pixels[0]} in "
            "pixels. Use one unit."
        )
    return bool(in_shares and not in_pixels)


def _boxes(
    path: Path, locations: Sequence[str], columns: Columns
) -> tuple[list[Box | None], list[str]]:
    """Return each row's box or None, and the columns that the boxes come from."""
    form, titles = _box_columns(columns)
    if not titles:
        return [None] * len(locations), []
    rows: list[list[float]] = []
    given = zip(locations, *(columns[title] for title in titles), strict=True)
    for location, *cells in with_progress("boxes", given, len(locations), 1):
        if len(cells) == 1:
            cells = [] if cells[0] in MISSING else re.findall(r"[^\s,;\[\]()]+", cells[0])
        if not any(cells):
            rows.append([])
            continue
        try:
            rows.append([float(cell.replace(",", ".") or 0) for cell in cells])
            if not (len(cells) == (2 if form == "xy" else 4) and all(cells[:2])):
                raise ValueError
        except ValueError:
            raise UserError(
                f"{path}: {location} has no numbers of one box in {', '.join(titles)}. "
                f"Give {'two' if form == 'xy' else 'four'}, and a row to each box."
            ) from None
    if form == "xy":
        return [(row[0], row[1], 0, 0) if row else None for row in rows], titles
    filled = [row for row in rows if row]
    # Sizes show by being less than a corner. From 0 to 1, they could also follow a middle.
    has_sizes = any(c < a or d < b for a, b, c, d in filled) and max(map(max, filled)) >= MIN_PIXELS
    if filled and not (form or has_sizes):
        raise UserError(
            f"{path}: the numbers in {titles[0]} could be read in several ways. Rename the column: "
            "xywh for a corner and a size, xyxy for two corners, or cxcywh for a middle and a size."
        )
    return [BOX_FORMS[form or "xywh"](*row) if row else None for row in rows], titles


def _are_numbers(cells: Sequence[str]) -> bool:
    """Return whether a column is mostly numbers, or empty. Any other x and y are no places."""
    filled = [cell for cell in cells if cell]
    return 2 * sum(bool(re.search(r"^[-+]?[.,]?\d[-+\d.,eE]*$", c)) for c in filled) >= len(filled)


def hand_counts(path: Path, locations: Sequence[str], cells: Sequence[str]) -> list[int | None]:
    """Return the numbers in a column of counts, and None where a cell is empty."""
    counts: list[int | None] = []
    for location, cell in zip(locations, cells, strict=True):
        whole = re.fullmatch(r"(\d{1,7})(?:[.,]0{1,2})?", cell)
        if not whole and cell and cell not in MISSING:
            raise UserError(
                f"{path}: {location} has the count {cell[:20]}. Give a whole number, as 1234."
            )
        counts.append(int(whole[1]) if whole else None)
    return counts


def _box_columns(columns: Columns) -> tuple[str | None, list[str]]:
    """Return the form of the boxes, if the titles say, and the titles of their columns."""
    for form, choices in BOX_HEADINGS.items():
        for names in choices:
            titles = list(filter(None, (titled(columns, name) for name in names.split())))
            if len(titles) == 4:
                return form, titles
    for title, cells in columns.items():
        is_flag = set(cells) <= {"", "0", "1"}  # of a class called box
        if heading(title) and not is_flag and (match := ONE_COLUMN.fullmatch(heading(title))):
            return match[1], [title]
    for names in CLICK_HEADINGS:
        titles = list(filter(None, (titled(columns, name) for name in names.split())))
        if len(titles) == 2 and all(_are_numbers(columns[title]) for title in titles):
            return "xy", titles
    return None, []
