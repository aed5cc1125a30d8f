"""Marks that cannot be right, and their likely cause."""

from collections.abc import Callable, Sequence

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import Floats
from selftaught.core.errors import UserError, short_list
from selftaught.evaluation.detection import matches, middles, reach_of, size_of
from selftaught.features.regions import Regions
from selftaught.tasks.counting.object_size import (
    CLEAR,
    MEASURED,
    MarkedPicture,
    contrasts,
    radii_for,
    standing_out,
)

ENOUGH_MARKS = 20  # to judge their places by
STRETCHES = np.geomspace(0.8, 1, 60)  # of the largest factor that keeps all marks in their pictures
PART = 0.55  # of a picture: marks that span less may have been begun and not finished
OVERLOOKED = 0.4  # so many objects an area outside that part, for each mark an area inside it
MANY_MARKS, BETTER_THAN_CHANCE = 100, 1.3
NOT_ON_THINGS = f"{paths.MARKS}: the marks do not lie on things"
IMPORT_AGAIN = "remove them there, and import them again"


def require_right_coordinates(pictures: Sequence[MarkedPicture]) -> None:
    """Raise `UserError` if the marks would lie on objects with x and y swapped, or stretched."""
    label = int(np.sum([list(map(len, picture.marks)) for picture in pictures], axis=0).argmax())
    pictures = sorted(pictures, key=lambda picture: -len(picture.marks[label]))[:MEASURED]
    pictures = [picture for picture in pictures if len(picture.marks[label])]
    clicks = [middles(picture.boxes(label)) for picture in pictures]
    if sum(map(len, clicks)) < ENOUGH_MARKS:
        return
    reach = max(float(middles(picture.marks[label]).max()) for picture in pictures)
    factors = [1.0, *(factor for factor in STRETCHES / max(reach, 1e-3) if factor > 1.1)]
    spacing, _ = size_of([picture.boxes(label) for picture in pictures])
    radii = radii_for(spacing, min(picture.side for picture in pictures))

    def under_each_reading(picture: MarkedPicture, points: Floats) -> list[Floats]:
        pixels, size = picture.original.read(), picture.original.size
        readings = [points[:, ::-1], *(factor * points for factor in factors)]
        return [contrasts(pixels, size, reading, radii) for reading in readings]

    by_reading = zip(*map(under_each_reading, pictures, clicks), strict=True)
    swapped, given, *stretched = (standing_out(np.vstack(own)).max() for own in by_reading)
    if max([swapped, *stretched]) < max(2 * given, CLEAR):
        return
    if swapped >= max(stretched, default=0):
        raise UserError(
            f"{NOT_ON_THINGS}, but would with x and y swapped, as in rows and columns. "
            f"Swap the two, {IMPORT_AGAIN}."
        )
    factor = factors[1 + int(np.argmax(stretched))]
    raise UserError(
        f"{NOT_ON_THINGS}, but would if they were about {factor:.2f} times as far from the top "
        "left. They may be in micrometres, or from smaller copies of the pictures. Convert them "
        f"to pixels, {IMPORT_AGAIN}."
    )


def require_better_than_chance(found: Sequence[Floats], marks: Sequence[Floats]) -> None:
    """Raise `UserError` if held-out finds lie no nearer to the marks than to places beside them.

    Both have an array for each image and class, with lengths in patches.
    """
    if sum(map(len, marks)) < MANY_MARKS:
        return
    reach = reach_of(marks, np.inf) / 2
    if not np.isfinite(reach):
        return

    def hits(shift: tuple[float, float]) -> int:
        pairs = zip(found, marks, strict=True)
        return sum(int(np.sum(matches(f[:, :2] + shift, m, reach) >= 0)) for f, m in pairs)

    gap = 3 * reach
    chance = np.mean([hits(shift) for shift in ((gap, 0), (-gap, 0), (0, gap), (0, -gap))])
    if hits((0, 0)) < BETTER_THAN_CHANCE * chance:
        raise UserError(
            f"{NOT_ON_THINGS} that look alike: it finds them no better than by chance. They may be "
            "in micrometres, counted from another corner, or from other pictures. Look at them "
            "with `selftaught label`."
        )


def unmarked_parts(picture: MarkedPicture, regions: Regions) -> Regions | None:
    """Return the regions without all that lies around a picture's marks, if that is much of it."""
    points = middles(np.vstack(picture.marks))
    if len(points) < ENOUGH_MARKS // 2:
        return None
    (left, top), (right, bottom) = points.min(axis=0) - 0.01, points.max(axis=0) + 0.01
    around = [(0, 0, left, 1), (0, 0, 1, top), (right, 0, 1, 1), (0, bottom, 1, 1)]
    narrowed = Regions(np.vstack([regions.ignored, around]), regions.dishes)
    return narrowed if _area(narrowed) < PART * _area(regions) else None


def require_marks_all_over(
    pictures: Sequence[MarkedPicture],
    names: Sequence[str],
    regions: Regions,
    finder: Callable[[list[Regions]], list[Floats]],
) -> None:
    """Raise `UserError` if most pictures have marks in one part, and such objects all over.

    `finder` learns from some regions of each picture, and returns each one's finds, as rows of x
    and y from 0 to 1.
    """
    parts = [unmarked_parts(picture, regions) for picture in pictures]
    marked = sum(any(map(len, picture.marks)) for picture in pictures)
    if 2 * sum(part is not None for part in parts) < marked:
        return
    begun, shares = [], []
    finds = finder([part or regions for part in parts])
    for picture, name, part, points in zip(pictures, names, parts, finds, strict=True):
        if part:
            share = _area(part) / _area(regions)
            outside = np.sum(~part.heeds(*points.T))
            if outside * share > OVERLOOKED * sum(map(len, picture.marks)) * (1 - share) and share:
                begun.append(name)
                shares.append(share)
    if 2 * len(begun) >= marked:
        raise UserError(
            f"{paths.MARKS}: about {1 - np.mean(shares):.0%} of each of these pictures has things "
            f"but no mark: {short_list(begun, 3)}. Mark every thing, crop the pictures to the "
            f"marked part, or leave the rest out by ignore_regions or dish in {paths.PARAMS}."
        )


def _area(regions: Regions) -> float:
    return float(regions.mask((200, 200)).mean())
