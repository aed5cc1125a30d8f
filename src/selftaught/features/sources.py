"""Every source of features, by its settings and by its saved arrays."""

from pathlib import Path

from selftaught.backbone.dinov2 import quantized
from selftaught.backbone.network import Backbone
from selftaught.backbone.weights import load_weights
from selftaught.core.arrays import Array
from selftaught.features.pixels import Patches, WholeImages
from selftaught.features.source import FeatureSource
from selftaught.features.tokens import Tokens


def new_source(backbone: str | None, patch_size: int | None, cache: Path | None) -> FeatureSource:
    if backbone:
        return Tokens.of(Backbone(quantized(load_weights(backbone)), cache))
    return Patches(patch_size) if patch_size else WholeImages()


def saved_source(
    arrays: dict[str, Array], cache: Path | None = None, *, adds_to_cache: bool = True
) -> FeatureSource:
    if "token_mean" in arrays:
        return Tokens.from_arrays(arrays, cache, adds_to_cache)
    return new_source(None, int(arrays["patch_size"]), cache)
