"""Cutting each class into pieces, and measuring those."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from selftaught.core.arrays import Array, Bytes, Floats, Integers

NEIGHBOURS = np.ones((3, 3))  # pixels that share a corner touch
SPECK = 12  # pixels. A smaller piece or core is noise


class Pieces(NamedTuple):
    """The pieces of one picture."""

    numbers: Integers  # (height, width): each pixel's piece from 1, or 0 for the background
    classes: Integers  # (1 + pieces,): each number's class from 1, or 0


def pieces_of(classes: Array, is_core: Array) -> Pieces:
    """Return the connected parts of each class in a map. One with several cores is shared out
    between them, by which is nearest."""
    numbers, labels = np.zeros(classes.shape, np.int32), [0]
    for label in np.unique(classes[classes > 0]).tolist():
        parts, count = _without_specks(classes == label)
        cores, _ = _without_specks(is_core & (parts > 0))
        spans = ndimage.find_objects(parts) if cores.any() else []
        for number, span in enumerate(spans, 1):
            is_own = parts[span] == number
            own_cores = cores[span] * is_own
            if len(found := np.unique(own_cores[own_cores > 0])) > 1:
                _, nearest = ndimage.distance_transform_edt(own_cores == 0, return_indices=True)
                turn = found.searchsorted(own_cores[tuple(nearest)][is_own])
                parts[span][is_own] = np.where(turn, count + turn, number)
                count += len(found) - 1
        numbers[parts > 0] = parts[parts > 0] + len(labels) - 1
        labels += [label] * count
    return Pieces(numbers, np.array(labels))


def _without_specks(is_inside: Array) -> tuple[Integers, int]:
    parts, count = ndimage.label(is_inside, NEIGHBOURS)
    is_kept = np.bincount(parts.ravel(), minlength=count + 1) >= SPECK
    is_kept[0] = False
    return (is_kept.cumsum() * is_kept).astype(np.int32)[parts], int(is_kept.sum())


def stretched(cells: Array, size: tuple[int, ...]) -> Array:
    """Return a map (rows, columns) at this height and width, by the nearest cell."""
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for new, old in zip(size, cells.shape, strict=True)
    )
    return np.asarray(cells[rows][:, columns])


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
