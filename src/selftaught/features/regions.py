"""The part of each picture that matters: inside a round dish, and outside the ignored regions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from selftaught.core.arrays import Array, Floats
from selftaught.core.params import Params
from selftaught.features.backbone.token_grid import GridShape, Tile


@dataclass(frozen=True)
class Regions:
    """Boxes are rows of x, y, width and height, as shares of the picture."""

    ignored: Floats  # (boxes, 4)
    dishes: Floats  # (0 or 1, 4): the box around the ellipse that matters

    @classmethod
    def of(cls, params: Params) -> Self:
        ignored, dish = params.ignore_regions or [], params.dish or []
        return cls(np.array(ignored, float).reshape(-1, 4), np.array(dish, float).reshape(-1, 4))

    def heeds(self, x: Floats, y: Floats) -> Array:
        """Return which points matter. `x` and `y` run from 0 to 1, and may broadcast."""
        is_heeded = np.ones(np.broadcast_shapes(x.shape, y.shape), bool)
        for left, top, width, height in self.ignored:
            is_heeded &= (x < left) | (x > left + width) | (y < top) | (y > top + height)
        for left, top, width, height in self.dishes:
            is_heeded &= np.hypot((x - left) / width - 0.5, (y - top) / height - 0.5) <= 0.5
        return is_heeded

    def mask(self, shape: GridShape, tile: Tile | None = None) -> Array:
        """Return which cells (rows, columns) of a grid, or of one tile of it, matter."""
        y, x = ((np.arange(count) + 0.5) / count for count in shape)
        down, across = tile or (slice(None), slice(None))
        return self.heeds(x[across], y[down, None])

    def arrays(self) -> dict[str, Array]:
        return {"regions_ignored": self.ignored, "regions_dishes": self.dishes}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        """Restore the regions. In a model file without any, the whole picture matters."""
        names = "regions_ignored", "regions_dishes"
        return cls(*(arrays.get(name, np.empty(0)).reshape(-1, 4) for name in names))
