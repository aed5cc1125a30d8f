"""How the classifier did."""

from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath

import numpy as np
from matplotlib.ticker import NullLocator

from selftaught.core.arrays import Bytes
from selftaught.evaluation.efficiency import Point
from selftaught.evaluation.scores import Predictions
from selftaught.plots.figures import MAX_CLASSES_SHOWN, figure, shortened, show_mosaic

MISTAKE_ROWS, MISTAKE_COLUMNS = 3, 8


def plot_confusion(path: Path, predictions: Predictions, title: str) -> None:
    counts = predictions.confusion()
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    names = [shortened(name) for name in predictions.truth.classes]
    longest = max(map(len, names))
    side = np.clip(0.45 * len(names), 3.5, 11)
    with figure(path, side, side) as axes:
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set(xlabel="predicted", ylabel="true", title=title)
        if len(names) <= MAX_CLASSES_SHOWN:
            axes.set_xticks(range(len(names)), names, rotation=90 if longest > 3 else 0)
            axes.set_yticks(range(len(names)), names)
            for row, column in np.argwhere(counts):
                colour = "white" if shares[row, column] > 0.5 else "black"
                text = str(counts[row, column])
                axes.text(column, row, text, ha="center", va="center", color=colour, size=8)


def plot_mistakes(path: Path, predictions: Predictions, images: Bytes) -> None:
    truth, places = predictions.truth, predictions.mistakes()[: MISTAKE_ROWS * MISTAKE_COLUMNS]
    rows = max(1, -(-len(places) // MISTAKE_COLUMNS))
    with figure(path, 9, 1.8 * rows) as axes:
        show_mosaic(axes, images[truth.rows[places]], MISTAKE_COLUMNS, gap_below=0.55)
        axes.set_title("The most confident mistakes" if len(places) else "No mistakes to show")
        for cell, place in enumerate(places):
            actual, said = truth.classes[[truth.labels[place], predictions.labels[place]]]
            caption = (
                f"is {shortened(actual, 14)}\n"
                f"said {shortened(said, 10)}, {predictions.confidence[place]:.0%}\n"
                f"{_file_name(truth.names[place].decode())}"
            )
            row, column = divmod(cell, MISTAKE_COLUMNS)
            axes.text(column + 0.48, row + 0.66, caption, ha="center", va="top", size=7)


def _file_name(path: str, limit: int = 19) -> str:
    """Its end, which is what tells files apart."""
    name = PurePath(path).name
    return name if len(name) <= limit else f"…{name[1 - limit :]}"


def plot_label_efficiency(
    path: Path, curves: Mapping[str, Sequence[Point]], with_spreading: float | None, measure: str
) -> None:
    with figure(path, 5.8, 3.5) as axes:
        counts: list[int] = []
        for name, points in curves.items():
            counts = [point.labels_per_class for point in points]
            axes.plot(counts, [100 * point.accuracy for point in points], "o-", label=name)
            lowest, highest = [100 * p.lowest for p in points], [100 * p.highest for p in points]
            axes.fill_between(counts, lowest, highest, alpha=0.15)
        if with_spreading is not None:
            label = "this run, with unlabeled images"
            axes.plot(counts[-1], 100 * with_spreading, "*", markersize=14, label=label)
        if counts:
            axes.set_xscale("log")
        axes.set_xticks(counts, [f"{count:,}" for count in counts])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set(xlabel="labels a class", ylabel=f"{measure}, %")
        axes.set_title("Mean and range over draws of the labels")
        axes.grid(alpha=0.3)
        axes.legend(loc="best")
