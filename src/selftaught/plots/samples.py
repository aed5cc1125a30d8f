"""A few images of each class, as the model sees them."""

from pathlib import Path

import numpy as np

from selftaught.core.arrays import Bytes, Integers
from selftaught.labels.sets import LabeledSet
from selftaught.plots.figures import MAX_CLASSES_SHOWN, figure, shortened, show_mosaic

COLUMNS = 10


def plot_samples(path: Path, images: Bytes, train: LabeledSet, unlabeled: Integers) -> None:
    shown = train.classes[:MAX_CLASSES_SHOWN]
    groups = [*(train.rows[train.labels == place] for place in range(len(shown))), unlabeled]
    cells = np.full((len(groups), COLUMNS, *images.shape[1:]), 255, np.uint8)
    for cell_row, rows in zip(cells, groups, strict=True):
        chosen = rows[:: max(1, len(rows) // COLUMNS)][:COLUMNS]
        cell_row[: len(chosen)] = images[chosen]

    names = [*map(shortened, shown), "(unlabeled)"]
    with figure(path, 0.6 * COLUMNS, 0.6 * len(groups)) as axes:
        show_mosaic(axes, cells.reshape(-1, *images.shape[1:]), COLUMNS)
        axes.set_yticks(np.arange(len(groups)) + 0.5, names)
        axes.set_title(f"What the model sees: {images.shape[2]}×{images.shape[1]} pixels")
