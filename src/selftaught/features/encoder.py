"""The one path from images to features, for training, prediction and labelling alike."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from selftaught.core.arrays import Array, Floats, pixel_rows, pixel_values, split_by_name
from selftaught.core.blocks import LOCAL, Rows, Workers, gather, rows_per_block
from selftaught.core.onnx_tensor import Tensor
from selftaught.core.progress import with_progress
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

    def __call__(self, whole: Floats, grids: Iterable[PatchGrid], images: Array) -> Floats:
        """Return the other features (images, features), scaled, and then its own."""

    def named(self, features: Floats) -> dict[str, Floats]:
        """Split what calling it gives into columns by name. The other features are `whole`."""

    def to_onnx(self, patches: PatchTensors) -> dict[str, Tensor]:
        """Return its own features of one image in an ONNX graph, by the same names."""

    def forgetting(self) -> "TaskFeatures":
        """Return a copy to which its own training images are new."""

    def arrays(self) -> dict[str, Array]:
        """Return its arrays for the model file."""


@dataclass(frozen=True)
class Encoder:
    """The feature extractor: the autoencoder's first layer, with the preprocessing folded into W
    and b, and the steps before and after it."""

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
        """Turn images (n, height, width, channels) into features (n, features)."""
        deskewed = self._deskewed(images)
        features = self._finished(
            self.source.pooled(deskewed, self.W, self.b, self.pool_grid), deskewed
        )
        if self.patch_scorer:
            features = self.patch_scorer(features, map(self.local, images), images)
        return np.hstack([features, self.brightness(images)]) if self.brightness else features

    def named(self, features: Floats) -> dict[str, Floats]:
        """Split features into `whole`, and whichever it has of the task's own and `brightness`."""
        found = {"whole": features}
        if self.brightness:
            found = split_by_name(features, brightness=len(self.brightness.mean))
        if self.patch_scorer:
            found |= self.patch_scorer.named(found["whole"])
        return found

    def local(self, image: Array) -> PatchGrid:
        """Return a vector for each patch of one image."""
        return self.source.local(image, self.W, self.b)

    def from_pooled(self, pooled: Floats, images: Rows) -> Floats:
        """Return the features of images whose slow first step, `source.pooled`, is already done."""
        deskewed = self._deskewed(images.read()) if self.with_pixels else None
        return self._finished(pooled, deskewed)

    def _deskewed(self, images: Array) -> Array:
        return deskew(pixel_values(images)) if self.deskew else images

    def _finished(self, pooled: Floats, images: Array | None) -> Floats:
        features = self.embedding(pooled) if self.embedding else pooled
        if images is None or not self.with_pixels:
            return features
        pixels = pixel_rows(images)
        if self.embedding:  # it has unit length, and pixels at their own scale would drown it
            pixels = pixels / pixels.shape[1] ** 0.5
        return np.hstack([features, pixels])

    def cut(self, images: Rows) -> list[Rows]:
        """Cut images into blocks that are worth a task each."""
        most = 512 if self.source.is_portable else BLOCK
        return images.blocks(min(most, rows_per_block(images.array.shape[1:])))

    def share_out(self, workers: Workers) -> Workers:
        """Return the workers that can encode: these, or else this machine's threads."""
        return workers if self.source.is_portable else LOCAL

    def blocks(self, images: Rows, workers: Workers = LOCAL) -> Iterator[Floats]:
        """Yield the images' features, block by block."""
        self.source.prefetch(images, workers)
        return self.share_out(workers).map(partial(_encode, self), self.cut(images))

    def features(self, images: Rows, workers: Workers = LOCAL) -> Floats:
        """Return the features (images, features), and report progress meanwhile."""
        return gather(
            with_progress("features", self.blocks(images, workers), len(images)), len(images)
        )

    def arrays(self) -> dict[str, Array]:
        """Return its arrays for the model file, without the source's."""
        arrays = {name: np.asarray(getattr(self, name)) for name in SETTINGS}
        for part in (self.embedding, self.patch_scorer, self.brightness):
            if part:
                arrays |= part.arrays()
        return arrays

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], source: FeatureSource) -> "Encoder":
        """Restore an encoder. `tasks.saved_encoder` adds a task's own features."""
        W, b, grid, deskew, with_pixels = (arrays[name] for name in SETTINGS)
        return cls(
            source,
            W,
            b,
            int(grid),
            bool(deskew),
            bool(with_pixels),
            embedding=saved_embedder(arrays),
            brightness=saved_brightness(arrays),
        )


def _encode(encoder: Encoder, images: Rows) -> Floats:
    return encoder(images.read())
