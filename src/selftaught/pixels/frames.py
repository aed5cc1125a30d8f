"""The aspect ratios of the training images, by which a frame from a reconfigured camera is told."""

from collections.abc import Mapping

import numpy as np

TOLERANCE = 1.2  # the factor by which a frame may be wider or narrower
REGULAR = 3  # frames of each shape. With fewer, shapes vary, and any may come next


def regular_aspect_ratios(sizes: Mapping[tuple[int, ...], int]) -> tuple[float, ...]:
    """The widths over heights that the images have, or none if their shapes vary freely.

    `sizes` counts the images of each height and width.
    """
    ratios = np.log([width / height for height, width in sizes])
    steps, bins = np.unique(np.round(ratios / 0.05), return_inverse=True)
    if not len(steps) or np.bincount(bins, list(sizes.values())).min() < REGULAR:
        return ()
    return tuple(np.exp(0.05 * steps).round(3).tolist())


def fits_aspect_ratios(size: tuple[int, ...], ratios: tuple[float, ...]) -> bool:
    """Whether an image of this height and width has one of the ratios. With none, any does."""
    ratio = size[1] / size[0]
    return not ratios or any(max(known / ratio, ratio / known) <= TOLERANCE for known in ratios)
