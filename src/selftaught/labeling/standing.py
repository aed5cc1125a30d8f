"""How good the labels so far have made the classifier, and whether more still help."""

from typing import Any

import numpy as np

from selftaught.classifier.learner import ranks_in_class
from selftaught.core.arrays import Integers
from selftaught.evaluation.scores import (
    ENOUGH_TEST_IMAGES,
    Predictions,
    accuracy,
    wilson_interval,
)
from selftaught.labeling.state import State

SETTLED = 0.02  # the share of the pile's guesses that the last third of the labels may change
NO_GAIN = 0.005
FEWEST_A_CLASS = 3


def standing(state: State) -> dict[str, Any]:
    """The accuracy is absent until there is a classifier and a test image."""
    test, softmax = state.test, state.softmax
    found: dict[str, Any] = {"tested": len(test), "enough": ENOUGH_TEST_IMAGES}
    if softmax and test:
        predictions = Predictions(test, softmax.probabilities(state.pile.store.of(test.rows)))
        found["accuracy"] = predictions.accuracy
        found["interval"] = wilson_interval(predictions.accuracy, len(test))
        recalls = {name: (float(recall), count) for name, recall, count in predictions.by_class()}
        found["classes"] = [[name, *recalls.get(name, (None, 0))] for name in test.classes.tolist()]
    return found | {"advice": _advice(state, found.get("accuracy", 0))}


def _advice(state: State, now: float) -> str:
    labels, learner = state.train.labels, state.learner
    if not learner or state.scores is None:
        return "Label images of at least two classes first."
    if np.bincount(labels).min() < FEWEST_A_CLASS:
        return (
            f"More labels will help: some classes have fewer than {FEWEST_A_CLASS} to learn from."
        )

    earlier = _earlier(state)
    softmax, last = learner.fit(earlier), f"The last {len(labels) - len(earlier):,} labels"
    changed = 1 - accuracy(softmax.predict(state.pile.features), state.scores.argmax(axis=1))
    told, gain = f"{last} changed {changed:.0%} of the guesses", None
    if len(state.test) >= ENOUGH_TEST_IMAGES:
        gain = now - accuracy(
            softmax.predict(state.pile.store.of(state.test.rows)), state.test.labels
        )
        told += f", and the accuracy by {100 * gain:+.1f} points"
    # A few test images can hide a gain, so they count only if the guesses have nearly settled too.
    if changed <= SETTLED or (gain is not None and gain <= NO_GAIN and changed <= 3 * SETTLED):
        return f"More labels have stopped helping. {told}."
    return f"More labels are still helping. {told}."


def _earlier(state: State) -> Integers:
    """The first two thirds of each class's training labels, in the order of the table."""
    lines, labels = {entry: row.line for row, entry in state.labels.matched}, state.train.labels
    age = np.array([lines.get(entry, 0) for entry in state.split.train.tolist()])
    order = np.lexsort((ranks_in_class(labels, 0), age, labels))
    ranks = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return np.sort(order[ranks < np.bincount(labels)[labels[order]] * 2 // 3])
