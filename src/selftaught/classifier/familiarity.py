"""Telling images that are unlike all those trained on. A softmax always picks a class."""

from dataclasses import dataclass

import numpy as np

from selftaught.core.arrays import Array, Floats
from selftaught.core.clusters import nearest
from selftaught.features.embedding import unit_length

REFERENCES = 2000  # training-side images that a model remembers
NEIGHBOUR = 5  # so that a few strays in the pile do not make their like familiar
FLAGGED = 0.015  # of the pile itself


@dataclass(frozen=True)
class Familiarity:
    mean: Floats
    references: Array  # of unit length, in float16
    limit: float

    @classmethod
    def fit(cls, sample: Floats) -> "Familiarity":
        mean = sample.mean(axis=0)
        references = unit_length(sample - mean).astype(np.float16)
        own = cls(mean, references, 0).distances(sample, skipped=1)
        return cls(mean, references, float(np.quantile(own, 1 - FLAGGED, method="higher")))

    def distances(self, features: Floats, skipped: int = 0) -> Floats:
        """Only the first columns count. `skipped` is 1 for the references themselves."""
        points = unit_length(features[:, : len(self.mean)] - self.mean)
        return nearest(points, self.references.astype(np.float32), NEIGHBOUR + skipped)[0][:, -1]

    def is_unfamiliar(self, features: Floats) -> Array:
        return self.distances(features) > self.limit

    def arrays(self) -> dict[str, Array]:
        return {f"familiar_{name}": np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "Familiarity | None":
        if "familiar_limit" not in arrays:
            return None
        mean, references = arrays["familiar_mean"], arrays["familiar_references"]
        return cls(mean, references, float(arrays["familiar_limit"]))
