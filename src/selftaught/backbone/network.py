"""From an image to its tokens, at most once for each image."""

import threading
from collections.abc import Callable
from hashlib import sha256
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from selftaught.core.arrays import Array, Bytes, Floats
from selftaught.core.cache import Cache

PREFIX = "backbone_"  # of its arrays' names in a file
RECIPE = "1"  # raise this when the same weights would give other tokens


class Backbone:
    """`arrays` are `dinov2.converted`'s, and may be quantized."""

    def __init__(
        self, arrays: dict[str, Array], cache: Path | None = None, *, adds_to_cache: bool = True
    ) -> None:
        self.arrays, self.folder, self.adds_to_cache = arrays, cache, adds_to_cache
        count, self.width = arrays["positions"].shape
        self.grid, self.patch = isqrt(count - 1), len(arrays["patch_W"])
        # Three quarters of the way, tokens still show texture. At the end they show objects.
        blocks = len(arrays["qkv_W"])
        self.taps = max(1, 3 * blocks // 4), blocks
        self._lock = threading.Lock()
        self._cache: Cache | None = None
        self._graph: Callable[[Floats], list[Floats]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Backbone, (self.arrays,)

    def tokens(self, image: Bytes) -> Array:
        """int8 of shape (1 + grid², 2, width): the class token and then each patch's, after both
        taps. Each is scaled to fill the range, and `restored` undoes that."""
        key = sha256(f"{image.shape}".encode() + image.tobytes()).digest()
        if stored := self.cache.get(key):
            return np.frombuffer(stored, np.int8).reshape(-1, 2, self.width)
        exact = self.exact_tokens(image)
        peaks = np.abs(exact).max(axis=2, keepdims=True) + 1e-12
        tokens: Array = (exact * (127 / peaks)).round().astype(np.int8)
        if self.adds_to_cache:
            self.cache.put([(key, tokens.tobytes())])
        return tokens

    def exact_tokens(self, image: Bytes) -> Floats:
        """One image a call: int8 takes its range from the whole input, so in a batch an image's
        tokens would depend on its neighbours."""
        patches = self.resized(image).reshape(self.grid, self.patch, self.grid, -1).swapaxes(1, 2)
        kernel = self.arrays["patch_W"].reshape(-1, self.width)
        embedded = self.arrays["positions"].copy()
        embedded[1:] += patches.reshape(self.grid**2, -1).astype(np.float32) @ kernel
        return np.stack([tap[0] for tap in self._run(embedded[None])], axis=1)

    def resized(self, image: Bytes) -> Bytes:
        """What the network sees: RGB, at its own size."""
        picture = Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)
        side = self.grid * self.patch
        return np.asarray(picture.resize((side, side), Image.Resampling.BICUBIC).convert("RGB"))

    @property
    def cache(self) -> Cache:
        with self._lock:
            if not self._cache:
                recipe = sha256(RECIPE.encode())
                for name in sorted(self.arrays) if self.folder else ():
                    recipe.update(self.arrays[name].tobytes())
                self._cache = Cache(self.folder, "tokens", recipe.hexdigest())
            return self._cache

    def _run(self, embedded: Floats) -> list[Floats]:
        with self._lock:
            if not self._graph:
                from selftaught.backbone.graph import compiled  # a warm cache never needs it

                self._graph = compiled(self.arrays, self.taps)
        return self._graph(embedded)


def restored(tokens: Array) -> Floats:
    """After a layer norm a token's mean square is 1, so its scale need not be stored."""
    values = tokens.astype(np.float32)
    values *= np.sqrt(values.shape[-1] / (np.vecdot(values, values) + 1e-6))[..., None]
    return values
