"""Telling images that are unlike all those trained on. A softmax always picks a class."""

from dataclasses import dataclass, replace

import numpy as np

from selftaught.compute.neighbours import nearest
from selftaught.core.arrays import Array, Floats
from selftaught.core.parts import kind_of, named, roles
from selftaught.features.embedding import unit_length

REFERENCES = 2000  # training-side images that a model remembers
NEIGHBOUR = 5  # so that a few strays in the pile do not make their like familiar
FLAGGED = 0.015  # of the pile itself
CLUSTER = 0.035  # of the pile: so many strangers may lie together
FAR = 1.15  # times the distance within which nine images in ten have more neighbours than that


@dataclass(frozen=True)
class Familiarity:
    origin: Floats  # angles are measured from here. Seen from the pile's mean, all look alike
    references: Array  # of unit length, in float16
    limit: float

    @classmethod
    def fit(cls, sample: Floats, labeled: Floats, origin: Floats) -> "Familiarity":
        """Strangers in the `sample` would vouch for each other, so they are no references."""
        points, known = (unit_length(x[:, : len(origin)] - origin) for x in (sample, labeled))
        rank = min(max(NEIGHBOUR, int(CLUSTER * len(points)) + 2), len(points) - 1)
        reach = np.partition(2 - 2 * points @ points.T, rank, axis=1)[:, rank]
        far = FAR * float(np.quantile(reach, 0.9))
        is_stranger = reach > max(far, 1e-6)
        if len(known):
            is_stranger &= nearest(points, known, 1)[0][:, 0] > far

        judge = cls(origin, points[~is_stranger].astype(np.float16), 0)
        own = judge.distances(sample, skipped=1)
        of_all, of_rest = (
            float(np.quantile(d, 1 - FLAGGED, method="higher")) for d in (own, own[~is_stranger])
        )
        return replace(judge, limit=min(of_all, max(far, of_rest)))

    def distances(self, features: Floats, skipped: int = 0) -> Floats:
        """Only the first columns count. `skipped` is 1 for the references themselves."""
        points = unit_length(features[:, : len(self.origin)] - self.origin)
        return nearest(points, self.references.astype(np.float32), NEIGHBOUR + skipped)[0][:, -1]

    def is_unfamiliar(self, features: Floats) -> Array:
        return self.distances(features) > self.limit

    def arrays(self) -> dict[str, Array]:
        own = {f"familiar_{name}": np.asarray(value) for name, value in vars(self).items()}
        return own | named(familiarity="neighbours")

    @classmethod
    def saved(cls, arrays: dict[str, Array]) -> "Familiarity | None":
        if "familiarity" not in roles(arrays):
            return None
        kind_of(arrays, "familiarity", {"neighbours": cls})
        origin, references = arrays["familiar_origin"], arrays["familiar_references"]
        return cls(origin, references, float(arrays["familiar_limit"]))
