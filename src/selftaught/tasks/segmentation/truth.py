"""A labeled set's outlines, as pixels."""

import numpy as np
from scipy import ndimage

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.dataset.sets import LabeledSet
from selftaught.io.annotations.shapes import is_stroke, rasterised
from selftaught.tasks.segmentation.examples import UNKNOWN
from selftaught.tasks.segmentation.pieces import NEIGHBOURS, split

CORE = 0.4  # the share of a thing's depth from which its core begins


def fully_outlined(labeled: LabeledSet) -> Array:
    """Return which images (n,) are finished, with an outline for all that they show. A label, a
    box or a stroke tells no area. Clicks only split outlines."""
    is_done = ~np.isin(labeled.rows, labeled.unfinished) & (labeled.states >= 0).all(axis=1)
    boxed_rows = labeled.marks[labeled.marks[:, 4:].any(axis=1), 0]
    for index in np.flatnonzero(is_done).tolist():
        outlined = [label for label, _, text in labeled.outlines_of(index) if not is_stroke(text)]
        has_every_class = set(outlined) >= set(np.flatnonzero(labeled.states[index] == 1).tolist())
        has_every_box = len(outlined) >= np.sum(boxed_rows == labeled.rows[index])
        is_done[index] = has_every_class and has_every_box
    return np.asarray(is_done)


def clicks_of(labeled: LabeledSet, index: int) -> Floats:
    """Return an image's clicks (clicks, 3): each one's class, and its y and x from 0 to 1."""
    own = labeled.marks[labeled.marks[:, 0] == labeled.rows[index]]
    return np.asarray(own[(own[:, 4:] == 0).all(axis=1)][:, [1, 3, 2]])


def numbered_clicks(clicks: Floats, size: tuple[int, ...]) -> Integers:
    """Return a map (height, width) with each click's number from 1 on its pixel."""
    numbers = np.zeros(size, np.int32)
    pixels = (clicks[:, 1:] * size).astype(int).clip(0, np.subtract(size, 1))
    numbers[*pixels.T] = 1 + np.arange(len(clicks))
    return numbers


def painted(
    labeled: LabeledSet, index: int, size: tuple[int, ...], rest: int, with_cores: bool = False
) -> Array:
    """Return an image's labels (height, width) at this size. `rest` is that of the pixels in no
    shape. Strokes lie over outlines, and later shapes over earlier ones."""
    labels = np.full(size, rest, np.int16)
    to_core = len(labeled.classes) if with_cores else 0
    clicks = clicks_of(labeled, index)
    seeds = {n: numbered_clicks(clicks[clicks[:, 0] == n], size) for n in range(to_core)}
    for label, box, text in sorted(labeled.outlines_of(index), key=lambda own: is_stroke(own[2])):
        window, is_inside = rasterised(text, box * np.tile(size[::-1], 2), size)
        labels[window][is_inside] = label + 1
        if to_core and label >= 0 and is_inside.any():
            is_core = is_inside if is_stroke(text) else cores_of(is_inside, seeds[label][window])
            labels[window][is_core] += to_core
    return labels


def taught(labeled: LabeledSet, index: int, size: tuple[int, ...], with_cores: bool) -> Array:
    """Return the labels that an image teaches. Until it is finished, the rest is unknown."""
    (is_done,) = fully_outlined(labeled.subset(np.array([index])))
    return painted(labeled, index, size, 0 if is_done else UNKNOWN, with_cores)


def cores_of(is_inside: Array, clicks: Integers) -> Array:
    """Return the inner part of each thing in a mask (height, width). Its things are its pieces,
    `split` between the numbered `clicks`."""
    things = split(ndimage.label(is_inside, NEIGHBOURS)[0], clicks)
    is_core = np.zeros_like(is_inside)
    for number, span in enumerate(ndimage.find_objects(things), 1):
        depth = ndimage.distance_transform_edt(np.pad(things[span] == number, 1))[1:-1, 1:-1]
        is_core[span] |= depth > CORE * depth.max()
    return is_core
