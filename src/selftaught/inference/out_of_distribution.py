"""Out-of-distribution detection, by the distance to the k-th nearest training image.

A softmax always picks a class, so this tells the images that are unlike all those trained on. Users
know them as unfamiliar.
"""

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
CLUSTER = 0.035  # of the pile: so many outliers may lie together
FAR = 1.15  # times the distance within which nine images in ten have more neighbours than that
SAVED = "origin", "references", "limit"


@dataclass(frozen=True)
class OodDetector:
    """Flags the images whose features are farther than `limit` from the reference images'."""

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
        groups: Array | None = None,
        light: Floats | None = None,
    ) -> "OodDetector":
        """Fit to a `sample` of the training side's features (images, features).

        Outliers in it would vouch for each other, so they are no references, unless they are near a
        `labeled` image. Nor do the images of one group count for each other: a new object has no
        other shots. With each image's `light`, a drift reference is fitted too.
        """
        points, known = (unit_length(x[:, : len(origin)] - origin) for x in (sample, labeled))
        squares = (2 - 2 * points @ points.T).clip(min=0)
        rank = min(max(NEIGHBOUR, int(CLUSTER * len(points)) + 2), len(points) - 1)
        reach = np.partition(squares, rank, axis=1)[:, rank]
        far = FAR * float(np.quantile(reach, 0.9))
        is_outlier = reach > max(far, 1e-6)
        if len(known):
            is_outlier &= nearest(points, known, 1)[0][:, 0] > far

        is_kept = ~is_outlier
        if groups is None or len(set(groups[is_kept])) < 2:
            groups = np.arange(len(points))
        own, neighbours = _left_out(squares[:, is_kept], groups[:, None] == groups[is_kept])
        of_all = float(np.quantile(own, 1 - FLAGGED, method="higher"))
        of_rest = float(np.quantile(own[is_kept], 1 - FLAGGED, method="higher"))
        drift_reference = None
        if light is not None:
            drift_reference = DriftReference.fit(
                drift_statistics(own, light), is_kept, neighbours, len(set(groups))
            )
        limit = min(of_all, max(far, of_rest))
        return cls(origin, points[is_kept].astype(np.float16), limit, drift_reference)

    def directions(self, features: Floats) -> Floats:
        """Return unit vectors from the origin. Only the features' first columns count."""
        return unit_length(features[:, : len(self.origin)] - self.origin)

    def neighbours(self, features: Floats) -> tuple[Floats, Integers]:
        """Return each image's squared distance to its k-th nearest reference (images,), and the
        indices of the k nearest (images, k)."""
        squares, indices = nearest(self.directions(features), self._references, NEIGHBOUR)
        return squares[:, -1], indices

    def distances(self, features: Floats) -> Floats:
        """Return the out-of-distribution scores (images,)."""
        return self.neighbours(features)[0]

    def is_unfamiliar(self, features: Floats) -> Array:
        """Return which images are out of distribution."""
        return self.distances(features) > self.limit

    @cached_property
    def _references(self) -> Floats:
        return self.references.astype(np.float32)

    def arrays(self) -> dict[str, Array]:
        own = {f"familiar_{name}": np.asarray(getattr(self, name)) for name in SAVED}
        if self.drift_reference:
            own |= self.drift_reference.arrays()
        return own | part_names(familiarity="neighbours")

    @classmethod
    def saved(cls, arrays: dict[str, Array]) -> "OodDetector | None":
        """Restore it from a model file's arrays, if they have one."""
        if "familiarity" not in part_roles(arrays):
            return None
        part_kind(arrays, "familiarity", {"neighbours": cls})
        origin, references = arrays["familiar_origin"], arrays["familiar_references"]
        return cls(
            origin, references, float(arrays["familiar_limit"]), DriftReference.saved(arrays)
        )


def _left_out(squares: Floats, is_same_group: Array) -> tuple[Floats, Integers]:
    """Do as `OodDetector.neighbours`, leaving out each image's own group. Where too few references
    remain, the last is repeated."""
    indices, _ = take_highest(np.where(is_same_group, -np.inf, -squares), NEIGHBOUR)
    last = np.sum(~is_same_group, axis=1, keepdims=True).clip(min=1) - 1
    indices = np.take_along_axis(indices, np.minimum(np.arange(NEIGHBOUR), last), axis=1)
    return squares[np.arange(len(squares)), indices[:, -1]], indices
