"""The embedding of pooled features, a second unsupervised step: partly whitened principal
components, and kernel similarities to landmark images (Nyström's method)."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from selftaught.core.arrays import Array, Floats, unit_length
from selftaught.core.blocks import Rows
from selftaught.core.model_parts import part_names
from selftaught.features.invariance import STRONG, Nuisance
from selftaught.method.preprocessing import Preprocessing, principal_axes

COMPONENTS = 500
LEADING = 128  # the components in which two images' similarity is measured
SAMPLE_SIZE = 10_000
MAPS = ("projection", "leading", "kernel")


class Embedder(Protocol):
    """A fitted map from pooled features to those that the classifier gets."""

    def __call__(self, features: Floats) -> Floats:
        """Embed pooled features (images, features). It must also work on a `Tensor`."""

    @property
    def origin(self) -> Floats:
        """The embedding of features that are all zero, without any similarities."""

    def arrays(self) -> dict[str, Array]:
        """Return its arrays for the model file."""


@dataclass(frozen=True)
class Embedding:
    """Principal components, followed by similarities to any landmarks."""

    projection: Preprocessing
    leading: Preprocessing  # from the projection to the space of similarities
    landmarks: Floats  # (landmarks, leading), of unit length
    kernel: Preprocessing  # decorrelates the similarities, as in Nyström's method

    def __call__(self, features: Floats) -> Floats:
        components = self.projection(features)
        if not len(self.landmarks):
            return components
        similarities = _similarities(unit_length(self.leading(components)), self.landmarks)
        return np.hstack([components, self.kernel(similarities)])

    @property
    def origin(self) -> Floats:
        return self.projection(np.zeros_like(self.projection.mean))

    def arrays(self) -> dict[str, Array]:
        arrays = {"landmarks": self.landmarks} | part_names(embedding="components")
        for name in MAPS:
            arrays |= getattr(self, name).arrays(f"{name}_")
        return arrays

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "Embedding":
        maps = {name: Preprocessing.from_arrays(arrays, f"{name}_") for name in MAPS}
        return cls(landmarks=arrays["landmarks"], **maps)


def fit_embedding(sample: Floats, changes: Floats, landmarks: int, seed: int) -> Embedding:
    """Fit an embedding to a `sample` (images, features). `changes` are differences between features
    that say nothing of the class, if any."""
    projection = partly_whiten(sample, COMPONENTS, power=1 / 8)
    if len(changes):
        matrix = np.asarray(projection.matrix)
        muted = Nuisance.fit(changes @ matrix, projection(sample)).muted(matrix, STRONG)
        # The negative power makes up for later steps, whose whitening would undo the muting.
        axes = np.asarray(partly_whiten(sample @ muted, COMPONENTS, power=-1 / 6).matrix)
        projection = Preprocessing(projection.mean, muted @ axes)
    components = projection(sample)
    leading = partly_whiten(components, LEADING, power=1 / 6)
    points = unit_length(leading(components))
    chosen = Rows(points).sample(landmarks, seed).read()
    if not landmarks:
        return Embedding(projection, Preprocessing(), chosen, Preprocessing())
    values, vectors = np.linalg.eigh(_similarities(chosen, chosen))
    matrix = vectors / np.sqrt(values.clip(min=0) + 1e-3)
    kernel = Preprocessing(_similarities(points, chosen).mean(axis=0), matrix.astype(np.float32))
    return Embedding(projection, leading, chosen, kernel)


def partly_whiten(sample: Floats, count: int, power: float) -> Preprocessing:
    """Fit principal components, each divided by a power of its variance, of unit mean squared norm.

    Power 1/2 would whiten, which drowns a few labels in noise. Power 0 lets the largest rule.
    """
    mean, variances, axes = principal_axes(Rows(sample), count)
    variances = variances + 1e-6 * variances[0] + 1e-12
    scales = variances**-power / np.sqrt(np.sum(variances ** (1 - 2 * power)))
    return Preprocessing(mean, np.ascontiguousarray(axes * scales, np.float32))


def _similarities(points: Floats, landmarks: Floats) -> Floats:
    """Return the Gaussian kernel exp(−‖point − landmark‖²) of unit vectors."""
    kernel: Floats = np.exp(2 * (points @ landmarks.T - 1))
    return kernel
