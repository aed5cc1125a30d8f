"""Cutting each class into pieces, and measuring those."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from selftaught.core.arrays import Array, Bytes, Floats, Integers
from selftaught.io.annotations.shapes import Mark, of_mask

NEIGHBOURS = np.ones((3, 3))  # pixels that share a corner touch
SPECK, CORE_SPECK = 12, 4  # pixels. A smaller piece, or core, is noise


class Pieces(NamedTuple):
    """The pieces of one picture."""

    numbers: Integers  # (height, width): each pixel's piece from 1, or 0 for the background
    classes: Integers  # (1 + pieces,): each number's class from 1, or 0


def pieces_of(classes: Array, is_core: Array) -> Pieces:
    """Return the connected parts of each class in a map, `split` between their cores."""
    numbers, labels = np.zeros(classes.shape, np.int32), [0]
    for label in np.unique(classes[classes > 0]).tolist():
        parts = _without_specks(classes == label, SPECK)
        if is_core.any():
            parts = split(parts, _without_specks(is_core & (parts > 0), CORE_SPECK))
        numbers[parts > 0] = parts[parts > 0] + len(labels) - 1
        labels += [label] * parts.max()
    return Pieces(numbers, np.array(labels))


def split(parts: Integers, seeds: Integers) -> Integers:
    """Share each part with several seeds out between them, by which is nearest. Both maps (height,
    width) count from 1. The new parts get the next numbers."""
    parts, count = parts.copy(), int(parts.max())
    for number, span in enumerate(ndimage.find_objects(parts), 1):
        if not span:
            continue
        is_own = parts[span] == number
        own_seeds = seeds[span] * is_own
        if len(found := np.unique(own_seeds[own_seeds > 0])) > 1:
            _, nearest = ndimage.distance_transform_edt(own_seeds == 0, return_indices=True)
            turn = found.searchsorted(own_seeds[tuple(nearest)][is_own])
            parts[span][is_own] = np.where(turn, count + turn, number)
            count += len(found) - 1
    return parts


def repainted(numbers: Integers, old: Array, new: Array) -> Integers:
    """Return the pieces' `numbers` after a person has changed some pixels' classes. Such a pixel
    joins the nearest piece that it is connected to. Any others become new pieces."""
    numbers = np.where(old == new, numbers, 0)
    for label in np.unique(new[(new > 0) & (numbers == 0)]).tolist():
        parts = split(ndimage.label(new == label, NEIGHBOURS)[0], numbers)
        numbers[parts > 0] = numbers.max() + parts[parts > 0]
    return numbers


def _without_specks(is_inside: Array, least: int) -> Integers:
    parts, count = ndimage.label(is_inside, NEIGHBOURS)
    is_kept = np.bincount(parts.ravel(), minlength=count + 1) >= least
    is_kept[0] = False
    return np.asarray((is_kept.cumsum() * is_kept).astype(np.int32)[parts])


def marks_of(numbers: Integers, classes: Array, names: Sequence[str]) -> list[Mark]:
    """Return a mark for each number in a map. `classes` is each pixel's, from 1."""
    marks: list[Mark] = []
    for number, span in enumerate(ndimage.find_objects(numbers), 1):
        if span:
            is_inside = numbers[span] == number
            name = names[classes[span][is_inside][0] - 1]
            marks += [(name, *each) for each in of_mask(is_inside, span[1].start, span[0].start)]
    return marks


def stretched(cells: Array, size: tuple[int, ...]) -> Array:
    """Return a map (rows, columns) at this height and width, by the nearest cell."""
    rows, columns = map(nearest_cells, cells.shape, size)
    return np.asarray(cells[rows][:, columns])


def nearest_cells(old: int, new: int) -> Integers:
    """Return the index (new,) of the cell under each pixel of an axis."""
    return ((np.arange(new) + 0.5) * old / new).astype(int)


def measured(pieces: Pieces, pixels: Bytes) -> Floats:
    """Return each piece's x, y, area, length, width and mean intensity (pieces, 6), in pixels.

    As in scikit-image's `regionprops`, the length and width are the axes of the ellipse with the
    same second moments.
    """
    y, x = np.nonzero(pieces.numbers)
    own, count = pieces.numbers[y, x] - 1, len(pieces.classes) - 1
    areas = np.bincount(own, minlength=count)

    def mean(values: Array) -> Floats:
        return np.asarray(np.bincount(own, values, count) / areas.clip(min=1))

    middle_x, middle_y = mean(x), mean(y)
    dx, dy = x - middle_x[own], y - middle_y[own]
    xx, yy, xy = mean(dx * dx), mean(dy * dy), mean(dx * dy)
    spread = np.hypot((xx - yy) / 2, xy)
    length, width = (4 * np.sqrt(((xx + yy) / 2 + s).clip(min=0)) for s in (spread, -spread))
    rows, columns = (
        at * n // m for at, n, m in zip((y, x), pixels.shape, pieces.numbers.shape, strict=False)
    )
    intensity = mean(pixels[rows, columns].mean(axis=1))
    return np.column_stack([middle_x, middle_y, areas, length, width, intensity])
