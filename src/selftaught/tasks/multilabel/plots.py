"""The pictures of a model with several labels."""

from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array, Floats
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.metrics import precision_coverage_curve
from selftaught.evaluation.plots.figures import MAX_CLASSES_SHOWN, figure, shortened

MOST_CURVES = 10


def plot_findings(path: Path, truth: LabeledSet, predicted: Array, title: str) -> None:
    """Draw each class's hits, misses and false finds, from `predicted` (images, classes)."""
    states, is_found = truth.states[:, :MAX_CLASSES_SHOWN], predicted[:, :MAX_CLASSES_SHOWN]
    bars = {
        "found": is_found & (states == 1),
        "missed": ~is_found & (states == 1),
        "found wrongly": is_found & (states == 0),
    }
    rows = np.arange(states.shape[1])
    start = np.zeros(states.shape[1])
    with figure(path, 5, max(2, 0.25 * len(rows))) as axes:
        for name, cases in bars.items():
            axes.barh(rows, cases.sum(axis=0), left=start, label=name)
            start = start + cases.sum(axis=0)
        axes.set_yticks(rows, list(map(shortened, truth.classes[: len(rows)])))
        axes.set(xlabel="images", title=title, ylim=(len(rows) - 0.5, -0.5))
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def plot_precisions(
    path: Path, truth: LabeledSet, probabilities: Floats, thresholds: Floats
) -> None:
    """Draw the precision-recall curves of the commonest classes."""
    states = truth.states
    with figure(path, 5, 3.5) as axes:
        for column in np.argsort(-np.sum(states == 1, axis=0), kind="stable")[:MOST_CURVES]:
            known = states[:, column] >= 0
            has = states[known, column] == 1
            if has.any():
                shares, precisions, lowest = precision_coverage_curve(
                    probabilities[known, column], has
                )
                at = np.flatnonzero(lowest >= thresholds[column])[-1:].tolist()
                label = " " + shortened(truth.classes[column])  # a leading _ would hide it
                axes.plot(
                    100 * shares * precisions / has.mean(),
                    100 * precisions,
                    "o-",
                    markevery=at,
                    label=label,
                )
        axes.set(
            xlabel="recall, %",
            ylabel="precision, %",
            title="Each class, with a dot at its threshold",
        )
        axes.set(xlim=(0, 102), ylim=(0, 102))
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
