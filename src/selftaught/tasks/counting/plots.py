"""The pictures of a model that counts."""

from pathlib import Path

import numpy as np
from matplotlib.ticker import MaxNLocator

from selftaught.evaluation.plots.figures import figure, shortened
from selftaught.tasks.detection_tally import DetectionTally

MOST_CLASSES = 10


def plot_counts(path: Path, tally: DetectionTally, title: str, as_errors: bool = False) -> None:
    """Draw a dot for each image and class, which lies on the line if its count is right."""
    shown = tally.predicted - tally.true if as_errors else tally.predicted
    with figure(path, 4, 3 if as_errors else 4) as axes:
        for label in np.argsort(-tally.true.sum(axis=0), kind="stable")[:MOST_CLASSES]:
            known = tally.is_known[:, label]
            name = " " + shortened(tally.truth.classes[label])  # a leading _ would hide it
            axes.plot(tally.true[known, label], shown[known, label], "o", alpha=0.5, label=name)
        axes.axline((0, 0), slope=0 if as_errors else 1, color="grey", linewidth=1)
        axes.set(
            xlabel="true count", ylabel="counted − true" if as_errors else "counted", title=title
        )
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        axes.grid(alpha=0.3)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
