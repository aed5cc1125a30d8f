"""A decoded picture, and its id."""

from dataclasses import dataclass

import numpy as np

from selftaught.core.arrays import Array, Bytes
from selftaught.core.hashing import digest
from selftaught.pixels.values import PixelRange, content, extremes, picture_range, to_bytes


@dataclass(frozen=True)
class Pixels:
    """A picture, upright and opaque, at the depth of its file."""

    values: Array  # (height, width, 1 or 3)
    size: tuple[int, ...]  # its real height and width, which `values` may fall short of
    coded_id: int | None = None  # of a lossy file, whose decoders differ

    @property
    def is_lossy(self) -> bool:
        return self.coded_id is not None

    def bytes(self, chosen: PixelRange | None = None) -> Bytes:
        return to_bytes(self.values, picture_range(self.values, chosen))

    def id(self) -> int:
        if self.coded_id is not None:
            return self.coded_id
        if self.values.dtype == np.uint8:
            return digest(self.values)
        own = picture_range(self.values, None)
        return digest(content(self.values, own, extremes(self.values)[1]))
