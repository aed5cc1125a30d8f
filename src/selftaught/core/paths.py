"""Where a project keeps things, relative to its root."""

import os
from pathlib import Path
from typing import NamedTuple


class StoreFiles(NamedTuple):
    encoder: Path  # with the ids of the stored features
    features: Path


PARAMS = Path("params.yaml")
PIPELINE = Path("dvc.yaml")
LOCK = Path("selftaught.lock")

LABELS = Path("data/labels.csv")
CLASSES = Path("data/classes.csv")
GROUPS = Path("data/groups.csv")
MARKS = Path("data/marks.csv")
JOURNAL = Path("data/journal")
LABEL_IDS = Path("data/label_ids.csv")
FORMER_IDS = Path("data/former_ids.csv")

MNIST = "data/sources/mnist"
FASHION = "data/sources/fashion-mnist"
PHOTOS = "data/sources/photos"
NO_SOURCE = "data/sources/none"  # DVC needs a path, even where there is nothing to read

IMAGES = Path("data/images/images.npy")
IDS = Path("data/images/ids.npy")
VIEW = Path("data/images/view.npz")
CATALOG = Path("data/images/catalog.npz")
SKIPPED = Path("data/images/skipped.txt")
TRAIN = Path("data/split/train.npz")
TEST = Path("data/split/test.npz")
UNLABELED = Path("data/split/unlabeled.npz")
TRAINING_KEYS = Path("data/split/training_keys.npy")
SOURCE = Path("data/models/source.npz")
PREPROCESSING = Path("data/models/preprocessing.npz")
AUTOENCODER = Path("data/models/autoencoder.npz")
TRAINING = Path("data/models/training.json")
LEARNED = StoreFiles(Path("data/models/encoder.npz"), Path("data/features/features.npy"))
UNTRAINED = StoreFiles(Path("data/models/untrained.npz"), Path("data/features/untrained.npy"))
SKETCHES, SKETCHED = Path("data/features/sketches.npy"), Path("data/features/sketched.npy")
MODEL = Path("data/models/model.npz")
HELD_OUT = Path("data/evaluation/cross_validation.npz")
PREDICTIONS = Path("data/evaluation/predictions.csv")
FIGURES = Path("data/evaluation/figures.json")
METRICS = Path("metrics")  # the headline figures, which DVC compares
EVALUATION = METRICS / "evaluation.json"
PLOTS = Path("plots")


def is_same(path: str, other: str) -> bool:
    return os.path.abspath(path) == os.path.abspath(other)


def lasting(name: str) -> Path:
    """An ignored folder in the real workspace. It outlives a queued experiment's own folder."""
    return Path(os.environ.get("DVC_ROOT", Path.cwd()), "data", name)


def cache() -> Path:
    return lasting("cache")


def existing_cache() -> Path | None:
    """For commands that also run outside a project, where they must leave nothing behind."""
    return cache() if PIPELINE.is_file() and cache().is_dir() else None
