"""Running the backbone: from an image to its tokens, which are cached."""

import os
import platform
import threading
from functools import lru_cache, partial
from hashlib import sha256
from importlib.util import find_spec
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import PIL

from selftaught.core.arrays import Array, Bytes, Floats, Integers
from selftaught.core.blocks import LOCAL, Rows, Workers, free_cores
from selftaught.core.cache import Cache
from selftaught.core.code_version import code_digest, fingerprint
from selftaught.core.hashing import arrays_sha256
from selftaught.features.backbone.dinov2 import SIDE, positions_for, unquantized
from selftaught.features.backbone.token_grid import GridShape, TokenGrid, rounded, tiles, widened
from selftaught.io.images.packing import PATCH_SIDE, resized, unpack

if TYPE_CHECKING:
    from selftaught.features.backbone.transformer import Network

PREFIX = "backbone_"  # of its arrays' names in a file
PROVIDER = "SELFTAUGHT_PROVIDER"  # the environment variable
BLOCK = 4  # images that are worth a task


class Backbone:
    """A pretrained vision transformer, with a cache of the tokens that it has computed.

    `arrays` are `dinov2.converted`'s, and may be quantized. A `first_tap` among them says how far
    through the network, from 0 to 1, the first of a patch's two tokens is taken, and `max_tokens`
    to how many patches it prunes a tile. On an execution `provider` the network runs in floats,
    since the int8 operator runs on no GPU.
    """

    def __init__(
        self,
        arrays: dict[str, Array],
        cache: Path | None = None,
        provider: str = "",
        *,
        adds_to_cache: bool = True,
    ) -> None:
        self.arrays = arrays
        self.provider = provider
        self.folder = cache
        self.adds_to_cache = adds_to_cache
        self.width = len(arrays["norm_gain"])  # of a token
        self.patch = len(arrays["patch_W"])  # a patch's side, in pixels
        self.square = SIDE // self.patch, SIDE // self.patch  # the usual grid
        # Three quarters of the way, tokens still show texture. At the end they show objects.
        blocks = len(arrays["qkv_W"])
        self.taps = max(1, int(arrays.get("first_tap", 0.75) * blocks)), blocks
        self.margin = int(arrays.get("margin", 0))  # around each tile. Format 3 has none
        self._positions = lru_cache(16)(partial(positions_for, arrays["positions"]))
        self._lock = threading.Lock()
        self._latest = threading.local()
        self._cache: Cache | None = None
        self._graphs: dict[tuple[int, int], Network] = {}  # by process and number of cores

    def __reduce__(self) -> tuple[Any, ...]:
        return Backbone, (self.arrays, None, self.provider)

    def on(self, provider: str) -> "Backbone":
        """Return the same backbone on an execution provider, or stop if that is not there."""
        moved = Backbone(self.arrays, provider=provider)
        moved._network()
        return moved

    def shape_for(self, image: Bytes) -> GridShape:
        """Return the rows and columns of an image's patches. A packed image has its own grid. Any
        other is stretched to the usual one."""
        height, width, _ = unpack(image).shape
        return self.square if image.ndim == 3 else (height // PATCH_SIDE, width // PATCH_SIDE)

    def tokens(self, image: Bytes) -> TokenGrid:
        """Return an image's tokens. Several parts of a model ask for the same few images in turn,
        so each thread keeps its latest."""
        key = arrays_sha256(image)
        latest: dict[bytes, TokenGrid] = vars(self._latest).setdefault("grids", {})
        if key not in latest:
            if len(latest) >= BLOCK:
                del latest[next(iter(latest))]
            latest[key] = self._stored_or_new(key, image)
        return latest[key]

    def fill_cache(self, images: Rows, workers: Workers) -> None:
        """Have a cluster's workers compute the tokens that the cache lacks.

        This machine's own threads need no such step: they compute tokens as they need them.
        """
        if workers is LOCAL or not (self.folder and self.adds_to_cache):
            return
        blocks = (block.read() for block in images.blocks(BLOCK))
        missing = (
            [image for image in b if not self.cache.get(arrays_sha256(image))] for b in blocks
        )
        for tokens in workers.map(self._cache_entries, filter(None, missing)):
            self.cache.put(tokens)

    def _cache_entries(self, images: list[Bytes]) -> list[tuple[bytes, bytes]]:
        return [(arrays_sha256(image), self.tokens(image).to_bytes()) for image in images]

    def _stored_or_new(self, key: bytes, image: Bytes) -> TokenGrid:
        if stored := self.cache.get(key):
            return TokenGrid.from_bytes(stored, self.shape_for(image), self.width)
        grid = self._tiled(self.resized(image), self.shape_for(image))
        if self.adds_to_cache:
            self.cache.put([(key, grid.to_bytes())])
        return grid

    def window_tokens(self, pixels: Bytes) -> Array:
        """Return the int8 tokens (rows, columns, taps, width) of RGB pixels that the network takes
        as they are, in one piece."""
        key = b"window" + arrays_sha256(pixels)
        if not (stored := self.cache.get(key)):
            stored = rounded(self.exact_tokens(pixels)[1:]).tobytes()
            if self.adds_to_cache:
                self.cache.put([(key, stored)])
        shape = len(pixels) // self.patch, -1, len(self.taps), self.width
        return np.frombuffer(stored, np.int8).reshape(shape)

    def exact_tokens(self, pixels: Bytes) -> Floats:
        """Return the float tokens (1 + patches, taps, width) of an image that is `resized`."""
        return self._encoded(pixels)[0]

    def _encoded(self, pixels: Bytes) -> tuple[Floats, Integers]:
        """Return `exact_tokens`, and each patch's twin.

        It takes one image a call: int8 takes its range from the whole input, so in a batch an
        image's tokens would depend on its neighbours.
        """
        rows, columns = len(pixels) // self.patch, pixels.shape[1] // self.patch
        cut = pixels.reshape(rows, self.patch, columns, -1).swapaxes(1, 2)
        patches = np.zeros((1, 1 + rows * columns, 3 * self.patch**2), np.float32)
        patches[0, 1:] = cut.reshape(rows * columns, -1)  # the class token has no pixels
        shape = np.array([rows, columns], np.float32)
        tokens, twins = self._network()(patches, self._positions(rows, columns)[None], shape)
        return tokens.reshape(len(tokens), len(self.taps), -1), twins

    def resized(self, image: Bytes) -> Bytes:
        """Return the image as the network sees it: RGB, with a patch for each token."""
        rows, columns = self.shape_for(image)
        pixels = resized(unpack(image), rows * self.patch, columns * self.patch)
        return pixels.repeat(3 // pixels.shape[2], axis=2)

    def _tiled(self, pixels: Bytes, shape: GridShape) -> TokenGrid:
        """Run the network tile by tile. The class token is the mean of the tiles'."""
        patches = np.empty((*shape, len(self.taps), self.width), np.int8)
        cells = np.arange(prod(shape)).reshape(shape)
        twins = cells.copy()
        class_tokens = []
        for tile in tiles(shape):
            wide, inner = widened(tile, shape, self.margin)
            box = pixels[*(slice(s.start * self.patch, s.stop * self.patch) for s in wide)]
            exact, in_tile = self._encoded(box)
            patches[tile] = rounded(exact[1:]).reshape(patches[wide].shape)[inner]
            class_tokens.append(exact[0])
            found = cells[wide].ravel()[in_tile].reshape(cells[wide].shape)[inner]
            # A twin in the margin has another token in its own tile.
            twins[tile] = np.where(np.isin(found, cells[tile]), found, cells[tile])
        class_token = rounded(np.mean(class_tokens, axis=0))
        return TokenGrid(np.vstack([[class_token], patches[twins == cells]]), shape, twins.ravel())

    @property
    def cache(self) -> Cache:
        """The cache of tokens, which is opened on first use."""
        with self._lock:
            self._cache = self._cache or Cache(self.folder, "tokens", *self._cache_names())
            return self._cache

    def _cache_names(self) -> tuple[str, str]:
        """Return what cached tokens depend on. int8 magnifies rounding, so that includes the
        runtime and the processor."""
        if not self.folder:
            return "", ""
        recipe = sha256((processor() + self.provider).encode())
        for name in sorted(self.arrays):
            recipe.update(self.arrays[name].tobytes())
        code = (
            code_digest("core", "features/backbone", "io/images"),
            _runtime(),
            np.__version__,
            PIL.__version__,
        )
        return " ".join(code), recipe.hexdigest()

    def _network(self) -> "Network":
        """Many images go fastest with a core each. One that comes alone gets them all."""
        key = os.getpid(), 1 if self.provider else free_cores()
        with self._lock:
            if key not in self._graphs:
                from selftaught.features.backbone.transformer import compiled

                arrays = unquantized(self.arrays) if self.provider else self.arrays
                self._graphs[key] = compiled(arrays, self.taps, self.provider, key[1])
            return self._graphs[key]


def training_provider() -> str:
    """Return the execution provider that the user has named for training, if any."""
    return os.environ.get(PROVIDER, "")


def _runtime() -> str:
    """Return a fingerprint of ONNX Runtime's version. It comes in packages of many names and
    imports slowly, so its first file is hashed instead."""
    module = find_spec("onnxruntime")
    return fingerprint(Path(module.origin).read_bytes()) if module and module.origin else ""


def processor() -> str:
    """Return what decides how the processor rounds sums: its kind and its instructions."""
    instructions = np.show_config("dicts")["SIMD Extensions"].get("found")
    return f"{platform.machine()} {instructions}"
