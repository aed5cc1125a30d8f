"""The formats that hold only clicks: Fiji's Cell Counter, and napari's points."""

import re
from collections.abc import Iterator
from io import StringIO
from pathlib import Path
from xml.etree.ElementTree import Element

from selftaught.core.errors import UserError
from selftaught.io.annotations.image_finder import ImageFinder
from selftaught.io.annotations.statements import UNNAMED, Statement, listed
from selftaught.io.csv_shape import heading, table_shape
from selftaught.io.csv_table import records
from selftaught.io.images.folder_layout import may_be_a_class

CELL_COUNTER = "CellCounter_Marker_File"
AXIS = re.compile(r"axis\d+")
NAPARI_HEADER = re.compile(r"(?im)^(?=.*axis[-_ ]?0).*axis[-_ ]?1")
POINTS_WORD = re.compile(r"(?i)[-_ .]?(points?|clicks?|markers?)$")


def cell_counter(path: Path, root: Element, find: ImageFinder) -> Iterator[Statement]:
    """Yield the markers of a Cell Counter file. A type without a name is called by its number."""
    name = root.findtext("Image_Properties/Image_Filename", "").strip()
    if len(find(name)) != 1:  # Fiji stores a window's title, and names the file after it
        by_stem = find.picture_of(path.absolute(), path.stem.removeprefix("CellCounter_"))
        name = by_stem if find(by_stem) or not name else name
    base = Statement(path.name, name, "")
    if len({marker.findtext("MarkerZ") for marker in root.iter("Marker")}) > 1:
        raise UserError("its markers lie in several slices or channels. Mark a flat picture")
    found = []
    for kind in root.iter("Marker_Type"):
        label = kind.findtext("Name", "").strip() or f"Type {kind.findtext('Type', '').strip()}"
        for marker in kind.iter("Marker"):
            x, y = (float(marker.findtext(f"Marker{axis}", "")) for axis in "XY")
            found.append(base._replace(label=label, box=(x, y, 0, 0)))
    yield from found or [listed(base)]


def is_napari(text: str) -> bool:
    """Return whether a table has napari's columns for the axes."""
    return bool(NAPARI_HEADER.search(text[:2000]))


def napari_points(path: Path, text: str, find: ImageFinder) -> Iterator[Statement]:
    """Yield the clicks in a table that is named after its picture. Their class is in a column
    `label` or `class`, or is their folder's name. The last two axes are the row and the column."""
    separator, _, header, first_line = table_shape(
        StringIO(text, newline=""), ("axis0", "axis1"), lambda cells: False
    )
    titles = list(map(heading, header.cells if header else []))
    axes = [titles.index(title) for title in sorted(filter(AXIS.fullmatch, titles))]
    numbers = [titles.index("index")] if "index" in titles else []  # a row of totals has none
    if "shapetype" in titles or len(axes) < 2:
        raise UserError("it is no layer of points. Save one from napari, as CSV")
    named = [index for index, title in enumerate(titles) if title in ("label", "class")]
    folder = path.absolute().parent.name
    label = folder if may_be_a_class(folder) and not POINTS_WORD.fullmatch(folder) else UNNAMED
    stem = path.stem if find(path.stem) else POINTS_WORD.sub("", path.stem) or path.stem
    base = Statement(path.name, find.picture_of(path.absolute(), stem), label)

    found, slices = [], set()
    for record in records(path, text, separator):
        cells = record.cells
        if record.line < first_line or not any(cells) or list(map(heading, cells)) == titles:
            continue
        try:
            values = [float(cells[index].replace(",", ".")) for index in (*numbers, *axes)]
        except (ValueError, IndexError):
            raise UserError(f"line {record.line} lacks a number. Correct it") from None
        *others, y, x = values[len(numbers) :]
        slices.add(tuple(others))
        own = "".join(cells[named[0] : named[0] + 1]) if named else ""
        # napari's whole numbers are the middles of pixels, so its pictures start at −0.5.
        found.append(base._replace(label=own or label, box=(x + 0.5, y + 0.5, 0, 0)))
    if len(slices) > 1:
        raise UserError("its points lie in several slices. Mark a flat picture")
    yield from found or [listed(base)]
