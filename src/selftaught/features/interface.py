"""The interface between images and the autoencoder. To add a source of features, implement it,
and name it in `kinds.py`."""

from typing import Protocol

from selftaught.compute.blocks import Rows
from selftaught.core.arrays import Array, Floats
from selftaught.features.embedding import Embedder
from selftaught.features.local import Local


class FeatureSource(Protocol):
    """What the autoencoder looks at, and how its activations become an image's features."""

    @property
    def is_whole(self) -> bool:
        """Whether a sample is a whole image, from 0 to 1, rather than a piece of one."""

    @property
    def is_portable(self) -> bool:
        """Whether other machines can do its work."""

    @property
    def widest_gap(self) -> float:
        """Between the sketches of two shots of one thing, as 1 − their cosine."""

    def draw(
        self, images: Rows, tiles: Rows, count: int, seed: int
    ) -> tuple["FeatureSource", Rows]:
        """Samples for the autoencoder to learn from, and this source as fitted to them."""

    def flatten(self, samples: Array) -> Floats:
        """The autoencoder's inputs: a row for each sample."""

    def pooled(self, images: Array, W: Floats, b: Floats, grid: int) -> Floats:
        """A row of features for each image, from sigmoid(inputs Wᵀ + b)."""

    def local(self, image: Array, W: Floats, b: Floats) -> Local:
        """What one image shows at each place."""

    def sketch(self, images: Array) -> Floats:
        """(n, rows, columns, depth): what is where, coarsely, whatever the lighting."""

    def embedder(
        self, sample: Floats, changes: Floats, hidden: int, landmarks: int, seed: int
    ) -> Embedder:
        """What makes pooled features fit for the classifier, fitted on a sample of them.
        It may mute `changes`, which are differences between such features."""

    def arrays(self) -> dict[str, Array]:
        """For the model file."""
