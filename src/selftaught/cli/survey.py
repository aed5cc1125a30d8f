"""Looking at a user's images, to choose settings that suit them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from selftaught.cli.presets import PATCH_FEATURES, Values
from selftaught.core.arrays import Bytes
from selftaught.images.pictures import read_picture
from selftaught.readers.stack import Entry, Picture

LARGEST_SIZE = 64
SAMPLES = 100
TINT = 12  # the difference between channels, of 255, that is colour rather than noise


def method_settings(image_size: int) -> Values:
    """Small images are usually cut out around their subject. In a photograph it moves about."""
    if image_size < LARGEST_SIZE:
        return PATCH_FEATURES | {"pool_grid": 4}
    return PATCH_FEATURES | {"patch_size": 7, "pool_grid": 2}


def data_settings(source: Path, entries: Sequence[Entry]) -> Values:
    labeled = [entry for entry in entries if entry.label_set]
    sides, color = [], False
    for image in _sample([entry for entry in labeled if not entry.is_test] or labeled):
        sides.append((image.shape[0] * image.shape[1]) ** 0.5)
        step = 1 + max(image.shape) // 128
        color |= bool(np.mean(np.ptp(image[::step, ::step, :3], axis=2) > TINT) > 0.002)
    has_test_set = any(entry.is_test for entry in labeled)
    return {
        "source": str(source),
        "image_size": int(np.clip(round(np.median(sides)), 2, LARGEST_SIZE)),
        "color": color,
        "labeled_classes": None,
        "unlabeled_classes": None,
        "split_method": "provided" if has_test_set else "stratified",
        "test_fraction": 0.25,
        "labels_per_class": None,
        "prepare": "none",
    }


def _sample(entries: Sequence[Entry]) -> Iterator[Bytes]:
    for entry in entries[:: max(1, len(entries) // SAMPLES)]:
        if isinstance(entry, Picture):
            yield read_picture(entry.path, at_least=2 * LARGEST_SIZE)
        else:
            yield from next(entry.blocks())[:SAMPLES]
