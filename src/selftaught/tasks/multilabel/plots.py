"""The pictures of a model with several labels."""

from pathlib import Path

import numpy as np

from selftaught.evaluation.metrics import precision_coverage_curve
from selftaught.evaluation.plots.figures import MAX_CLASSES_SHOWN, figure, shortened
from selftaught.tasks.multilabel.evaluation import MultilabelEvaluation

MOST_CURVES = 10


def plot_findings(path: Path, tagged: MultilabelEvaluation, title: str) -> None:
    """What stands in for the confusion matrix, with several labels."""
    states, said = tagged.truth.states[:, :MAX_CLASSES_SHOWN], tagged.said[:, :MAX_CLASSES_SHOWN]
    bars = {
        "found": said & (states == 1),
        "missed": ~said & (states == 1),
        "found wrongly": said & (states == 0),
    }
    places, start = np.arange(states.shape[1]), np.zeros(states.shape[1])
    with figure(path, 5, max(2, 0.25 * len(places))) as axes:
        for name, cases in bars.items():
            axes.barh(places, cases.sum(axis=0), left=start, label=name)
            start = start + cases.sum(axis=0)
        axes.set_yticks(places, list(map(shortened, tagged.truth.classes[: len(places)])))
        axes.set(xlabel="images", title=title, ylim=(len(places) - 0.5, -0.5))
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def plot_precisions(path: Path, tagged: MultilabelEvaluation) -> None:
    states = tagged.truth.states
    with figure(path, 5, 3.5) as axes:
        for place in np.argsort(-np.sum(states == 1, axis=0), kind="stable")[:MOST_CURVES]:
            known = states[:, place] >= 0
            if (has := states[known, place] == 1).any():
                shares, precisions, lowest = precision_coverage_curve(
                    tagged.probabilities[known, place], has
                )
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
