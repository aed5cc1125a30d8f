"""The source of features that reads a backbone's patch tokens. docs/backbone.md has the recipe."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from selftaught.backbone.network import PREFIX, Backbone, restored
from selftaught.core.arrays import Array, Bytes, Floats, sigmoid
from selftaught.core.blocks import LOCAL, Rows, gather
from selftaught.core.progress import reported
from selftaught.features.embedding import unit_length
from selftaught.features.patches import pooling_windows
from selftaught.images.values import UNIT, to_bytes

# Saved models rely on these two: changing one needs a new format version.
WINDOW_WIDTH = 0.2  # a pooling window's σ, as a share of the image: subjects tend to be central
SHARES = (0.3, 0.3, 0.4)  # of an inner product: the class token, mean and largest activation
DEVIATION = 0.4  # of each input. At 1, reconstruction outweighs the other terms, and accuracy falls


@dataclass(frozen=True)
class Balance:
    """Centres the three parts of the features on the pile, and gives each its share."""

    mean: Floats
    starts: Array  # of the second and third part
    scale: float  # the class token's: one for all images, so that `origin` undoes the centring

    def __call__(self, features: Floats) -> Floats:
        whole, *pooled = np.split(features - self.mean, self.starts, axis=1)
        parts = self.scale * whole, *map(unit_length, pooled)
        return np.hstack([share**0.5 * part for share, part in zip(SHARES, parts, strict=True)])

    @property
    def origin(self) -> Floats:
        return np.asarray(self(0 * self.mean[None])[0])

    def arrays(self) -> dict[str, Array]:
        return {f"parts_{name}": np.asarray(value) for name, value in vars(self).items()}


@dataclass(frozen=True)
class Tokens:
    backbone: Backbone
    mean: Floats  # these two standardise the tokens
    scale: Floats
    is_whole = False
    is_portable = False  # the cache is here

    @classmethod
    def of(cls, backbone: Backbone) -> Self:
        ones = np.ones(2 * backbone.width, np.float32)
        return cls(backbone, 0 * ones, ones)

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], cache: Path | None, adds_to_cache: bool) -> Self:
        own = {k.removeprefix(PREFIX): v for k, v in arrays.items() if k.startswith(PREFIX)}
        backbone = Backbone(own, cache, adds_to_cache=adds_to_cache)
        return cls(backbone, arrays["token_mean"], arrays["token_scale"])

    def arrays(self) -> dict[str, Array]:
        own = {PREFIX + name: array for name, array in self.backbone.arrays.items()}
        return own | {"token_mean": self.mean, "token_scale": self.scale, "patch_size": np.array(0)}

    @property
    def gist(self) -> int:
        """How many of the first features are the class token."""
        return int(self.backbone.width)

    def draw(self, images: Rows, tiles: Rows, count: int, seed: int) -> tuple[Self, Rows]:
        patches = self.backbone.grid**2
        total, rng = len(images) * patches, np.random.default_rng([seed, 3])
        chosen = np.sort(rng.choice(total, min(count, total), replace=False))
        owners, starts = np.unique(chosen // patches, return_index=True)

        def tokens_of(place: int, wanted: Array) -> Array:
            (image,) = _as_bytes(images[owners[place : place + 1]].read())
            return np.asarray(self.backbone.tokens(image)[1 + wanted % patches])

        drawn = LOCAL.map(lambda job: tokens_of(*job), enumerate(np.split(chosen, starts[1:])))
        samples = Rows(gather(reported("backbone", drawn, len(owners), each=1), len(chosen)))
        values = self.flatten(samples.sample(10_000, seed).read())
        scale = DEVIATION / (values.std(axis=0) + 1e-3)
        return replace(self, mean=values.mean(axis=0), scale=scale), samples

    def flatten(self, samples: Array) -> Floats:
        values = restored(samples).reshape(len(samples), -1)
        values -= self.mean
        values *= self.scale
        return values

    def activations(self, tokens: Array, W: Floats, b: Floats) -> Floats:
        """Of one image's patches: (grid², units)."""
        Z = self.flatten(tokens[1:]) @ W.T
        Z += b
        return sigmoid(Z)

    def pooled(self, images: Array, W: Floats, b: Floats, grid: int) -> Floats:
        windows = pooling_windows([self.backbone.grid] * 2, grid, WINDOW_WIDTH * grid)
        gain, bias = self.backbone.arrays["norm_gain"], self.backbone.arrays["norm_b"]

        def features(tokens: Array) -> Floats:
            A = self.activations(tokens, W, b)
            whole = restored(tokens[0, 1]) * gain + bias
            return np.concatenate([whole, np.sqrt(windows.T @ A).ravel(), A.max(axis=0)])

        return np.stack([features(self.backbone.tokens(image)) for image in _as_bytes(images)])

    def embedder(
        self, sample: Floats, changes: Floats, hidden: int, landmarks: int, seed: int
    ) -> Balance:
        scale = 1 / (float(sample[:, : self.gist].var(axis=0).sum()) + 1e-6) ** 0.5
        return Balance(sample.mean(axis=0), np.array([self.gist, sample.shape[1] - hidden]), scale)

    def embedder_from(self, arrays: dict[str, Array]) -> Balance:
        return Balance(arrays["parts_mean"], arrays["parts_starts"], float(arrays["parts_scale"]))


def _as_bytes(images: Array) -> Bytes:
    return images if images.dtype == np.uint8 else to_bytes(images, UNIT)
