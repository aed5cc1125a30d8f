"""The picture from which to choose a limit: what one kind of error costs in the other."""

from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array, Floats
from selftaught.evaluation.plots.figures import figure


def plot_alarms(path: Path, scores: Floats, is_bad: Array, is_rejected: Array) -> None:
    """Draw misses against false alarms for every threshold on the anomaly scores."""
    limits = np.append(np.unique(scores)[::-1], 0)
    good, bad = np.sort(scores[~is_bad]), np.sort(scores[is_bad])
    alarms = 100 - 100 * good.searchsorted(limits, "right") / len(good)
    missed = 100 * bad.searchsorted(limits, "right") / len(bad)
    with figure(path, 5, 3.5) as axes:
        axes.plot(alarms, missed, label="each limit of oddness")
        own = 100 * is_rejected[~is_bad].mean(), 100 * np.mean(~is_rejected[is_bad])
        axes.plot(*own, "o", label="this model")
        axes.set_xscale("symlog", linthresh=5)
        ticks = [0, 1, 2, 5, 10, 20, 50, 100]
        axes.set_xticks(ticks, map(str, ticks))
        axes.set(
            xlabel="good parts rejected (false_alarms), %",
            ylabel="bad parts missed, %",
            xlim=(-0.2, 100),
        )
        axes.set_title(f"{len(good):,} good and {len(bad):,} bad test images")
        axes.grid(alpha=0.3)
        axes.legend(loc="upper right")
