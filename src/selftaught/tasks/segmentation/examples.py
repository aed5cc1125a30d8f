"""What one annotated picture teaches: its patches' labels, and a sample of its pixels."""

from math import prod
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from selftaught.core.arrays import Array, Bytes, Floats, Integers
from selftaught.tasks.segmentation.filters import response_tiles

UNKNOWN = -1  # the label of a pixel that nobody has painted
PIXELS = 1500  # that are drawn of each label, and as many along its edge
NO_CLICKS: Floats = np.empty((0, 2))
EDGE = 7  # the side of the square in which a pixel at an edge has another label


class Pixels(NamedTuple):
    """A sample of a picture's pixels."""

    responses: Floats  # (n, features)
    places: Floats  # (2, n): y and x, from 0 to 1
    labels: Integers  # (n,)
    weights: Floats  # (n,): how many pixels each stands for


class Example(NamedTuple):
    """An annotated picture."""

    tokens: Array  # (rows, columns, taps, width), in int8
    counts: Array  # (rows × columns, labels): each patch's pixels of each label
    pixels: Pixels
    is_complete: bool  # no pixel is unknown
    channels: int
    clicks: Floats = NO_CLICKS  # y and x of counted things, from 0 to 1


def example_of(
    tokens: Array, pixels: Bytes, labels: Array, is_heeded: Array, count: int, seed: int
) -> Example:
    """Return the example for a picture's `pixels`, whose `labels` (height, width) are below
    `count`. Pixels that are not heeded teach nothing."""
    shape = tokens.shape[:2]
    down, across = (np.arange(n) * cells // n for n, cells in zip(labels.shape, shape, strict=True))
    cells = (down[:, None] * shape[1] + across) * count + labels
    is_known = is_heeded & (labels != UNKNOWN)
    counts = np.bincount(cells[is_known], minlength=prod(shape) * count).reshape(-1, count)
    is_complete = bool(is_known.sum() == is_heeded.sum())
    sample = _sample(pixels, labels, is_heeded, is_complete, seed)
    return Example(tokens, counts, sample, is_complete, pixels.shape[2])


def _sample(pixels: Bytes, labels: Array, is_heeded: Array, is_complete: bool, seed: int) -> Pixels:
    """Rare labels and edges get as many pixels as the others."""
    strata = 2 * labels
    if is_complete:
        strata += ndimage.maximum_filter(labels, EDGE) != ndimage.minimum_filter(labels, EDGE)
    rng = np.random.default_rng(seed)
    drawn, weights = [np.empty(0, int)], [np.empty(0)]
    for stratum in np.unique(strata[is_heeded]).tolist():
        members = np.flatnonzero((strata == stratum) & is_heeded)
        wanted = PIXELS if stratum > 0 else 3 * PIXELS  # the rest of a picture is the most varied
        drawn.append(rng.choice(members, min(len(members), wanted), replace=False))
        weights.append(np.full(len(drawn[-1]), len(members) / len(drawn[-1])))
    y, x = np.unravel_index(np.concatenate(drawn), labels.shape)

    found, order = [], []
    for (down, across), responses in response_tiles(pixels):
        is_inside = (down.start <= y) & (y < down.stop) & (across.start <= x) & (x < across.stop)
        found.append(responses[:, y[is_inside] - down.start, x[is_inside] - across.start].T)
        order.append(np.flatnonzero(is_inside))
    places = (np.array([y, x]) + 0.5) / np.array(labels.shape)[:, None]
    responses = np.vstack(found)[np.argsort(np.concatenate(order))]
    return Pixels(responses, places, labels[y, x].astype(int), np.concatenate(weights))
