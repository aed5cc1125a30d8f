"""The outline within a mark's box, as the text of a cell in data/marks.csv.

    mask WIDTH RUN RUN ...      rows of cells that fill the box. Runs are outside and inside in turn
    polygon X Y X Y ... / ...   one polygon or several
    stroke RADIUS X Y X Y ...   the path of a brush

X and RADIUS are in ten-thousandths of the box's width, and Y of its height. So a shape follows its
box to any size. The page's shapes.js draws the same.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.limits import MAX_PICTURE_PIXELS

Box = tuple[float, float, float, float]  # x, y, width and height, from the top left
Outline = tuple[Box, str]
Mark = tuple[str, Box, str]  # its class, its box, and its shape or ""
Window = tuple[slice, slice]

UNIT = 10_000
LONGEST = 30_000  # characters. A spreadsheet cuts longer cells
FORM = re.compile(r"(mask|stroke)( \d{1,9})+|polygon( \d{1,9})+( /( \d{1,9})+)*")
ELLIPSE_CORNERS = 64


def is_shape(text: str) -> bool:
    """Return whether a text is a whole shape."""
    if not FORM.fullmatch(text):
        return False
    kind, parts = _parsed(text)
    if kind == "polygon":
        return all(len(part) % 2 == 0 for part in parts)
    first, rest = int(parts[0][0]), parts[0][1:]
    if kind == "stroke":
        return len(rest) > 0 and len(rest) % 2 == 0
    return bool(first and 0 < rest.sum() <= MAX_PICTURE_PIXELS and rest.sum() % first == 0)


def is_stroke(text: str) -> bool:
    """Return whether a shape is a stroke, which lies inside a region and does not outline it."""
    return text.startswith("stroke")


def of_mask(is_inside: Array, left: float = 0, top: float = 0) -> Iterator[Outline]:
    """Yield the outline of a mask (height, width) whose corner is at (left, top). One that is too
    long for a cell comes in parts, with its pieces whole if they can be."""
    rows, columns = (np.flatnonzero(is_inside.any(axis=axis)).tolist() for axis in (1, 0))
    if not rows:
        return
    is_inside = is_inside[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    left, top = left + columns[0], top + rows[0]
    height, width = is_inside.shape
    if len(text := _mask_text(is_inside)) <= LONGEST or height == 1:
        yield (left, top, width, height), text
        return
    from scipy import ndimage  # which imports slowly

    pieces, count = ndimage.label(is_inside, np.ones((3, 3)))
    is_first = pieces <= count // 2 if count > 1 else np.arange(height)[:, None] < height // 2
    yield from of_mask(is_inside & is_first, left, top)
    yield from of_mask(is_inside & ~is_first, left, top)


def of_polygons(polygons: Sequence[ArrayLike]) -> Outline:
    """Return the outline of some polygons, each of which lists x and y for each corner."""
    corners = [np.reshape(np.asarray(polygon, float), (-1, 2)) for polygon in polygons]
    start = np.vstack(corners).min(axis=0)
    size = np.vstack(corners).max(axis=0) - start
    if not np.isfinite(size).all():
        raise ValueError("a corner is no number")
    shares = [(own - start) / size.clip(min=1e-12) for own in corners]
    stride = 1 + sum(map(len, corners)) * len(f"{UNIT} {UNIT} ") // LONGEST
    x, y, width, height = np.append(start, size).tolist()
    return (x, y, width, height), _polygon_text([UNIT * own[::stride] for own in shares])


def of_ellipse(x: float, y: float, across: float, down: float, degrees: float = 0) -> Outline:
    """Return the outline of a turned ellipse, from its middle and its radii."""
    angles = np.linspace(0, 2 * np.pi, ELLIPSE_CORNERS, endpoint=False)
    rim = (across * np.cos(angles) + 1j * down * np.sin(angles)) * np.exp(1j * np.radians(degrees))
    return of_polygons([np.column_stack([x + rim.real, y + rim.imag])])


def from_runs(runs: ArrayLike, width: int) -> Array:
    """Return the mask (rows, width) whose runs are outside and inside in turn."""
    lengths = np.asarray(runs, int)
    if lengths.sum() > MAX_PICTURE_PIXELS:
        raise ValueError("a mask is too large")
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(-1, width)


def polygons_of(text: str, box: Box) -> list[Floats]:
    """Return the corners (corners, 2) of a shape's polygons, in the unit of its box. A mask or a
    stroke has none."""
    if not text.startswith("polygon"):
        return []
    return [box[:2] + part.reshape(-1, 2) * box[2:] / UNIT for part in _parsed(text)[1]]


def runs_of(text: str, box: Box, size: tuple[int, int], by_columns: bool = False) -> list[int]:
    """Return a shape's runs through a whole picture of this height and width, as `from_runs` takes
    them."""
    (down, across), is_inside = rasterised(text, np.array(box, float), size)
    if by_columns:
        down, across, is_inside, size = across, down, is_inside.T, size[::-1]
    rows, columns = np.nonzero(np.diff(is_inside, axis=1, prepend=False, append=False))
    places = (down.start + rows) * size[1] + across.start + columns
    changes, counts = np.unique(places, return_counts=True)  # a run may go on in the next row
    total = size[0] * size[1]
    return list(
        np.diff(changes[(counts == 1) & (changes < total)], prepend=0, append=total).tolist()
    )


def transposed(text: str, flips_x: bool, flips_y: bool) -> str:
    """Return an imported shape after these flips, with x and y then exchanged."""
    kind, parts = _parsed(text)
    if kind == "mask":
        mask = from_runs(parts[0][1:], int(parts[0][0]))
        return _mask_text(mask[:: -1 if flips_y else 1, :: -1 if flips_x else 1].T)
    corners = (part.reshape(-1, 2) for part in parts)
    return _polygon_text([np.where([flips_x, flips_y], UNIT - c, c)[:, ::-1] for c in corners])


def rasterised(text: str, box: Floats, size: tuple[int, ...]) -> tuple[Window, Array]:
    """Return a window of a picture of this height and width, and which of the window's pixels have
    their middle in the shape. `box` is in that picture's pixels, and may reach beyond it."""
    kind, parts = _parsed(text)
    start, extent = box[:2], box[2:]
    radius = parts[0][0] * extent[0] / UNIT if kind == "stroke" else 0
    left, top = np.floor(start - radius).astype(int).clip(0, size[::-1]).tolist()
    right, bottom = np.ceil(start + extent + radius).astype(int).clip(0, size[::-1]).tolist()
    window = slice(top, bottom), slice(left, right)
    x, y = np.arange(left, right) + 0.5, np.arange(top, bottom) + 0.5
    if not (len(x) and len(y) and (radius or extent.all())):
        return window, np.zeros((len(y), len(x)), bool)
    if kind == "mask":
        mask = np.pad(from_runs(parts[0][1:], int(parts[0][0])), 1)
        rows, columns = (
            (1 + (at - first) / length * (count - 2)).clip(0, count - 1).astype(int)
            for at, first, length, count in zip(
                (y, x), start[::-1], extent[::-1], mask.shape, strict=True
            )
        )
        return window, mask[rows][:, columns]
    if kind == "polygon":
        each = [_filled(start + part.reshape(-1, 2) * extent / UNIT, x, y) for part in parts]
        return window, np.asarray(np.any(each, axis=0))
    path = start + parts[0][1:].reshape(-1, 2) * extent / UNIT - (left, top)
    return window, _brushed(path, radius, (len(x), len(y)))


def _filled(corners: Floats, x: Floats, y: Floats) -> Array:
    """Pillow's polygons take in their edge, which would add half a pixel all around."""
    (x0, y0), (x1, y1) = corners.T, np.roll(corners, -1, axis=0).T
    rows, edges = np.nonzero((y0 <= y[:, None]) != (y1 <= y[:, None]))
    along = (y[rows] - y0[edges]) / (y1 - y0)[edges]
    crossings = np.zeros((len(y), len(x) + 1), np.uint8)
    np.add.at(crossings, (rows, x.searchsorted(x0[edges] + along * (x1 - x0)[edges])), 1)
    return np.asarray(crossings.cumsum(axis=1, dtype=np.uint8)[:, :-1] % 2 == 1)


def _brushed(path: Floats, radius: float, size: tuple[int, int]) -> Array:
    canvas = Image.new("1", size)
    pen = ImageDraw.Draw(canvas)
    pen.line(path.ravel().tolist(), 1, max(1, round(2 * radius)))
    pen.point(path.ravel().tolist(), 1)
    for point in path.astype(int).tolist():
        pen.circle(point, max(0, radius - 0.5), 1)
    return np.asarray(canvas)


def _parsed(text: str) -> tuple[str, list[Integers]]:
    kind, _, rest = text.partition(" ")
    return kind, [np.array(part.split(), int) for part in rest.split("/")]


def _mask_text(is_inside: Array) -> str:
    changes = np.flatnonzero(np.diff(is_inside.ravel(), prepend=False))
    runs = np.diff(changes, prepend=0, append=is_inside.size)
    return f"mask {is_inside.shape[1]} " + " ".join(map(str, runs.tolist()))


def _polygon_text(polygons: Sequence[Array]) -> str:
    texts = (" ".join(map(str, own.round().astype(int).ravel().tolist())) for own in polygons)
    return "polygon " + " / ".join(texts)
