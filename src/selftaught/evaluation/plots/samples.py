"""A few images of each class, as the model sees them."""

from pathlib import Path

import numpy as np

from selftaught.core.arrays import Bytes, Integers
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.plots.figures import MAX_CLASSES_SHOWN, figure, shortened, show_mosaic
from selftaught.io.images.packing import as_squares, unpack

COLUMNS = 10


def plot_samples(path: Path, images: Bytes, train: LabeledSet, unlabeled: Integers) -> None:
    shown = train.classes[:MAX_CLASSES_SHOWN]
    groups = [*(train.rows[train.labels == place] for place in range(len(shown))), unlabeled]
    shape = as_squares(images[:1]).shape[1:]
    cells = np.full((len(groups), COLUMNS, *shape), 255, np.uint8)
    for cell_row, rows in zip(cells, groups, strict=True):
        chosen = rows[:: max(1, len(rows) // COLUMNS)][:COLUMNS]
        cell_row[: len(chosen)] = as_squares(images[chosen])

    names = [*map(shortened, shown), "(unlabeled)"]
    with figure(path, 0.6 * COLUMNS, 0.6 * len(groups)) as axes:
        show_mosaic(axes, cells.reshape(-1, *shape), COLUMNS)
        axes.set_yticks(np.arange(len(groups)) + 0.5, names)
        height, width, _ = unpack(images[unlabeled[0]]).shape
        axes.set_title(
            f"What the model sees: {'about ' * (images.ndim == 3)}{width}×{height} pixels"
        )
