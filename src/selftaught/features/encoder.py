"""The one path from images to features, for training and prediction alike."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, pixel_rows, pixel_values, sigmoid
from selftaught.core.blocks import LOCAL, Rows, Workers, gather, rows_per_block
from selftaught.core.progress import progress
from selftaught.features.deskew import deskew
from selftaught.features.embedding import SAMPLE_SIZE, Embedding, fit_embedding
from selftaught.features.patches import pooled_activations, pooled_colors

GRAPH_SIZE = 100_000  # unlabeled images that label spreading takes


@dataclass(frozen=True)
class Encoder:
    """The autoencoder's first layer, with the preprocessing folded into W and b."""

    W: Floats
    b: Floats
    patch_size: int = 0  # 0 encodes whole images
    pool_grid: int = 1
    deskew: bool = False
    with_pixels: bool = False
    embedding: Embedding | None = None

    def __call__(self, images: Array) -> Floats:
        """(n, height, width, channels) → (n, features)."""
        values = pixel_values(images)
        values = deskew(values) if self.deskew else values
        if self.patch_size:
            pooled = pooled_activations(values, self.W, self.b, self.patch_size, self.pool_grid)
            features = np.sqrt(pooled)
            if values.shape[3] > 1:
                features = np.hstack([features, pooled_colors(values, self.pool_grid)])
        else:
            features = sigmoid(pixel_rows(values) @ self.W.T + self.b)
        if self.embedding:
            features = self.embedding(features)
        if not self.with_pixels:
            return features
        pixels = pixel_rows(values)
        # An embedding has unit length, and pixels at their own scale would drown it.
        return np.hstack([features, pixels / pixels.shape[1] ** 0.5 if self.embedding else pixels])

    def blocks(self, images: Rows, workers: Workers = LOCAL) -> Iterator[Floats]:
        blocks = images.blocks(min(512, rows_per_block(images.array.shape[1:])))
        with progress("features", len(images)) as report:
            done = 0
            for features in workers.map(partial(_encode, self), blocks):
                report(done := done + len(features), "")
                yield features

    def features(self, images: Rows, workers: Workers = LOCAL) -> Floats:
        return gather(self.blocks(images, workers), len(images))

    def embedded(
        self, images: Rows, landmarks: int, seed: int, workers: Workers = LOCAL
    ) -> "Encoder":
        """This encoder, with an embedding fitted on a sample of `images` if it needs one."""
        if not (self.patch_size or landmarks):
            return self
        bare = replace(self, embedding=None, with_pixels=False)
        sample = bare.features(images.sample(SAMPLE_SIZE, seed), workers)
        return replace(self, embedding=fit_embedding(sample, landmarks, seed))

    def arrays(self) -> dict[str, Array]:
        arrays = {key: np.asarray(value) for key, value in vars(self).items() if key != "embedding"}
        return arrays | (self.embedding.arrays() if self.embedding else {})

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "Encoder":
        return cls(
            arrays["W"],
            arrays["b"],
            int(arrays["patch_size"]),
            int(arrays["pool_grid"]),
            bool(arrays["deskew"]),
            bool(arrays["with_pixels"]),
            Embedding.from_arrays(arrays) if "landmarks" in arrays else None,
        )


def rows_to_encode(labeled: Integers, unlabeled: Integers, spread: bool, seed: int) -> Integers:
    """The labeled rows and then, to spread their labels to, a sample of the others."""
    if not spread:
        return labeled
    others = Rows(unlabeled[~np.isin(unlabeled, labeled)]).sample(GRAPH_SIZE, seed).read()
    return np.concatenate([labeled, others])


def _encode(encoder: Encoder, images: Rows) -> Floats:
    return encoder(images.read())
