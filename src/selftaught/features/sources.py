"""Every source of features, by its settings and by its saved arrays."""

from pathlib import Path

from selftaught.core.arrays import Array
from selftaught.features.pixels import Patches, WholeImages
from selftaught.features.source import FeatureSource


def new_source(patch_size: int | None) -> FeatureSource:
    return Patches(patch_size) if patch_size else WholeImages()


def saved_source(arrays: dict[str, Array], cache: Path | None = None) -> FeatureSource:
    return new_source(int(arrays["patch_size"]))
