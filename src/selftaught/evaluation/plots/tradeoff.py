"""The picture from which to choose a limit: what one kind of error costs in the other."""

from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array, Floats
from selftaught.evaluation.plots.figures import figure, shortened
from selftaught.evaluation.scores import Predictions, surest_first
from selftaught.evaluation.tagging import Tagged

MOST_CURVES = 10


def plot_sorting(path: Path, predictions: Predictions) -> None:
    is_right = predictions.labels == predictions.truth.labels
    shares, precisions, lowest = surest_first(predictions.confidence, is_right)
    step = 1 + len(shares) // 500
    with figure(path, 5, 3) as axes:
        axes.plot(100 * shares[::-step], 100 * precisions[::-step])
        for confidence in (0.6, 0.9):
            for place in np.flatnonzero(lowest >= confidence)[-1:]:
                axes.plot(
                    100 * shares[place],
                    100 * precisions[place],
                    "o",
                    label=f"--min-confidence {confidence}",
                )
        axes.set(
            xlabel="images sorted, the surest first, %",
            ylabel="right among those, %",
            xlim=(0, 102),
        )
        axes.set_title("Sorting only the sure images")
        axes.grid(alpha=0.3)
        if len(axes.lines) > 1:
            axes.legend(loc="lower left")


def plot_alarms(path: Path, oddness: Floats, is_bad: Array, is_rejected: Array) -> None:
    limits = np.append(np.unique(oddness)[::-1], 0)
    good, bad = np.sort(oddness[~is_bad]), np.sort(oddness[is_bad])
    alarms = 100 - 100 * good.searchsorted(limits, "right") / len(good)
    missed = 100 * bad.searchsorted(limits, "right") / len(bad)
    with figure(path, 5, 3.5) as axes:
        axes.plot(alarms, missed, label="each limit of oddness")
        own = 100 * is_rejected[~is_bad].mean(), 100 * np.mean(~is_rejected[is_bad])
        axes.plot(*own, "o", label="this model")
        axes.set_xscale("symlog", linthresh=5)
        axes.set_xticks(ticks := [0, 1, 2, 5, 10, 20, 50, 100], map(str, ticks))
        axes.set(
            xlabel="good parts rejected (false_alarms), %",
            ylabel="bad parts missed, %",
            xlim=(-0.2, 100),
        )
        axes.set_title(f"{len(good):,} good and {len(bad):,} bad test images")
        axes.grid(alpha=0.3)
        axes.legend(loc="upper right")


def plot_precisions(path: Path, tagged: Tagged) -> None:
    states = tagged.truth.states
    with figure(path, 5, 3.5) as axes:
        for place in np.argsort(-np.sum(states == 1, axis=0), kind="stable")[:MOST_CURVES]:
            known = states[:, place] >= 0
            if (has := states[known, place] == 1).any():
                shares, precisions, lowest = surest_first(tagged.probabilities[known, place], has)
                at = np.flatnonzero(lowest >= tagged.thresholds[place])[-1:].tolist()
                label = " " + shortened(tagged.truth.classes[place])  # a leading _ would hide it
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
