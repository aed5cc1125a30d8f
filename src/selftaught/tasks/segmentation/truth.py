"""A labeled set's outlines, as pixels."""

import numpy as np
from scipy import ndimage

from selftaught.core.arrays import Array
from selftaught.dataset.sets import LabeledSet
from selftaught.io.annotations.shapes import is_stroke, rasterised
from selftaught.tasks.segmentation.examples import UNKNOWN

CORE = 0.4  # the share of a thing's depth from which its core begins


def fully_outlined(labeled: LabeledSet) -> Array:
    """Return which images (n,) are finished, with an outline for all that they show. A label, a
    box or a stroke tells no area."""
    is_done = ~np.isin(labeled.rows, labeled.unfinished) & (labeled.states >= 0).all(axis=1)
    for index in np.flatnonzero(is_done).tolist():
        outlined = [label for label, _, text in labeled.outlines_of(index) if not is_stroke(text)]
        is_done[index] = set(outlined) >= set(
            np.flatnonzero(labeled.states[index] == 1).tolist()
        ) and len(outlined) >= np.sum(labeled.marks[:, 0] == labeled.rows[index])
    return np.asarray(is_done)


def painted(
    labeled: LabeledSet, index: int, size: tuple[int, ...], rest: int, with_cores: bool = False
) -> Array:
    """Return an image's labels (height, width) at this size. `rest` is that of the pixels in no
    shape. Strokes lie over outlines, and later shapes over earlier ones."""
    labels = np.full(size, rest, np.int16)
    to_core = len(labeled.classes) if with_cores else 0
    for label, box, text in sorted(labeled.outlines_of(index), key=lambda own: is_stroke(own[2])):
        window, is_inside = rasterised(text, box * np.tile(size[::-1], 2), size)
        labels[window][is_inside] = label + 1
        if to_core and label >= 0 and is_inside.any():
            labels[window][is_inside if is_stroke(text) else cores_of(is_inside)] += to_core
    return labels


def taught(labeled: LabeledSet, index: int, size: tuple[int, ...], with_cores: bool) -> Array:
    """Return the labels that an image teaches. Until it is finished, the rest is unknown."""
    (is_done,) = fully_outlined(labeled.subset(np.array([index])))
    return painted(labeled, index, size, 0 if is_done else UNKNOWN, with_cores)


def cores_of(is_inside: Array) -> Array:
    """Return the inner part of each piece of a mask (height, width)."""
    depth = ndimage.distance_transform_edt(np.pad(is_inside, 1))[1:-1, 1:-1]
    pieces, count = ndimage.label(is_inside, np.ones((3, 3)))
    deepest = np.zeros(count + 1)
    np.maximum.at(deepest, pieces, depth)
    return np.asarray(depth > CORE * deepest[pieces])
