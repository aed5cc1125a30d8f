"""Choosing what is black and what is white, once for a whole set."""

from collections.abc import Sequence

from selftaught.formats.picture_cache import Decoded
from selftaught.formats.stack import Stack
from selftaught.pixels.values import NEARLY_BLACK, PixelRange, fitting_range, range_of_set


def chosen_range(pictures: Sequence[Decoded], stacks: Sequence[Stack]) -> PixelRange | None:
    """None for ordinary images, which need none."""
    deep = [picture.levels for picture in pictures if picture.is_deep]
    deep += [stack.levels for stack in stacks if stack.is_deep]
    brightest = max((picture.levels[1] for picture in pictures), default=0)
    if not deep and not 0 < brightest <= NEARLY_BLACK:
        return None
    black, white = range_of_set(deep) if deep else fitting_range(0, brightest)
    print(f"Pixel range: {black:g} is black and {white:g} is white. pixel_range can change that.")
    return black, white
