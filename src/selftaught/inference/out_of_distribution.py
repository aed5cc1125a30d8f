"""Telling images that are unlike all those trained on. A softmax always picks a class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, unit_length
from selftaught.core.model_parts import part_kind, part_names, part_roles
from selftaught.inference.drift import DriftReference, drift_statistics
from selftaught.method.neighbours import nearest, take_highest

REFERENCES = 2000  # training-side images that a model remembers
NEIGHBOUR = 5  # so that a few strays in the pile do not make their like familiar
FLAGGED = 0.015  # of the pile itself
CLUSTER = 0.035  # of the pile: so many strangers may lie together
FAR = 1.15  # times the distance within which nine images in ten have more neighbours than that
SAVED = "origin", "references", "limit"


@dataclass(frozen=True)
class OodDetector:
    origin: Floats  # angles are measured from here. Seen from the pile's mean, all look alike
    references: Array  # of unit length, in float16
    limit: float
    drift_reference: DriftReference | None = None  # formats 1 to 3 have none

    @classmethod
    def fit(
        cls,
        sample: Floats,
        labeled: Floats,
        origin: Floats,
        things: Array | None = None,
        light: Floats | None = None,
    ) -> "OodDetector":
        """Strangers in the `sample` would vouch for each other, so they are no references. Nor do
        the shots of one of the `things` count for each other: a new thing has none."""
        points, known = (unit_length(x[:, : len(origin)] - origin) for x in (sample, labeled))
        squares = (2 - 2 * points @ points.T).clip(min=0)
        rank = min(max(NEIGHBOUR, int(CLUSTER * len(points)) + 2), len(points) - 1)
        reach = np.partition(squares, rank, axis=1)[:, rank]
        far = FAR * float(np.quantile(reach, 0.9))
        is_stranger = reach > max(far, 1e-6)
        if len(known):
            is_stranger &= nearest(points, known, 1)[0][:, 0] > far

        is_kept = ~is_stranger
        if things is None or len(set(things[is_kept])) < 2:
            things = np.arange(len(points))
        own, neighbours = _left_out(squares[:, is_kept], things[:, None] == things[is_kept])
        of_all, of_rest = (
            float(np.quantile(d, 1 - FLAGGED, method="higher")) for d in (own, own[is_kept])
        )
        drift_reference = None
        if light is not None:
            drift_reference = DriftReference.fit(
                drift_statistics(own, light), is_kept, neighbours, len(set(things))
            )
        limit = min(of_all, max(far, of_rest))
        return cls(origin, points[is_kept].astype(np.float16), limit, drift_reference)

    def neighbours(self, features: Floats) -> tuple[Floats, Integers]:
        """The distance to the last of them, and their places. Only the first columns count."""
        points = unit_length(features[:, : len(self.origin)] - self.origin)
        squares, places = nearest(points, self._references, NEIGHBOUR)
        return squares[:, -1], places

    def distances(self, features: Floats) -> Floats:
        return self.neighbours(features)[0]

    def is_unfamiliar(self, features: Floats) -> Array:
        return self.distances(features) > self.limit

    @cached_property
    def _references(self) -> Floats:
        return self.references.astype(np.float32)

    def arrays(self) -> dict[str, Array]:
        own = {f"familiar_{name}": np.asarray(getattr(self, name)) for name in SAVED}
        own |= self.drift_reference.arrays() if self.drift_reference else {}
        return own | part_names(familiarity="neighbours")

    @classmethod
    def saved(cls, arrays: dict[str, Array]) -> "OodDetector | None":
        if "familiarity" not in part_roles(arrays):
            return None
        part_kind(arrays, "familiarity", {"neighbours": cls})
        origin, references = arrays["familiar_origin"], arrays["familiar_references"]
        return cls(
            origin, references, float(arrays["familiar_limit"]), DriftReference.saved(arrays)
        )


def _left_out(squares: Floats, is_own: Array) -> tuple[Floats, Integers]:
    """As `neighbours`, among other things. Where there are too few, the last is repeated."""
    places, _ = take_highest(np.where(is_own, -np.inf, -squares), NEIGHBOUR)
    last = np.sum(~is_own, axis=1, keepdims=True).clip(min=1) - 1
    places = np.take_along_axis(places, np.minimum(np.arange(NEIGHBOUR), last), axis=1)
    return squares[np.arange(len(squares)), places[:, -1]], places
