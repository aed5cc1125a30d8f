"""A picture's outlines, with their measurements."""

import zlib
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.io.annotations.shapes import Mark
from selftaught.tasks.answer import Answer
from selftaught.tasks.measuring.predictor import ScaledAnswer
from selftaught.tasks.segmentation.pieces import marks_of

COLUMNS = "label", "area", "share", "pieces", "unfamiliar"
DETAILS = "label", "x", "y", "area", "length", "width", "mean_intensity"
ALIKE = 0.02  # the share by which two areas may differ, and be the same answer
SMALL = 0.02  # of a picture. Smaller areas are compared as shares of this


class PixelSize(NamedTuple):
    """The side of a pixel."""

    length: float = 1.0
    unit: str = "px"

    @classmethod
    def of(cls, text: str) -> "PixelSize":
        """Read the parameter `pixel_size`, which may be empty."""
        number, _, unit = text.partition(" ")
        return cls(float(number), unit) if text else cls()


@dataclass
class OutlineAnswer(ScaledAnswer):
    """It finds each class that has a piece."""

    names: list[str] = field(default_factory=list)  # of the classes
    packed: bytes = field(default=b"", repr=False)  # `numbers`, since many answers may be kept
    labels: Integers = field(default_factory=lambda: np.zeros(1, int))  # as `Pieces.classes`
    measurements: Floats = field(default_factory=lambda: np.empty((0, 6)))  # as `measured` gives
    heeded: int = 1  # pixels outside the ignored regions
    pixel: PixelSize = PixelSize()  # noqa: RUF009

    @property
    def numbers(self) -> Integers:
        return np.frombuffer(zlib.decompress(self.packed), np.int32).reshape(self.size)

    @property
    def mask(self) -> Array:
        return np.asarray(self.labels.astype(np.uint16)[self.numbers])

    @property
    def pixel_areas(self) -> Integers:
        """The number of pixels (classes,) of each class."""
        return np.bincount(self.labels[1:] - 1, self.measurements[:, 2], len(self.names)).astype(
            int
        )

    @property
    def remark(self) -> str:
        if self.magnification == 1:
            return ""
        return (
            f"seems to have {self.magnification:.2g} times the magnification of the outlined "
            "pictures. Its areas still take its pixels to be as large as theirs. If you know its "
            "magnification, set that."
        )

    @property
    def marks(self) -> list[Mark]:
        return marks_of(self.numbers, self.mask, self.names)

    @property
    def words(self) -> list[str]:
        return [f"{100 * row['share']:.2f}% {row['label']}" for row in self.rows(details=False)]

    def rows(self, details: bool) -> list[dict[str, Any]]:
        side, is_in_pixels = self.pixel.length, self.pixel == PixelSize()

        def in_units(area: float) -> float:
            return round(area) if is_in_pixels else area * side**2

        if details:
            pieces = zip(self.labels[1:].tolist(), self.measurements.tolist(), strict=True)
            cells: list[tuple[Any, ...]] = [
                (self.names[n - 1], round(x), round(y), in_units(area), a * side, b * side, light)
                for n, (x, y, area, a, b, light) in pieces
                if area
            ]
        else:
            has_area = self.measurements[:, 2] > 0
            counts = np.bincount(self.labels[1:][has_area] - 1, minlength=len(self.names)).tolist()
            cells = [
                (name, in_units(area), area / max(1, self.heeded), count, self.unfamiliar)
                for name, area, count in zip(
                    self.names, self.pixel_areas.tolist(), counts, strict=True
                )
            ]
        return [dict(zip(DETAILS if details else COLUMNS, row, strict=True)) for row in cells]

    def as_json(self) -> dict[str, Any]:
        totals = self.rows(details=False)
        return super().as_json() | {
            "areas": {row["label"]: row["area"] for row in totals},
            "shares": {row["label"]: row["share"] for row in totals},
            "pieces": self.rows(details=True),
            "unit": self.pixel.unit,
            "unfamiliar": self.unfamiliar,
            "magnification": self.magnification,
        }

    def record_cells(self) -> dict[str, str]:
        """An area has no confidence."""
        return {}

    def is_like(self, other: Answer) -> bool:
        return self.difference(other) <= ALIKE

    def difference(self, other: Answer) -> float:
        """Return the largest share by which a class's area differs."""
        assert isinstance(other, OutlineAnswer)
        one, two = self.pixel_areas, other.pixel_areas
        return float(np.max(abs(one - two) / np.maximum(one, two).clip(min=SMALL * self.heeded)))
