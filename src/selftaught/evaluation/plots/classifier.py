"""Plots of a classifier: confusion, precision against coverage, mistakes, label efficiency."""

from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath

import numpy as np
from matplotlib import rcParams
from matplotlib.ticker import NullLocator

from selftaught.core.arrays import Array, Bytes, Floats, Integers
from selftaught.evaluation.evaluation import Evaluation
from selftaught.evaluation.label_efficiency import CurvePoint
from selftaught.evaluation.metrics import precision_coverage_curve, promised_precisions
from selftaught.evaluation.plots.figures import (
    MAX_CLASSES_SHOWN,
    figure,
    shortened,
    show_mosaic,
    thumbnails,
)
from selftaught.io.images.packing import resized

MISTAKE_ROWS, MISTAKE_COLUMNS = 3, 7
CAPTION = 20  # letters that fit below a picture


def plot_confusion(path: Path, counts: Integers, classes: Array, title: str) -> None:
    """Draw a confusion matrix. `counts` have the true class down the rows."""
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    names = [shortened(name) for name in classes]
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


def plot_sorting(path: Path, confidence: Floats, is_right: Array, groups: Array) -> None:
    """Draw precision against coverage, when only the most confident answers are accepted."""
    shares, precisions, lowest = precision_coverage_curve(confidence, is_right)
    step = 1 + len(shares) // 500
    with figure(path, 5, 3) as axes:
        axes.plot(100 * shares[::-step], 100 * precisions[::-step])
        promised = promised_precisions(confidence, is_right, groups)
        bottom = axes.get_ylim()[0]  # the surest few promise nothing, which would flatten the rest
        axes.plot(100 * shares[::-step], 100 * promised[::-step], "k:", label="at least (95% sure)")
        axes.set_ylim(bottom=min(bottom, 100 * promised[-1]) - 1)
        for level in (0.6, 0.9):
            for index in np.flatnonzero(lowest >= level)[-1:]:
                axes.plot(
                    100 * shares[index],
                    100 * precisions[index],
                    "o",
                    label=f"--min-confidence {level}",
                )
        axes.set(
            xlabel="images sorted, the surest first, %",
            ylabel="right among those, %",
            xlim=(0, 102),
        )
        axes.set_title("Sorting only the sure images")
        axes.grid(alpha=0.3)
        axes.legend(loc="lower left")


def plot_mistakes(path: Path, evaluation: Evaluation, images: Bytes) -> None:
    """Draw the images of the worst mistakes, with captions."""
    mistakes = evaluation.worst(MISTAKE_ROWS * MISTAKE_COLUMNS)
    rows = max(1, -(-len(mistakes) // MISTAKE_COLUMNS))
    shown = thumbnails(images[[mistake.row for mistake in mistakes]])
    with figure(path, 9, 1.9 * rows) as axes:
        show_mosaic(axes, _squared(shown), MISTAKE_COLUMNS, gap_below=0.45)
        axes.set_title("The worst mistakes" if mistakes else "No mistakes to show")
        for cell, (_, name, actual, predicted, confidence) in enumerate(mistakes):
            caption = (
                f"is {shortened(actual, CAPTION - 3)}\n"
                f"said {shortened(predicted, CAPTION - 11)}, {confidence:.0%}\n"
                f"{shortened(PurePath(name).name, CAPTION, keep_end=True)}"
            )
            row, column = divmod(cell, MISTAKE_COLUMNS)
            axes.text(
                column + 0.48,
                row + 0.7,
                caption,
                ha="center",
                va="top",
                size=6.5,
                family=["DejaVu Sans Mono", *rcParams["font.family"]],
            )


def _squared(images: Bytes) -> Bytes:
    """Make the images square, so that there is the same room for a caption below any."""
    if not len(images) or images.shape[1] == images.shape[2]:
        return images
    return np.array([resized(image, 96, 96) for image in images])


def plot_pairs(path: Path, pairs: Integers, images: Bytes, title: str) -> None:
    """Draw test images above their near duplicates in training. `pairs` are rows (pairs, 2)."""
    with figure(path, max(6, 0.85 * len(pairs)), 1.8) as axes:
        show_mosaic(axes, images[pairs.T.ravel()], len(pairs))
        axes.set_yticks([0.5, 1.5], ["test", "training"])
        axes.set_title(title)


def plot_nothing(path: Path, reason: str) -> None:
    """Draw only the reason why there is no plot, since DVC needs every picture of a stage."""
    with figure(path, 4, 0.1) as axes:
        axes.set_title(reason)
        axes.set_axis_off()


def plot_label_efficiency(
    path: Path,
    curves: Mapping[str, Sequence[CurvePoint]],
    with_spreading: float | None,
    measure: str,
) -> None:
    """Draw learning curves: the `measure` against the number of labels."""
    with figure(path, 5.8, 3.5) as axes:
        for name, points in curves.items():
            counts = [point.labels_per_class for point in points]
            axes.plot(counts, [100 * point.accuracy for point in points], "o-", label=name)
            lowest, highest = [100 * p.lowest for p in points], [100 * p.highest for p in points]
            axes.fill_between(counts, lowest, highest, alpha=0.15)
        if with_spreading is not None:
            label = "this run, with unlabeled images"
            axes.plot(counts[-1], 100 * with_spreading, "*", markersize=14, label=label)
        axes.set_xscale("log")
        ticks = [p for p in points[:-1] if 2 * p.labels_per_class < counts[-1]] + list(points[-1:])
        texts = [f"{p.labels_per_class:,}\n({p.labels:,})" for p in ticks]
        axes.set_xticks([p.labels_per_class for p in ticks], texts)
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set(xlabel="labels a class, at most (and in all)", ylabel=f"{measure}, %")
        axes.set_title("Mean and range over draws of the labels")
        axes.grid(alpha=0.3)
        axes.legend(loc="best")
