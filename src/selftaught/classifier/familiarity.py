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
    origin: Floats  # angles are measured from here. Seen from the pile's mean, all look alike
    references: Array  # of unit length, in float16
    limit: float

    @classmethod
    def fit(cls, sample: Floats, origin: Floats) -> "Familiarity":
        references = unit_length(sample[:, : len(origin)] - origin).astype(np.float16)
        own = cls(origin, references, 0).distances(sample, skipped=1)
        return cls(origin, references, float(np.quantile(own, 1 - FLAGGED, method="higher")))

    def distances(self, features: Floats, skipped: int = 0) -> Floats:
        """Only the first columns count. `skipped` is 1 for the references themselves."""
        points = unit_length(features[:, : len(self.origin)] - self.origin)
        return nearest(points, self.references.astype(np.float32), NEIGHBOUR + skipped)[0][:, -1]

    def is_unfamiliar(self, features: Floats) -> Array:
        return self.distances(features) > self.limit

    def arrays(self) -> dict[str, Array]:
        return {f"familiar_{name}": np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "Familiarity | None":
        if "familiar_limit" not in arrays:
            return None
        origin, references = arrays["familiar_origin"], arrays["familiar_references"]
        return cls(origin, references, float(arrays["familiar_limit"]))
