"""Dividing a pile among the people who label it."""

from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array


class Share(NamedTuple):
    """Part `number` of `total`, counted from 1. It goes by content, so all clones agree on it."""

    number: int
    total: int

    def has(self, ids: Array) -> Array:
        """Return for each of these images' ids whether it is in this part."""
        return np.asarray(ids % np.uint64(self.total) == self.number - 1)


WHOLE = Share(1, 1)
