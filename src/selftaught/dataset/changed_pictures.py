"""Whether a file that has changed holds its old picture, edited, or another one."""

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
MOST_RIVALS = 200
# Distances between looks. Parts on one rig all look alike, so the nearest other picture is the
# yardstick: an edit is far nearer than that one, and another picture is no nearer.
EDIT_SHARE = 0.6
NOISE, NEAR, FAR, UNRELATED = 0.02, 0.15, 0.3, 0.4
SHIFTED = 0.06  # what undoing a turn or a crop must gain, for there to have been one


class FileChange(Enum):
    EDITED = auto()
    RESHAPED = auto()  # edited so that places in it have moved
    REPLACED = auto()
    UNCLEAR = auto()


class PictureHash(NamedTuple):
    size: tuple[int, ...]
    bits: bytes

    def text(self) -> str:
        return f"{self.size[1]}x{self.size[0]}-{self.bits.hex()}"

    @classmethod
    def parse(cls, text: str) -> "PictureHash | None":
        with suppress(ValueError):
            width, height, bits = text.replace("x", "-").split("-")
            if len(bits) == BITS // 4:
                return cls((int(height), int(width)), bytes.fromhex(bits))
        return None


class ChangeDetector:
    """Reads the picture files of a listing, whose entries have these `ids`."""

    def __init__(self, listing: Listing, ids: Array) -> None:
        self.listing, self.ids = listing, ids

    def looks(self, entries: Sequence[int]) -> dict[int, PictureHash]:
        """By id. An array's images have none, nor has a file that is gone or has changed again."""
        return {id: _look(picture) for id, picture in self._pictures(entries)}

    def change(
        self, old: PictureHash, entry: int, others: Iterable[tuple[int, PictureHash]]
    ) -> FileChange:
        """`others` are the looks of more pictures, with their ids."""
        for id, picture in self._pictures([entry]):
            known = chain(self._sample.items(), islice(others, MOST_RIVALS))
            looks = _bits([old, *(look for other, look in known if other != id)])
            own, *rivals = hash_distances(looks, hashes_before_editing(picture.images[0, ..., 0]))
            nearest = min([*rivals, UNRELATED])
            if max(own, NOISE) < EDIT_SHARE * nearest:
                (as_it_is,) = hash_distances(looks[:1], _bits([_look(picture)]))
                is_in_place = picture.size == old.size and as_it_is < own + SHIFTED
                return FileChange.EDITED if is_in_place else FileChange.RESHAPED
            if own > FAR or own >= max(NEAR, nearest):
                return FileChange.REPLACED
        return FileChange.UNCLEAR

    @cached_property
    def _sample(self) -> dict[int, PictureHash]:
        known = np.flatnonzero(self.ids)
        return self.looks(known[:: 1 + len(known) // FEW_PICTURES].tolist())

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


def _look(picture: Decoded) -> PictureHash:
    return PictureHash(tuple(picture.size), perceptual_hash(picture.images[0, ..., 0]).tobytes())


def _bits(looks: Sequence[PictureHash]) -> Bytes:
    return np.array([np.frombuffer(look.bits, np.uint8) for look in looks])
