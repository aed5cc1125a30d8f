"""The feature source that reads a backbone's class token and patch tokens. docs/method.md has the
recipe."""

from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Self

import numpy as np

from selftaught.core.arrays import Array, Bytes, Floats, split_by_name, unit_length
from selftaught.core.blocks import LOCAL, Rows, Workers, gather
from selftaught.core.model_parts import part_names
from selftaught.core.progress import with_progress
from selftaught.features.backbone.network import PREFIX, Backbone, training_provider
from selftaught.features.backbone.token_grid import TokenGrid, restored, unit_vectors
from selftaught.features.patch_grid import PatchGrid
from selftaught.features.patches import pooling_windows
from selftaught.io.images.pixel_values import UNIT, to_bytes
from selftaught.method.autoencoder import hidden_layer

# Saved models rely on these two: changing one needs a new format version.
WINDOW_WIDTH = 0.2  # a pooling window's σ, as a share of the image: subjects tend to be central
SHARES = (0.3, 0.3, 0.4)  # of an inner product: the class token, mean and largest activation
DEVIATION = 0.4  # of each input. At 1, reconstruction outweighs the other terms, and accuracy falls
SKETCH_SIDE, SKETCH_DEPTH = 8, 24


@dataclass(frozen=True)
class BalancedEmbedding:
    """Centres the three parts of the features (class token, mean activations, largest activations)
    on the unlabeled images, and gives each part its share of an inner product."""

    mean: Floats
    starts: Array  # of the second and third part
    scale: float  # the class token's: one for all images, so that `origin` undoes the centring

    def __call__(self, features: Floats) -> Floats:
        class_token, means, peaks = np.split(features - self.mean, self.starts, axis=1)
        parts = self.scale * class_token, unit_length(means), unit_length(peaks)
        return np.hstack([share**0.5 * part for share, part in zip(SHARES, parts, strict=True)])

    @property
    def origin(self) -> Floats:
        return np.asarray(self(0 * self.mean[None])[0])

    def arrays(self) -> dict[str, Array]:
        own = {f"parts_{name}": np.asarray(value) for name, value in vars(self).items()}
        return own | part_names(embedding="balance")

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        return cls(arrays["parts_mean"], arrays["parts_starts"], float(arrays["parts_scale"]))


@dataclass(frozen=True)
class TokenSource:
    """The autoencoder encodes each patch token. An image's features are its class token, and each
    unit's mean and largest activation. `FeatureSource` describes the methods."""

    backbone: Backbone
    mean: Floats  # these two standardise the tokens
    scale: Floats
    is_whole = False
    widest_gap = 2.0
    is_portable = False  # the cache is here

    @classmethod
    def of(cls, backbone: Backbone) -> Self:
        """Return a source that does not standardise its tokens yet: `draw` fits that."""
        ones = np.ones(2 * backbone.width, np.float32)
        return cls(backbone, 0 * ones, ones)

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], cache: Path | None, adds_to_cache: bool) -> Self:
        own = {k.removeprefix(PREFIX): v for k, v in arrays.items() if k.startswith(PREFIX)}
        provider = training_provider() if adds_to_cache else ""
        backbone = Backbone(own, cache, provider, adds_to_cache=adds_to_cache)
        return cls(backbone, arrays["token_mean"], arrays["token_scale"])

    def arrays(self) -> dict[str, Array]:
        own = {PREFIX + name: array for name, array in self.backbone.arrays.items()}
        statistics = {"token_mean": self.mean, "token_scale": self.scale}
        return own | part_names(source="tokens") | statistics

    @property
    def class_token_width(self) -> int:
        """The number of features, at the start of a row, that are the class token."""
        return int(self.backbone.width)

    def named(self, features: Floats, hidden: int) -> dict[str, Floats]:
        """Split pooled features (images, features) into `class_token`, `means` and `peaks`."""
        width = self.class_token_width
        means, peaks = split_by_name(features[:, width:], peaks=hidden).values()
        return {"class_token": features[:, :width], "means": means, "peaks": peaks}

    def prefetch(self, images: Rows, workers: Workers) -> None:
        self.backbone.fill_cache(images, workers)

    def draw(
        self, images: Rows, tiles: Rows, count: int, seed: int, workers: Workers = LOCAL
    ) -> tuple[Self, Rows]:
        patches = prod(self.backbone.shape_for(images[:1].read()[0]))
        total = len(images) * patches
        rng = np.random.default_rng([seed, 3])
        chosen = np.sort(rng.choice(total, min(count, total), replace=False))
        owners, starts = np.unique(chosen // patches, return_index=True)
        self.prefetch(images[owners], workers)

        def tokens_of(index: int, wanted: Array) -> Array:
            (image,) = _as_bytes(images[owners[index : index + 1]].read())
            own = self.backbone.tokens(image).patches  # other shapes have a few more, or fewer
            return np.asarray(own[wanted % patches % len(own)])

        drawn = LOCAL.map(lambda job: tokens_of(*job), enumerate(np.split(chosen, starts[1:])))
        samples = Rows(gather(with_progress("backbone", drawn, len(owners), each=1), len(chosen)))
        values = self.flatten(samples.sample(10_000, seed).read())
        scale = DEVIATION / (values.std(axis=0) + 1e-3)
        return replace(self, mean=values.mean(axis=0), scale=scale), samples

    def flatten(self, samples: Array) -> Floats:
        values = restored(samples).reshape(len(samples), -1)
        values -= self.mean
        values *= self.scale
        return values

    def activations(self, tokens: TokenGrid, W: Floats, b: Floats) -> Floats:
        """Return the hidden activations (patches, units) of one image's patch tokens."""
        return tokens.each_patch(lambda kept: hidden_layer(self.flatten(kept), W, b))

    def pooled(self, images: Array, W: Floats, b: Floats, grid: int) -> Floats:
        gain, bias = self.backbone.arrays["norm_gain"], self.backbone.arrays["norm_b"]

        def features(tokens: TokenGrid) -> Floats:
            windows = pooling_windows(tokens.shape, grid, WINDOW_WIDTH * grid)
            A = self.activations(tokens, W, b)
            class_token = restored(tokens.class_token) * gain + bias
            return np.concatenate([class_token, np.sqrt(windows.T @ A).ravel(), A.max(axis=0)])

        return np.stack([features(self.backbone.tokens(image)) for image in _as_bytes(images)])

    def local(self, image: Array, W: Floats, b: Floats) -> PatchGrid:
        """Return the patch tokens themselves: a defect that is too rare to get a unit still shows
        in them."""
        tokens = self.backbone.tokens(_as_bytes(image))
        return PatchGrid(tokens.each_patch(unit_vectors), tokens.shape, tokens.twins)

    def sketch(self, images: Array) -> Floats:
        """Project the first tap, which still shows texture, on a few fixed random directions."""
        rng = np.random.default_rng(0)
        directions = rng.standard_normal((self.backbone.width, SKETCH_DEPTH), np.float32)

        def sketch(tokens: TokenGrid) -> Floats:
            windows = pooling_windows(tokens.shape, SKETCH_SIDE, 0.35)
            return windows.T @ (restored(tokens.patches[:, 0]) @ directions)

        sketches = [sketch(self.backbone.tokens(image)) for image in _as_bytes(images)]
        return np.reshape(sketches, (len(images), SKETCH_SIDE, SKETCH_SIDE, -1))

    def embedder(
        self, sample: Floats, changes: Floats, hidden: int, landmarks: int, seed: int
    ) -> BalancedEmbedding:
        variance = float(sample[:, : self.class_token_width].var(axis=0).sum())
        starts = np.array([self.class_token_width, sample.shape[1] - hidden])
        return BalancedEmbedding(sample.mean(axis=0), starts, 1 / (variance + 1e-6) ** 0.5)


def _as_bytes(images: Array) -> Bytes:
    return images if images.dtype == np.uint8 else to_bytes(images, UNIT)
