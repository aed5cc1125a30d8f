"""Keeping the outputs that no label changes from one `fit` to the next: images and features."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import numpy as np
import PIL

from selftaught.core import paths
from selftaught.core.code_version import code_digest
from selftaught.core.file_state import stamp_of
from selftaught.core.hashing import files_digest
from selftaught.core.params import Params
from selftaught.core.storage import save_text
from selftaught.features.backbone.weights import CONFIG, TENSORS
from selftaught.io.images.picture_files import file_and_page
from selftaught.io.images.source import Source
from selftaught.io.images.stack import Picture
from selftaught.io.images.view import View
from selftaught.pipeline.outputs import Outputs

IMAGES_STAMP, FEATURES_STAMP = Path("images.sha256"), Path("features.sha256")
FETCHED = (paths.IMAGES, paths.IDS, paths.VIEW, paths.CATALOG, paths.SKIPPED)
READ = (paths.IDS, paths.VIEW, paths.UNLABELED)  # ids and the view stand for the pixels
WRITTEN = (
    *(paths.SOURCE, paths.PREPROCESSING, paths.AUTOENCODER, paths.TRAINING),
    *(*paths.LEARNED, *paths.UNTRAINED, paths.SKETCHES, paths.SKETCHED),
)
# Only the last two stages read these. A test holds that against dvc.yaml.
LATER_KEYS = {"classifier", "softmax_weight_decay", "softmax_max_iter", "false_alarms", "prepare"}


def images_key(sources: Sequence[Source], view: View) -> str:
    """Return a hash of all that the first stage's outputs depend on. It is empty if some images are
    in arrays, which are quick to store again."""
    entries = [entry for source in sources for entry in source.entries]
    files = [file_and_page(entry.path)[0] for entry in entries if isinstance(entry, Picture)]
    if len(files) < len(entries):
        return ""
    roots = [source.root for source in sources]
    recipe = roots, entries, [*map(stamp_of, files)], view, code_digest(), PIL.__version__
    return sha256(ascii(recipe).encode()).hexdigest()


def has_images(outputs: Outputs, key: str) -> bool:
    """Return whether the stored images are untouched, and are those of this `images_key`."""
    stamp = outputs / IMAGES_STAMP
    return (
        bool(key) and stamp.exists() and stamp.read_bytes() == _images_digest(outputs, key).encode()
    )


def keep_images(outputs: Outputs, key: str) -> None:
    """Record what the images that were just stored are made of."""
    save_text(outputs / IMAGES_STAMP, _images_digest(outputs, key))


def has_features(outputs: Outputs, params: Params) -> bool:
    """Return whether the stored features are whole, and are of these images and parameters."""
    try:
        return (outputs / FEATURES_STAMP).read_bytes() == _features_digest(outputs, params).encode()
    except FileNotFoundError:
        return False


def keep_features(outputs: Outputs, params: Params) -> None:
    """Record what the features that were just stored are made of."""
    save_text(outputs / FEATURES_STAMP, _features_digest(outputs, params))


def discard_the_rest(outputs: Outputs) -> None:
    """Delete every file of a run that the next one cannot use, such as the model."""
    kept = {outputs / path for path in (IMAGES_STAMP, FEATURES_STAMP, *FETCHED, *WRITTEN)}
    for file in list(outputs.root.rglob("*")):
        if file.is_file() and file not in kept:
            file.unlink()


def _images_digest(outputs: Outputs, key: str) -> str:
    stamps = [stamp_of(outputs / path) for path in FETCHED]
    return sha256(f"{key} {stamps}".encode()).hexdigest()


def _features_digest(outputs: Outputs, params: Params) -> str:
    files = [outputs / path for path in (*READ, *WRITTEN)]
    if params.backbone and Path(params.backbone).is_dir():
        files += [Path(params.backbone, name) for name in (CONFIG, TENSORS)]
    settings = ascii(params.model_dump(exclude=LATER_KEYS))
    parts = settings, code_digest(), np.__version__, files_digest(files)
    return sha256(" ".join(parts).encode()).hexdigest()
