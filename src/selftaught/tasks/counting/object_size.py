"""Choosing `detail` from the objects' size, which is a share of the picture's side."""

from math import ceil, log2

import numpy as np

from selftaught.core.arrays import Array
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.detection import size_of
from selftaught.tasks.detection_tally import fully_marked, marks_by_image

ROOMY, CROWDED = 2.4, 1.5  # patches along an object: enough, and so few that many objects merge
DETAILS = 1024, 8192  # the least and the most that are chosen for the user
MEASURED = 10  # images of a class
FEWEST_MARKS = 10  # of a class. A few clicks may lie close by chance


def detail_for_objects(size: float, most: int = DETAILS[1]) -> int:
    """Return the number of patches at which objects of this size have room."""
    return int(np.clip(2 ** ceil(2 * log2(ROOMY / size)), DETAILS[0], most))


def crowded(train: LabeledSet, shapes: Array, detail: int) -> dict[str, float]:
    """Return the sizes of the classes that are too small for `detail`. `shapes` are the images'
    heights and widths, in any unit."""
    stretch = np.tile(shapes[:, ::-1] / np.sqrt(shapes.prod(axis=1, keepdims=True)), 2)
    is_known = fully_marked(train)
    found = {}
    for label, name in enumerate(train.classes.tolist()):
        boxes = marks_by_image(train, label)
        fullest = np.argsort([-len(own) for own in boxes], kind="stable")
        marks = [boxes[n] * stretch[n] for n in fullest[is_known[fullest, label]][:MEASURED]]
        if sum(map(len, marks)) >= FEWEST_MARKS:
            found[name] = size_of(marks)[0]
    return {name: size for name, size in found.items() if size * detail**0.5 < CROWDED}
