"""Measured amounts against the true ones."""

from pathlib import Path

import numpy as np
from matplotlib.ticker import MaxNLocator

from selftaught.core.arrays import Array, Integers
from selftaught.evaluation.plots.figures import figure, shortened

MOST_CLASSES = 10


def plot_amounts(
    path: Path,
    true: Integers,
    shown: Integers,
    is_known: Array,
    classes: Array,
    slope: int,
    **texts: str,
) -> None:
    """Draw a dot for each known cell of the tables (images, classes). It lies on the line with this
    `slope` if its amount is right. `texts` are the title and the axes' labels."""
    with figure(path, 4, 4 if slope else 3) as axes:
        for label in np.argsort(-true.sum(axis=0), kind="stable")[:MOST_CLASSES]:
            known = is_known[:, label]
            name = " " + shortened(classes[label])  # a leading _ would hide it
            axes.plot(true[known, label], shown[known, label], "o", alpha=0.5, label=name)
        axes.axline((0, 0), slope=slope, color="grey", linewidth=1)
        axes.set(**texts)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 4, 5], integer=True, min_n_ticks=1))
        axes.grid(alpha=0.3)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
