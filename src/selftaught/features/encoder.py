"""The one path from images to features, for training, prediction and labelling alike."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from selftaught.core.arrays import Array, Floats, pixel_rows, pixel_values, split_by_name
from selftaught.core.blocks import LOCAL, Rows, Workers, gather, rows_per_block
from selftaught.core.onnx_tensor import Tensor
from selftaught.core.progress import reported
from selftaught.features.backbone.network import BLOCK
from selftaught.features.brightness import Brightness
from selftaught.features.deskew import deskew
from selftaught.features.embedding import Embedder
from selftaught.features.patch_grid import PatchGrid, PatchTensors
from selftaught.features.sources import FeatureSource, saved_brightness, saved_embedder

SETTINGS = ("W", "b", "pool_grid", "deskew", "with_pixels")


class TaskFeatures(Protocol):
    """Features that one task adds to every image's, without any label."""

    @property
    def weight(self) -> float:
        """The factor by which it scales the other features."""

    def __call__(self, whole: Floats, locals: Iterable[PatchGrid], images: Array) -> Floats:
        """The other features (images, features), scaled, and then its own."""

    def named(self, features: Floats) -> dict[str, Floats]:
        """The columns of what calling it gives, by name. The other features are `whole`."""

    def to_onnx(self, places: PatchTensors) -> dict[str, Tensor]:
        """Its own features of one image in an ONNX graph, by the same names."""

    def forgetting(self) -> "TaskFeatures":
        """A copy to which its own training images are new."""

    def arrays(self) -> dict[str, Array]:
        """Its arrays for the model file."""


@dataclass(frozen=True)
class Encoder:
    """The autoencoder's first layer, with the preprocessing folded into W and b."""

    source: FeatureSource
    W: Floats
    b: Floats
    pool_grid: int = 1
    deskew: bool = False
    with_pixels: bool = False
    embedding: Embedder | None = None
    patch_scorer: TaskFeatures | None = None
    brightness: Brightness | None = None

    def __call__(self, images: Array) -> Floats:
        """(n, height, width, channels) → (n, features)."""
        seen = self._straightened(images)
        features = self._finished(self.source.pooled(seen, self.W, self.b, self.pool_grid), seen)
        if self.patch_scorer:
            features = self.patch_scorer(features, map(self.local, images), images)
        return np.hstack([features, self.brightness(images)]) if self.brightness else features

    def named(self, features: Floats) -> dict[str, Floats]:
        """`whole`, and whichever it has of `spot`, `pile_oddness` and `brightness`."""
        found = {"whole": features}
        if self.brightness:
            found = split_by_name(features, brightness=len(self.brightness.mean))
        return found | (self.patch_scorer.named(found["whole"]) if self.patch_scorer else {})

    def local(self, image: Array) -> PatchGrid:
        return self.source.local(image, self.W, self.b)

    def from_pooled(self, pooled: Floats, images: Rows) -> Floats:
        """The same, where the slow first step is already done."""
        return self._finished(
            pooled, self._straightened(images.read()) if self.with_pixels else None
        )

    def _straightened(self, images: Array) -> Array:
        return deskew(pixel_values(images)) if self.deskew else images

    def _finished(self, pooled: Floats, images: Array | None) -> Floats:
        features = self.embedding(pooled) if self.embedding else pooled
        if images is None or not self.with_pixels:
            return features
        pixels = pixel_rows(images)
        # An embedding has unit length, and pixels at their own scale would drown it.
        return np.hstack([features, pixels / pixels.shape[1] ** 0.5 if self.embedding else pixels])

    def cut(self, images: Rows) -> list[Rows]:
        """Into blocks that are worth a task each."""
        most = 512 if self.source.is_portable else BLOCK
        return images.blocks(min(most, rows_per_block(images.array.shape[1:])))

    def share_out(self, workers: Workers) -> Workers:
        return workers if self.source.is_portable else LOCAL

    def blocks(self, images: Rows, workers: Workers = LOCAL) -> Iterator[Floats]:
        return self.share_out(workers).map(partial(_encode, self), self.cut(images))

    def features(self, images: Rows, workers: Workers = LOCAL) -> Floats:
        return gather(reported("features", self.blocks(images, workers), len(images)), len(images))

    def arrays(self) -> dict[str, Array]:
        """Without the source's."""
        arrays = {name: np.asarray(getattr(self, name)) for name in SETTINGS}
        for part in (self.embedding, self.patch_scorer, self.brightness):
            arrays |= part.arrays() if part else {}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], source: FeatureSource) -> "Encoder":
        W, b, grid, deskew, with_pixels = (arrays[name] for name in SETTINGS)
        parts = saved_embedder(arrays), None, saved_brightness(arrays)
        return cls(source, W, b, int(grid), bool(deskew), bool(with_pixels), *parts)


def _encode(encoder: Encoder, images: Rows) -> Floats:
    return encoder(images.read())
