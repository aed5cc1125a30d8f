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
from selftaught.formats.decoding import FEW_PICTURES, picture_decoder
from selftaught.formats.listing import Listing
from selftaught.formats.picture_cache import Decoded, decode_pictures
from selftaught.pixels.looks import BITS, GIVEN_SIDE, distances, look_of, looks_before_editing
from selftaught.pixels.view import View

VIEW = View(GIVEN_SIDE, GIVEN_SIDE, 1)
MOST_RIVALS = 200
# Distances between looks. Parts on one rig all look alike, so the nearest other picture is the
# yardstick: an edit is far nearer than that one, and another picture is no nearer.
EDIT_SHARE = 0.6
NOISE, NEAR, FAR, UNRELATED = 0.02, 0.15, 0.3, 0.4
SHIFTED = 0.06  # what undoing a turn or a crop must gain, for there to have been one


class Change(Enum):
    EDITED = auto()
    RESHAPED = auto()  # edited so that places in it have moved
    REPLACED = auto()
    UNCLEAR = auto()


class Look(NamedTuple):
    size: tuple[int, ...]
    bits: bytes

    def text(self) -> str:
        return f"{self.size[1]}x{self.size[0]}-{self.bits.hex()}"

    @classmethod
    def parse(cls, text: str) -> "Look | None":
        with suppress(ValueError):
            width, height, bits = text.replace("x", "-").split("-")
            if len(bits) == BITS // 4:
                return cls((int(height), int(width)), bytes.fromhex(bits))
        return None


class Likeness:
    """Reads the picture files of a listing, whose entries have these `ids`."""

    def __init__(self, listing: Listing, ids: Array) -> None:
        self.listing, self.ids = listing, ids

    def looks(self, entries: Sequence[int]) -> dict[int, Look]:
        """By id. An array's images have none, nor has a file that is gone or has changed again."""
        return {id: _look(picture) for id, picture in self._pictures(entries)}

    def change(self, old: Look, entry: int, others: Iterable[tuple[int, Look]]) -> Change:
        """`others` are the looks of more pictures, with their ids."""
        for id, picture in self._pictures([entry]):
            known = chain(self._sample.items(), islice(others, MOST_RIVALS))
            looks = _bits([old, *(look for other, look in known if other != id)])
            own, *rivals = distances(looks, looks_before_editing(picture.images[0, ..., 0]))
            nearest = min([*rivals, UNRELATED])
            if max(own, NOISE) < EDIT_SHARE * nearest:
                (as_it_is,) = distances(looks[:1], _bits([_look(picture)]))
                is_in_place = picture.size == old.size and as_it_is < own + SHIFTED
                return Change.EDITED if is_in_place else Change.RESHAPED
            if own > FAR or own >= max(NEAR, nearest):
                return Change.REPLACED
        return Change.UNCLEAR

    @cached_property
    def _sample(self) -> dict[int, Look]:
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


def _look(picture: Decoded) -> Look:
    return Look(tuple(picture.size), look_of(picture.images[0, ..., 0]).tobytes())


def _bits(looks: Sequence[Look]) -> Bytes:
    return np.array([np.frombuffer(look.bits, np.uint8) for look in looks])
