"""The interface between images and the autoencoder. To add a source of features, implement it,
and name it in `kinds.py`.

Every kind of source and of embedding, by its saved name.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from selftaught.core.arrays import Array, Floats
from selftaught.core.blocks import Rows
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

    def local(self, image: Array, W: Floats, b: Floats) -> PatchGrid:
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


def saved_source(
    arrays: dict[str, Array], cache: Path | None = None, *, adds_to_cache: bool = True
) -> FeatureSource:
    kinds: dict[str, Callable[[], FeatureSource]] = {
        "whole_images": WholeImageSource,
        "patches": lambda: PatchSource(int(arrays["patch_size"])),
        "tokens": lambda: TokenSource.from_arrays(arrays, cache, adds_to_cache),
    }
    return part_kind(arrays, "source", kinds)()


def saved_embedder(arrays: dict[str, Array]) -> Embedder | None:
    kinds: dict[str, Callable[[dict[str, Array]], Embedder]] = {
        "components": Embedding.from_arrays,
        "balance": BalancedEmbedding.from_arrays,
    }
    return (
        part_kind(arrays, "embedding", kinds)(arrays) if "embedding" in part_roles(arrays) else None
    )


def saved_brightness(arrays: dict[str, Array]) -> Brightness | None:
    if "brightness" not in part_roles(arrays):
        return None
    return part_kind(arrays, "brightness", {"levels": Brightness.from_arrays})(arrays)
