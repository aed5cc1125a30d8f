"""The pictures of a model that outlines."""

from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array, Integers
from selftaught.evaluation.plots.figures import figure, shortened

MOST_CLASSES = 10


def plot_areas(
    path: Path, true: Integers, found: Integers, classes: Array, title: str, as_errors: bool = False
) -> None:
    """Draw a dot for each of the areas (images, classes), which lies on the line if it is right."""
    shown = found - true if as_errors else found
    with figure(path, 4, 3 if as_errors else 4) as axes:
        for label in np.argsort(-true.sum(axis=0), kind="stable")[:MOST_CLASSES]:
            name = " " + shortened(classes[label])  # a leading _ would hide it
            axes.plot(true[:, label], shown[:, label], "o", alpha=0.5, label=name)
        axes.axline((0, 0), slope=0 if as_errors else 1, color="grey", linewidth=1)
        ylabel = "measured − true" if as_errors else "measured"
        axes.set(xlabel="true area, pixels", ylabel=ylabel, title=title)
        axes.locator_params(nbins=5)
        axes.grid(alpha=0.3)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
