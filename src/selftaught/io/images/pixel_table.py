"""CSV tables with one square grey image a row, as Kaggle and spreadsheets write them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array
from selftaught.core.blocks import rows_per_block
from selftaught.core.errors import UserError, short_list, warn
from selftaught.io.class_names import label_texts, natural_order
from selftaught.io.csv_shape import TableShape, file_lines, heading, split_cells, table_shape
from selftaught.io.images.array_pairing import LABEL_WORDS, names_a_test_set
from selftaught.io.images.pixel_values import is_square
from selftaught.io.images.stack import Stack, StoredArray

NAME = re.compile(r".*\.[ct]sv(\.gz)?", re.IGNORECASE)
LABEL_HEADINGS = LABEL_WORDS | {"class", "category", "digit"}
ID_HEADINGS = {"", "id", "index", "imageid", "unnamed0", "file", "filename", "path"}
SAMPLE_CELLS = 2_000_000  # the layout is judged from the first rows


class NotPixels(UserError):
    """The table holds something else, such as the names of classes or files."""


LineCells = tuple[int, list[str]]  # a line number, and the cells up to the last that is filled


@dataclass(frozen=True)
class ColumnLayout:
    """A table's number of columns, and the indices of its label, other and pixel columns."""

    width: int
    label: int | None
    not_pixels: list[int]
    pixel_order: list[int]


def read_table(path: Path) -> Stack:
    """Return a table's images and labels. Raises `NotPixels` if it holds something else."""
    shape = table_shape(file_lines(path), LABEL_HEADINGS, _is_image)
    layout = _layout(path, shape)

    def records() -> Iterator[tuple[int, str, list[str]]]:
        for line, cells in _rows(path, shape):
            if len(cells) == layout.label:  # an empty label in the last column
                cells.append("")
            if len(cells) != layout.width:
                raise UserError(
                    f"{path}: line {line} has {len(cells)} values, where the others have "
                    f"{layout.width}. Complete or remove it."
                )
            label = "" if layout.label is None else cells[layout.label]
            for column in reversed(layout.not_pixels):
                del cells[column]
            yield line, label, cells

    labels = np.array([label for _, label, _ in records()], dtype=str)
    width = layout.width - len(layout.not_pixels)

    def blocks(start: int, stop: int) -> Iterator[Array]:
        remaining = islice(records(), start, stop)
        step = rows_per_block([width])
        while block := [(line, cells) for line, _, cells in islice(remaining, step)]:
            yield _numbers(path, block)[:, layout.pixel_order]

    start, stop = _without_totals(path, labels, blocks)
    size = stop - start, width
    pixels = StoredArray(str(path), size, np.dtype(np.float32), partial(blocks, start, stop))
    return Stack(pixels, label_texts(labels[start:stop]), names_a_test_set(path.name))


def _without_totals(
    path: Path, labels: Array, blocks: Callable[[int, int], Iterator[Array]]
) -> tuple[int, int]:
    """Return the range of rows that are images: not a first or last that sums or averages the
    rest."""
    count = len(labels)
    for end, kept in ((count - 1, (0, count - 1)), (0, (1, count))):
        if count > 3 and (not labels[end] or np.sum(labels == labels[end]) == 1):
            row = next(blocks(end, end + 1))[0]
            sums = sum(block.sum(axis=0, dtype=float) for block in blocks(*kept))
            if any(np.abs(row - x).sum() < 0.01 * np.sum(x) for x in (sums, sums / (count - 1))):
                warn(f"{path}: its {'last' if end else 'first'} row is a total, and is left out.")
                return kept
    return 0, count


def _rows(path: Path, shape: TableShape) -> Iterator[LineCells]:
    for line, _, cells in split_cells(path, file_lines(path), shape.separator):
        if line >= shape.first_line and _trimmed(cells):
            yield line, cells


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _layout(path: Path, shape: TableShape) -> ColumnLayout:
    rows = _rows(path, shape)
    header = _trimmed(shape.header.cells) if shape.header else []
    sample = []
    cells_seen = 0
    while cells_seen < SAMPLE_CELLS and (row := next(rows, None)):
        sample.append(row)
        cells_seen += len(row[1])
    if not sample:
        raise NotPixels(
            f"{path}: has no rows of pixels. Put one image in each row, separated by commas."
        )

    # The usual width, or one more where only some rows have a label at their end.
    widths = [len(cells) for _, cells in sample]
    usual = max(sorted(set(widths)), key=widths.count)
    some_longer = is_square(usual) and usual + 1 in widths
    width = len(header) or (usual + 1 if some_longer else usual)

    headings = list(map(heading, header))
    named = [i for i, name in enumerate(headings) if name in LABEL_HEADINGS]
    ids = [i for i, name in enumerate(headings) if name in ID_HEADINGS]
    others = [i for i in range(width) if i not in named and i not in ids]
    if len(named) > 1:
        raise UserError(f"{path}: several columns are named as labels. Keep one.")
    texts = [i for i in others if not any(_is_number("".join(row[i : i + 1])) for _, row in sample)]
    if (named and texts) or len(texts) > 1:
        kind = UserError if len(others) - len(texts) >= 4 else NotPixels
        columns = short_list(repr(header[i]) if header else i + 1 for i in texts)
        raise kind(
            f"{path}: column {columns} holds text where pixels belong. Remove other columns "
            "than the pixels and one named label."
        )
    if texts and is_square(len(others) - 1):
        named = [others.pop(others.index(texts[0]))]
    if not named and is_square(len(others) - 1):
        named = [_label_column(path, sample, others.pop(0), others[-1])]
    if not is_square(len(others)):
        raise (NotPixels if len(others) < 16 else UserError)(
            f"{path}: {len(others)} pixel columns do not make a square grey image. Remove other "
            "columns than pixels and label, or save other shapes as .npy."
        )
    order = _pixel_order([header[i].strip().lower() if header else "" for i in others])
    return ColumnLayout(width, named[0] if named else None, sorted(named + ids), order)


def _pixel_order(headings: list[str]) -> list[int]:
    """Headings such as pixel2 and pixel10 say where columns belong, however they were sorted."""
    order = list(range(len(headings)))
    numbered = all(re.fullmatch(r"\D*\d+", name) for name in headings)
    if numbered and len({name.rstrip("0123456789") for name in headings}) == 1:
        order.sort(key=lambda index: natural_order(headings[index]))
    return order


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


def _is_image(cells: Sequence[str]) -> bool:
    """Return whether cells are mostly numbers, other than the column numbers that pandas writes."""
    numbers = [cell for cell in cells if _is_number(cell)]
    counting = ([str(i) for i in range(start, start + len(numbers))] for start in (0, 1))
    is_header = len(numbers) > 4 and numbers in counting
    return len(numbers) >= max(2, sum(map(bool, cells)) / 2) and not is_header


def _label_column(path: Path, sample: list[LineCells], first: int, last: int) -> int:
    """Return the one of a row's two ends that holds labels rather than a corner pixel."""

    def label_score(column: int) -> int:
        cells = [row[column].strip() if column < len(row) else "" for _, row in sample]
        if not all(map(_is_number, set(cells))):
            return 3
        values = {float(cell.replace(",", ".")) for cell in cells}
        if values == {0}:
            return 1
        all_differ = len(values) == len(cells) > 20
        compact = all(value.is_integer() and value <= 2 * len(values) + 10 for value in values)
        return 2 if compact and not all_differ else 0

    scores = label_score(first), label_score(last)
    if scores != (1, 1) and (scores[0] == scores[1] or max(scores) < 2):
        raise UserError(
            f"{path}: the label could be the first column or the last. "
            "Add a header row that names it label."
        )
    return first if scores[0] >= scores[1] else last


def _numbers(path: Path, rows: list[LineCells]) -> Array:
    lines = [";".join(cells).replace(",", ".") for _, cells in rows]
    try:
        return np.loadtxt(lines, np.float32, delimiter=";", comments=None, ndmin=2)
    except ValueError:
        bad = ((line, cell) for line, cells in rows for cell in cells if not _is_number(cell))
        line, cell = next(bad, (rows[0][0], "?"))
        raise UserError(
            f"{path}: line {line} has {cell[:20]!r} where a pixel's number belongs. Correct it."
        ) from None
