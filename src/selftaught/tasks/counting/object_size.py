"""The size of the marked objects, and from that the scale at which they are counted.

A box gives its size. A click does not, and clicks that lie far apart say nothing of it, so it is
measured on the pictures: the radius at which the discs around the clicks stand out most.
"""

from collections.abc import Sequence
from math import ceil, log, log2, prod, sqrt
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Bytes, Floats
from selftaught.evaluation.detection import middles, size_of
from selftaught.features.scale import CROP, SAME_SIZE
from selftaught.io.images.originals import Original

ROOMY = 2.4  # patches along a box, or between clicks, so that few objects merge
WASTEFUL = 6.8  # patches along an object, beyond which more only cost time
BOX_OF_A_DISC = 1.4  # the disc that stands out is an object's core
FINEST_PATCH = 2.0  # pixels
MEASURED = 10  # pictures
FEWEST_MARKS = 10  # of a class. A few clicks may lie close by chance
MOST_CLICKS = 300  # of a class, that are measured on one picture
RADII = 2 ** (np.arange(41) / 4)  # in pixels
ANGLES = np.exp(2j * np.pi * np.arange(16) / 16)
NEARLY = 0.9  # of the highest contrast. Of such radii the largest counts, which saves time
CLEAR = 5  # standard errors, by which the discs must stand out


class MarkedPicture(NamedTuple):
    """A training picture. Its marks are rows of x, y, width and height, from 0 to 1."""

    original: Original
    marks: list[Floats]  # for each class

    @property
    def side(self) -> float:
        return sqrt(prod(self.original.size))

    def boxes(self, label: int) -> Floats:
        """Return one class's marks in pixels."""
        return np.asarray(self.marks[label] * np.tile(self.original.size[::-1], 2))


def contrasts(pixels: Bytes, size: tuple[int, ...], points: Floats, radii: Floats) -> Floats:
    """Return by how much the disc around each point differs from the ring around that, as (points,
    radii − 2, channels). Lengths are in a picture of this `size`, and the radii grow evenly."""
    points = points[:: 1 + len(points) // (MOST_CLICKS + 1)]
    places = (points @ (1, 1j))[:, None, None] + radii[:, None] * ANGLES
    height, width, _ = pixels.shape
    rows = (places.imag * height / size[0]).astype(int).clip(0, height - 1)
    columns = (places.real * width / size[1]).astype(int).clip(0, width - 1)
    rings = pixels[rows, columns].mean(axis=2)
    areas = radii[:, None] ** 2
    discs = (areas * rings).cumsum(axis=1) / areas.cumsum(axis=0)
    return np.asarray(discs[:, :-2] - (rings[:, 1:-1] + rings[:, 2:]) / 2)


def standing_out(contrast: Floats) -> Floats:
    """Return the mean of `contrasts` in standard errors, for each radius."""
    error = np.sqrt((contrast.var(axis=0).sum(axis=1) + 1) / len(contrast))
    return np.asarray(np.linalg.norm(contrast.mean(axis=0), axis=1) / error)


def radii_for(spacing: float, side: float) -> Floats:
    """Return the radii that objects so far apart can have, in a picture of this side."""
    return RADII[: max(3, int(RADII.searchsorted(min(1.2 * spacing, side / 4))))]


def object_sizes(pictures: Sequence[MarkedPicture], magnifications: Sequence[float]) -> Floats:
    """Return each class's size in pixels at a magnification of 1, or infinity if unknown."""
    pairs = list(zip(pictures, magnifications, strict=True))
    side = float(np.median([picture.side / zoom for picture, zoom in pairs]))
    sizes = np.full(len(pictures[0].marks), np.inf)
    radii = {}
    for label in range(len(sizes)):
        boxes = [picture.boxes(label) / zoom for picture, zoom in pairs]
        size, is_from_boxes = size_of(boxes)
        if is_from_boxes or sum(map(len, boxes)) >= FEWEST_MARKS:
            sizes[label] = size
        if not is_from_boxes and sum(map(len, boxes)) >= FEWEST_MARKS // 2:
            radii[label] = radii_for(sizes[label], side)

    found: dict[int, list[Floats]] = {label: [] for label in radii}
    for picture, zoom in pairs:
        if wanted := [n for n in radii if len(picture.marks[n]) and len(found[n]) < MEASURED]:
            pixels = picture.original.read()
            for label in wanted:
                points = middles(picture.boxes(label))
                own = contrasts(pixels, picture.original.size, points, zoom * radii[label])
                found[label].append(own)
    for label, parts in found.items():
        contrast = np.vstack(parts)
        strengths = np.linalg.norm(contrast.mean(axis=0), axis=1)
        best = np.flatnonzero(strengths >= NEARLY * strengths.max())[-1]
        if standing_out(contrast)[best] > CLEAR:
            sizes[label] = min(sizes[label], BOX_OF_A_DISC * 2 * radii[label][best])
    return sizes


def magnifications_of(pictures: Sequence[MarkedPicture], side: float) -> list[float]:
    """Return each picture's magnification against the typical ones, which have this `side`.

    One of another size shows another field, or the same field from another camera. The size of its
    objects tells which. One with too few marks to tell follows the others.
    """
    ratios = np.array([picture.side / side for picture in pictures])
    is_typical = np.abs(np.log(ratios)) < log(SAME_SIZE)
    if is_typical.all():
        return [1.0] * len(pictures)
    typical = [pictures[index] for index in np.flatnonzero(is_typical).tolist()]
    usual = np.log(object_sizes(typical, [1.0] * len(typical)))
    votes = np.zeros(len(pictures))  # 1 for the same field, and −1 for the same camera
    for index in np.flatnonzero(~is_typical).tolist():
        own = np.log(object_sizes([pictures[index]], [1.0]))
        if (is_known := np.isfinite(own + usual)).any():
            growth = np.mean(own[is_known] - usual[is_known])
            votes[index] = 1 if abs(growth - log(ratios[index])) < abs(growth) else -1
    is_same_field = np.where(votes == 0, votes.sum(), votes) > 0
    return [float(zoom) for zoom in np.where(is_same_field & ~is_typical, ratios, 1.0)]


def patch_for(size: float, side: float, detail: int) -> float:
    """Return the side of a patch, in pixels, for objects of this size in pictures of this side.

    It starts from `detail` and moves in steps of √2, so that one more click seldom changes it and
    the cached tokens stay good.
    """
    patch = side / sqrt(detail)
    if np.isinf(size):
        return patch
    if size < ROOMY * patch:
        steps = ceil(2 * log2(ROOMY * patch / size))
        return max(patch / 2 ** (steps / 2), min(patch, FINEST_PATCH))
    while size > WASTEFUL * patch and side > sqrt(2) * CROP * patch:
        patch *= sqrt(2)
    return patch
