"""A few images of each class, as the model sees them."""

from importlib.metadata import version
from pathlib import Path

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import Bytes, Integers
from selftaught.core.cache import Cache
from selftaught.core.code_version import code_digest
from selftaught.core.hashing import arrays_sha256
from selftaught.core.storage import atomic_path
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.plots.figures import MAX_CLASSES_SHOWN, figure, shortened, show_mosaic
from selftaught.io.images.packing import as_squares, unpack

COLUMNS = 10


def plot_samples(path: Path, images: Bytes, train: LabeledSet, unlabeled: Integers) -> None:
    """Draw a row of images for each class, and one of unlabeled images."""
    shown = train.classes[:MAX_CLASSES_SHOWN]
    rows_by_class = [*(train.rows[train.labels == label] for label in range(len(shown))), unlabeled]
    shape = as_squares(images[:1]).shape[1:]
    cells = np.full((len(rows_by_class), COLUMNS, *shape), 255, np.uint8)
    for cell_row, rows in zip(cells, rows_by_class, strict=True):
        chosen = rows[:: max(1, len(rows) // COLUMNS)][:COLUMNS]
        cell_row[: len(chosen)] = as_squares(images[chosen])

    names = [*map(shortened, shown), "(unlabeled)"]
    height, width, _ = unpack(images[unlabeled[0]]).shape
    about = "about " if images.ndim == 3 else ""  # packed images differ in shape
    title = f"What the model sees: {about}{width}×{height} pixels"

    # A project splits its images on every run, and most runs show the same ones.
    cache = Cache(paths.cache(), "samples", code_digest() + version("matplotlib"), "")
    key = arrays_sha256(cells) + ascii((names, title)).encode()
    if drawn := cache.get(key):
        with atomic_path(path) as partial:
            partial.write_bytes(drawn)
        return
    with figure(path, 0.6 * COLUMNS, 0.6 * len(rows_by_class)) as axes:
        show_mosaic(axes, cells.reshape(-1, *shape), COLUMNS)
        axes.set_yticks(np.arange(len(rows_by_class)) + 0.5, names)
        axes.set_title(title)
    cache.put([(key, path.read_bytes())])
