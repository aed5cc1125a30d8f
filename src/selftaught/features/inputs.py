"""What the autoencoder learns from: a source's samples, and their preprocessing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from selftaught.compute.blocks import Rows
from selftaught.core.arrays import Array, Floats
from selftaught.features.interface import FeatureSource
from selftaught.features.preprocessing import Preprocessing


@dataclass(frozen=True)
class Inputs:
    source: FeatureSource
    samples: Rows
    preprocessing: Preprocessing = field(default_factory=Preprocessing)

    @property
    def rows(self) -> Rows:
        return self.samples.through(partial(_compose, self.preprocessing, self.source.flatten))

    @property
    def need_linear_decoder(self) -> bool:
        """A sigmoid cannot reach values outside [0, 1]."""
        return not self.source.is_whole or self.preprocessing.mean is not None

    def arrays(self) -> dict[str, Array]:
        """Without the source, and without whole images, which are stored once elsewhere."""
        pieces = {} if self.source.is_whole else {"samples": self.samples.read()}
        return self.preprocessing.arrays() | pieces

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], source: FeatureSource, images: Rows) -> "Inputs":
        samples = images if source.is_whole else Rows(arrays["samples"])
        return cls(source, samples, Preprocessing.from_arrays(arrays))


def _compose(
    preprocessing: Preprocessing, flatten: Callable[[Array], Floats], samples: Array
) -> Floats:
    return preprocessing(flatten(samples))
