"""Every kind of source and of embedding, by its saved name."""

from collections.abc import Callable
from pathlib import Path

from selftaught.core.arrays import Array
from selftaught.core.parts import kind_of, roles
from selftaught.features.brightness import Brightness
from selftaught.features.embedding import Embedder, Embedding
from selftaught.features.interface import FeatureSource
from selftaught.features.pixel_sources import Patches, WholeImages
from selftaught.features.tokens import Balance, Tokens


def saved_source(
    arrays: dict[str, Array], cache: Path | None = None, *, adds_to_cache: bool = True
) -> FeatureSource:
    kinds: dict[str, Callable[[], FeatureSource]] = {
        "whole_images": WholeImages,
        "patches": lambda: Patches(int(arrays["patch_size"])),
        "tokens": lambda: Tokens.from_arrays(arrays, cache, adds_to_cache),
    }
    return kind_of(arrays, "source", kinds)()


def saved_embedder(arrays: dict[str, Array]) -> Embedder | None:
    kinds: dict[str, Callable[[dict[str, Array]], Embedder]] = {
        "components": Embedding.from_arrays,
        "balance": Balance.from_arrays,
    }
    return kind_of(arrays, "embedding", kinds)(arrays) if "embedding" in roles(arrays) else None


def saved_brightness(arrays: dict[str, Array]) -> Brightness | None:
    if "brightness" not in roles(arrays):
        return None
    return kind_of(arrays, "brightness", {"levels": Brightness.from_arrays})(arrays)
