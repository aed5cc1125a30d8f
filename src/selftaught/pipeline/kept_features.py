"""Keeping what the three middle stages make from one `fit` to the next: no label changes it."""

from hashlib import sha256
from pathlib import Path

import numpy as np

from selftaught.core import paths
from selftaught.core.code_version import code_digest
from selftaught.core.hashing import files_digest
from selftaught.core.params import Params
from selftaught.core.storage import save_text
from selftaught.features.backbone.weights import CONFIG, TENSORS
from selftaught.pipeline.outputs import Outputs

STAMP = Path("features.sha256")
READ = (paths.IDS, paths.VIEW, paths.UNLABELED)  # ids and the view stand for the pixels
WRITTEN = (
    *(paths.SOURCE, paths.PREPROCESSING, paths.AUTOENCODER, paths.TRAINING),
    *(*paths.LEARNED, *paths.UNTRAINED, paths.SKETCHES, paths.SKETCHED),
)
# Only the last two stages read these. A test holds that against dvc.yaml.
LATER_KEYS = {"classifier", "softmax_weight_decay", "softmax_max_iter", "false_alarms", "prepare"}


def has_features(outputs: Outputs, params: Params) -> bool:
    """Return whether the stored features are whole, and are of these images and parameters."""
    try:
        return (outputs / STAMP).read_bytes() == _digest(outputs, params).encode()
    except FileNotFoundError:
        return False


def keep_features(outputs: Outputs, params: Params) -> None:
    """Record what the features that were just stored are made of."""
    save_text(outputs / STAMP, _digest(outputs, params))


def discard_the_rest(outputs: Outputs) -> None:
    """Delete every file of a run that the next one cannot use, such as the copy of the images."""
    kept = {outputs / path for path in (STAMP, *WRITTEN)}
    for file in list(outputs.root.rglob("*")):
        if file.is_file() and file not in kept:
            file.unlink()


def _digest(outputs: Outputs, params: Params) -> str:
    files = [outputs / path for path in (*READ, *WRITTEN)]
    if params.backbone and Path(params.backbone).is_dir():
        files += [Path(params.backbone, name) for name in (CONFIG, TENSORS)]
    settings = ascii(params.model_dump(exclude=LATER_KEYS))
    parts = settings, code_digest(), np.__version__, files_digest(files)
    return sha256(" ".join(parts).encode()).hexdigest()
