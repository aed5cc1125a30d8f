"""The boxes around shapes and masks, in the upright picture."""

from collections.abc import Sequence
from contextlib import suppress
from math import cos, hypot, isclose, radians, sin

import numpy as np
from PIL import Image

from selftaught.core.arrays import Array
from selftaught.core.errors import UserError
from selftaught.io.annotations.label_rows import Box
from selftaught.io.annotations.shapes import transposed
from selftaught.io.annotations.statements import Statement
from selftaught.io.images.picture_files import ORIENTATION

SPECK = 1 / 50  # a smaller share of a mask's largest connected component is noise
MAX_PIECES = 10_000


def around(xs: Sequence[float], ys: Sequence[float]) -> Box:
    """Return the bounding box (x, y, width, height) of some points."""
    left, top = min(map(float, xs)), min(map(float, ys))
    return left, top, max(map(float, xs)) - left, max(map(float, ys)) - top


def centred(x: float, y: float, width: float, height: float) -> Box:
    """Return the box of this size whose middle is at (x, y)."""
    return x - width / 2, y - height / 2, width, height


def around_ellipse(
    x: float, y: float, across: float, down: float, degrees: float = 0, aspect: float = 1
) -> Box:
    """Return the bounding box of a turned ellipse, from its middle and its radii.

    A unit of x is `aspect` times as long as one of y.
    """
    across = across * aspect
    c, s = cos(radians(degrees)), sin(radians(degrees))
    return centred(x, y, 2 * hypot(across * c, down * s) / aspect, 2 * hypot(across * s, down * c))


def around_pieces(is_marked: Array) -> list[Box]:
    """Return a box around each connected component of a mask (height, width), the largest first."""
    from scipy import ndimage  # which imports slowly

    pieces, _ = ndimage.label(is_marked, np.ones((3, 3)))
    sizes = np.bincount(pieces.ravel())[1:]
    spans = ndimage.find_objects(pieces)
    count = np.sum(sizes >= SPECK * sizes.max(initial=0))
    if count > MAX_PIECES:
        raise UserError(f"a mask has {count:,} pieces. Clean it: the limit is {MAX_PIECES:,}")
    kept = (spans[piece] for piece in np.argsort(-sizes, kind="stable")[:count])
    return [around((across.start, across.stop), (down.start, down.stop)) for down, across in kept]


def count_pieces(is_marked: Array) -> int:
    """Return the number of connected components of a mask (height, width)."""
    from scipy import ndimage

    return int(ndimage.label(is_marked, np.ones((3, 3)))[1])


def lone_pixels(is_marked: Array) -> int:
    """Return the number of a mask's pixels with no marked neighbour."""
    from scipy import ndimage

    pieces, _ = ndimage.label(is_marked, np.ones((3, 3)))
    return int(np.sum(np.bincount(pieces.ravel())[1:] == 1))


def box_in_pixels(statement: Statement, size: Array) -> Box:
    """Return a statement's box in pixels, in a picture whose `size` is (height, width)."""
    scale = size[::-1] / np.array(statement.frame) if statement.frame else (1, 1)
    x, y, width, height = np.round(np.multiply(statement.box or (), np.tile(scale, 2)), 2).tolist()
    return x, y, width, height


def upright(pictures: Sequence[tuple[str, Array, list[Statement]]]) -> None:
    """Turn boxes upright, in place. Each picture is its path, (height, width) and statements.

    Some tools give a turned photograph's size as it is stored. Their boxes are in the upright
    picture, as Label Studio's are, or in the stored one. Those that fit only one of the two tell.
    """
    sideways = [
        (path, statements, index, s.box, s.frame)
        for path, (height, width), statements in pictures
        for index, s in enumerate(statements)
        if s.box and s.frame and _is_sideways(s.frame, width, height)
    ]
    votes = sum(_fits(box, *frame) - _fits(box, *frame[::-1]) for *_, box, frame in sideways)
    for path, statements, index, (x, y, across, down), (width, height) in sideways:
        orientation = _orientation(path)
        if orientation <= 4:
            continue  # it was stretched
        shape = statements[index].shape
        if votes > 0 or shape.startswith("mask"):  # a mask has the shape of its frame
            shape = shape and transposed(shape, orientation in (7, 8), orientation in (6, 7))
            x = width - x - across if orientation in (7, 8) else x
            y = height - y - down if orientation in (6, 7) else y
            x, y, across, down = y, x, down, across
        statements[index] = statements[index]._replace(
            box=(x, y, across, down), frame=(height, width), shape=shape
        )


def _is_sideways(frame: tuple[float, float], width: int, height: int) -> bool:
    is_alike = isclose(frame[0] * width, frame[1] * height, rel_tol=0.02)
    return is_alike and (frame[0] - frame[1]) * (width - height) < 0


def _fits(box: Box, width: float, height: float) -> bool:
    return box[0] + box[2] <= width + 1 and box[1] + box[3] <= height + 1


def _orientation(path: str) -> int:
    with suppress(Exception), Image.open(path) as picture:  # it may be an image in an array
        return int(picture.getexif().get(ORIENTATION, 1))
    return 1
