"""A sample of training-side images, from which a new project's settings are chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress

import numpy as np

from selftaught.core.arrays import Bytes
from selftaught.core.errors import UserError, itemised
from selftaught.core.paths import cache
from selftaught.dataset.collector import chosen_range
from selftaught.dataset.test_assignment import hash_uniform
from selftaught.io.images.decoding import picture_decoder, stack_blocks
from selftaught.io.images.source import Source
from selftaught.io.images.stack import Picture, Stack
from selftaught.io.images.view import View

SAMPLES = 200
VIEW = View(64, 64, 3)
TINT = 12  # the difference between channels, of 255, that is colour rather than noise
GLYPH_SIDE = 48


@dataclass(frozen=True)
class ImageSample:
    """A few images of a source, and what they say about the whole set."""

    images: Bytes  # (n, 64, 64, 3)
    side: int  # the median, before resizing
    pixel_range: list[float] | None
    is_all_test_side: bool

    @property
    def has_colour(self) -> bool:
        """True if some image shows colour."""
        return bool(np.any(np.mean(np.ptp(self.images, axis=3) > TINT, axis=(1, 2)) > 0.002))

    @property
    def has_channels(self) -> bool:
        """True if the camera sees colour, though it may have seen none."""
        return bool(np.ptp(self.images, axis=3).any())

    @property
    def are_glyphs(self) -> bool:
        """True if the images are tiny, grey, and drawn on plain black or white, as digits are."""
        grey = self.images[..., 1]
        border = np.concatenate([grey[:, 0], grey[:, -1], grey[:, :, 0], grey[:, :, -1]], axis=1)
        is_plain = max(np.mean(border < 40), np.mean(border > 215)) > 0.7
        return bool(self.side <= GLYPH_SIDE and is_plain and not self.has_colour)


def sample_of(sources: Sequence[Source], test_fraction: float, seed: int, page: int) -> ImageSample:
    """Decode a sample of the first source's training-side images.

    `test_fraction` is that of `by_content`, or 0 if the source has its own test set.
    """
    entries = [entry for entry in sources[0].entries if not entry.is_test] or sources[0].entries
    stacks = [entry for entry in entries if isinstance(entry, Stack)]
    paths = [entry.path for entry in entries if isinstance(entry, Picture)]
    paths = paths[:: 1 + len(paths) // SAMPLES]
    view = replace(VIEW, page=page)
    with picture_decoder(len(paths), cache()) as decode:
        pictures = list(chain(*decode(paths, view)))
        for picture in pictures:
            if picture.is_fatal:
                raise UserError(picture.error)
        if not stacks and all(picture.error for picture in pictures):
            raise UserError(itemised("No picture can be read:", [p.error for p in pictures]))
        pictures = [picture for picture in pictures if not picture.error]
        ids = np.array([picture.id for picture in pictures], np.uint64)
        kept = list(compress(pictures, hash_uniform(ids, seed) >= test_fraction))
        is_all_test_side = not kept
        pictures = kept or pictures

        view = replace(view, pixel_range=chosen_range(pictures, stacks))
        if view.pixel_range:
            pictures = list(chain(*decode([picture.path for picture in pictures], view)))
    images = [picture.images for picture in pictures]
    sizes = [picture.size for picture in pictures]
    for stack in stacks[:SAMPLES]:
        block, block_ids = next(stack_blocks(stack, view))
        is_kept = hash_uniform(block_ids(), seed) >= test_fraction
        images.append(view(block[is_kept] if is_kept.any() else block))
        sizes += [stack.size] * len(images[-1])
        is_all_test_side &= not is_kept.any()
    side = round(np.median(np.sqrt(np.prod(sizes, axis=1))))
    pixel_range = view.pixel_range and [int(x) if x % 1 == 0 else x for x in view.pixel_range]
    return ImageSample(np.concatenate(images), side, pixel_range, is_all_test_side)
