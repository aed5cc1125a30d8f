"""The interface between images and the autoencoder, and restoring its parts from a model file.

To add a source of features, implement `FeatureSource`, and name it in `saved_source`.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from selftaught.core.arrays import Array, Floats
from selftaught.core.blocks import LOCAL, Rows, Workers
from selftaught.core.model_parts import part_kind, part_roles
from selftaught.features.brightness import Brightness
from selftaught.features.embedding import Embedder, Embedding
from selftaught.features.patch_grid import PatchGrid
from selftaught.features.pixel_sources import PatchSource, WholeImageSource
from selftaught.features.token_source import BalancedEmbedding, TokenSource


class FeatureSource(Protocol):
    """What the autoencoder looks at, and how its activations become an image's features."""

    @property
    def is_whole(self) -> bool:
        """True if a sample is a whole image, from 0 to 1, rather than a piece of one."""

    @property
    def is_portable(self) -> bool:
        """True if other machines can do its work."""

    @property
    def widest_gap(self) -> float:
        """The largest cosine distance between the sketches of two near duplicates."""

    def prefetch(self, images: Rows, workers: Workers) -> None:
        """Have the workers do that part of its work on these images which it keeps in a cache."""

    def draw(
        self, images: Rows, tiles: Rows, count: int, seed: int, workers: Workers = LOCAL
    ) -> tuple["FeatureSource", Rows]:
        """Return this source as fitted to some samples, and those samples, for the autoencoder."""

    def flatten(self, samples: Array) -> Floats:
        """Turn samples into the autoencoder's inputs (samples, inputs)."""

    def pooled(self, images: Array, W: Floats, b: Floats, grid: int) -> Floats:
        """Return features (images, features), pooled from sigmoid(inputs Wᵀ + b)."""

    def local(self, image: Array, W: Floats, b: Floats) -> PatchGrid:
        """Return a vector for each patch of one image."""

    def sketch(self, images: Array) -> Floats:
        """Return coarse descriptors (images, rows, columns, depth) of what is where, whatever the
        lighting, for finding near duplicates."""

    def embedder(
        self, sample: Floats, changes: Floats, hidden: int, landmarks: int, seed: int
    ) -> Embedder:
        """Fit the embedding that readies pooled features for the classifier, on a `sample` (images,
        features). It may mute `changes`, which are differences between such features."""

    def arrays(self) -> dict[str, Array]:
        """Return its arrays for the model file."""


def saved_source(
    arrays: dict[str, Array], cache: Path | None = None, *, adds_to_cache: bool = True
) -> FeatureSource:
    """Restore the feature source from a model file's arrays."""
    kinds: dict[str, Callable[[], FeatureSource]] = {
        "whole_images": WholeImageSource,
        "patches": lambda: PatchSource(int(arrays["patch_size"])),
        "tokens": lambda: TokenSource.from_arrays(arrays, cache, adds_to_cache),
    }
    return part_kind(arrays, "source", kinds)()


def saved_embedder(arrays: dict[str, Array]) -> Embedder | None:
    """Restore the embedding from a model file's arrays, if it has one."""
    if "embedding" not in part_roles(arrays):
        return None
    kinds: dict[str, Callable[[dict[str, Array]], Embedder]] = {
        "components": Embedding.from_arrays,
        "balance": BalancedEmbedding.from_arrays,
    }
    return part_kind(arrays, "embedding", kinds)(arrays)


def saved_brightness(arrays: dict[str, Array]) -> Brightness | None:
    """Restore the brightness features from a model file's arrays, if it has them."""
    if "brightness" not in part_roles(arrays):
        return None
    return part_kind(arrays, "brightness", {"levels": Brightness.from_arrays})(arrays)
