"""Telling by perceptual hashes whether a changed file holds its old picture, edited, or another."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Bytes
from selftaught.io.images.decoding import FEW_PICTURES, picture_decoder
from selftaught.io.images.listing import Listing
from selftaught.io.images.perceptual_hash import (
    BITS,
    GIVEN_SIDE,
    hash_distances,
    hashes_before_editing,
    perceptual_hash,
)
from selftaught.io.images.picture_cache import Decoded, decode_pictures
from selftaught.io.images.view import View

VIEW = View(GIVEN_SIDE, GIVEN_SIDE, 1)
MAX_COMPARED = 200
# Distances between hashes. Parts on one rig all look alike, so the nearest other picture is the
# yardstick: an edit is far nearer than that one, and another picture is no nearer.
EDIT_SHARE = 0.6
NOISE, NEAR, FAR, UNRELATED = 0.02, 0.15, 0.3, 0.4
SHIFTED = 0.06  # what undoing a turn or a crop must gain, for there to have been one


class FileChange(Enum):
    """The ways in which the picture in a file can have changed."""

    EDITED = auto()
    RESHAPED = auto()  # edited so that positions in it have moved
    REPLACED = auto()
    UNCLEAR = auto()


class PictureHash(NamedTuple):
    """A picture's height and width, and its perceptual hash."""

    size: tuple[int, ...]
    bits: bytes

    def text(self) -> str:
        """Return the stored form, as in `640x480-3fa9…`."""
        return f"{self.size[1]}x{self.size[0]}-{self.bits.hex()}"

    @classmethod
    def parse(cls, text: str) -> "PictureHash | None":
        """Return the hash that `text` stored, or None if the text is no such hash."""
        with suppress(ValueError):
            width, height, bits = text.replace("x", "-").split("-")
            if len(bits) == BITS // 4:
                return cls((int(height), int(width)), bytes.fromhex(bits))
        return None


class ChangeDetector:
    """Reads the picture files of a listing, whose entries have these `ids`."""

    def __init__(self, listing: Listing, ids: Array) -> None:
        self.listing = listing
        self.ids = ids

    def hashes(self, entries: Sequence[int]) -> dict[int, PictureHash]:
        """Return the perceptual hashes of these entries, by id.

        An array's images have none, nor has a file that is gone or has changed again.
        """
        return {id: _picture_hash(picture) for id, picture in self._pictures(entries)}

    def change(
        self, old: PictureHash, entry: int, others: Iterable[tuple[int, PictureHash]]
    ) -> FileChange:
        """Judge how an entry's picture has changed since it had the hash `old`.

        `others` are the ids and hashes of more pictures, which show how near unrelated ones come.
        """
        for id, picture in self._pictures([entry]):
            known = chain(self._sample.items(), islice(others, MAX_COMPARED))
            hashes = _bits([old, *(each for other, each in known if other != id)])
            unedited = hashes_before_editing(picture.images[0, ..., 0])
            distance, *other_distances = hash_distances(hashes, unedited)
            nearest = min([*other_distances, UNRELATED])
            if max(distance, NOISE) < EDIT_SHARE * nearest:
                (direct_distance,) = hash_distances(hashes[:1], _bits([_picture_hash(picture)]))
                is_in_place = picture.size == old.size and direct_distance < distance + SHIFTED
                return FileChange.EDITED if is_in_place else FileChange.RESHAPED
            if distance > FAR or distance >= max(NEAR, nearest):
                return FileChange.REPLACED
        return FileChange.UNCLEAR

    @cached_property
    def _sample(self) -> dict[int, PictureHash]:
        known = np.flatnonzero(self.ids)
        return self.hashes(known[:: 1 + len(known) // FEW_PICTURES].tolist())

    def _pictures(self, entries: Sequence[int]) -> Iterator[tuple[int, Decoded]]:
        chosen = np.array(entries, int)
        chosen = chosen[self.listing.counts[self.listing.files_of(chosen)] == 0]
        ids = dict(zip(self.listing.names(chosen), self.ids[chosen].tolist(), strict=True))
        with picture_decoder(len(ids)) as decode:
            for picture in chain.from_iterable(decode(list(ids), VIEW)):
                if picture.is_fatal:  # it has pages. Its id may be another's, but the first will do
                    (first,) = decode_pictures([picture.path], replace(VIEW, page=1), 0, None)
                    picture = first._replace(id=ids[picture.path])
                if not picture.error and picture.id == ids[picture.path]:
                    yield picture.id, picture


def _picture_hash(picture: Decoded) -> PictureHash:
    return PictureHash(tuple(picture.size), perceptual_hash(picture.images[0, ..., 0]).tobytes())


def _bits(hashes: Sequence[PictureHash]) -> Bytes:
    return np.array([np.frombuffer(each.bits, np.uint8) for each in hashes])
