"""Where a project keeps things, relative to its root."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple


class StoreFiles(NamedTuple):
    """The files of one feature store."""

    encoder: Path  # with the ids of the stored features
    features: Path


PARAMS = Path("params.yaml")
PIPELINE = Path("dvc.yaml")
LOCK = Path("selftaught.lock")
DVC_LOCK = Path("dvc.lock")
DVC_CONFIG, DVC_LOCAL_CONFIG = Path(".dvc/config"), Path(".dvc/config.local")
REMOTE = "remote://"

LABELS = Path("data/labels.csv")
CLASSES = Path("data/classes.csv")
GROUPS = Path("data/groups.csv")
MARKS = Path("data/marks.csv")
JOURNAL = Path("data/journal")
LABEL_LOG = JOURNAL / "log.sqlite"
DRAFTS = JOURNAL / "drafts.csv"  # unfinished work on the page, which nothing learns from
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

_lasting_home = ContextVar[Path | None]("lasting_home", default=None)


def located(place: str) -> str:
    """Return the path that a source means here. `remote://NAME` is DVC's way to let each clone keep
    something elsewhere: its own configuration wins over the shared one."""
    if not place.startswith(REMOTE):
        return place
    from configobj import ConfigObj  # DVC's parser, which few projects pay for

    name, _, below = place.removeprefix(REMOTE).partition("/")
    for file in (DVC_LOCAL_CONFIG, DVC_CONFIG):
        config = ConfigObj(str(file), encoding="utf-8")
        # In a queued experiment, DVC spells the section in the second way.
        remote = config.get(f'remote "{name}"') or config.get("remote", {}).get(name, {})
        if "url" in remote:
            return os.path.abspath(Path(file.parent, remote["url"], below))
    return place


def is_same(path: str, other: str) -> bool:
    """Return whether two spellings mean one path."""
    return os.path.abspath(path) == os.path.abspath(other)


def lasting(name: str) -> Path:
    """Return an ignored folder in the workspace, which outlives a queued experiment's copy."""
    home = _lasting_home.get() or Path(os.environ.get("DVC_ROOT", Path.cwd()), "data")
    return home / name


@contextmanager
def lasting_in(folder: Path) -> Iterator[None]:
    """Keep the cache and downloads in this folder meanwhile, since there is no project."""
    token = _lasting_home.set(folder)
    try:
        yield
    finally:
        _lasting_home.reset(token)


def is_workspace() -> bool:
    """Return whether this is the project itself, and not a queued experiment's copy of it."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve() == Path.cwd().resolve()


def cache() -> Path:
    """Return the folder of decoded pictures and backbone tokens."""
    return lasting("cache")


def existing_cache() -> Path | None:
    """Return the cache, or None outside a project, where a command must leave nothing behind."""
    return cache() if PIPELINE.is_file() and cache().is_dir() else None


def is_result(name: str) -> bool:
    """Return whether a path from the project's folder is one in which a run records itself."""
    return Path(name.split("/")[0]) in (DVC_LOCK, METRICS, PLOTS)
