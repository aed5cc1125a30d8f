"""Where a project keeps things, relative to its root."""

import os
from pathlib import Path

PARAMS = Path("params.yaml")
PIPELINE = Path("dvc.yaml")

MNIST = "data/sources/mnist"
PHOTOS = "data/sources/photos"
NO_SOURCE = "data/sources/none"  # DVC needs a path, even where there is nothing to read

IMAGES = Path("data/images/images.npy")
CATALOG = Path("data/images/catalog.npz")
SKIPPED = Path("data/images/skipped.txt")
TRAIN = Path("data/split/train.npz")
TEST = Path("data/split/test.npz")
UNLABELED = Path("data/split/unlabeled.npz")
PREPROCESSING = Path("data/models/preprocessing.npz")
AUTOENCODER = Path("data/models/autoencoder.npz")
ENCODER = Path("data/models/encoder.npz")
MODEL = Path("data/models/model.npz")
FEATURES = Path("data/features/features.npy")
HELD_OUT = Path("data/evaluation/cross_validation.npz")
PREDICTIONS = Path("data/evaluation/predictions.csv")
METRICS = Path("metrics")
PLOTS = Path("plots")


def is_same(path: str, other: str) -> bool:
    return os.path.abspath(path) == os.path.abspath(other)


def lasting(name: str) -> Path:
    """An ignored folder in the real workspace. It outlives a queued experiment's own folder."""
    return Path(os.environ.get("DVC_ROOT", Path.cwd()), "data", name)
