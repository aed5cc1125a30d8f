"""How good the labels so far have made the classifier, and whether more still help."""

from typing import Any

import numpy as np

from selftaught.advice.state import State
from selftaught.advice.tagged import TaggedState
from selftaught.core.arrays import Integers
from selftaught.core.errors import listing
from selftaught.evaluation.outlook import Outlook
from selftaught.evaluation.scores import ENOUGH_TEST_IMAGES, accuracy
from selftaught.evaluation.tagging import Tagged
from selftaught.evaluation.verdict import leading, remarks
from selftaught.heads.each_class import EachClass
from selftaught.heads.head import answers
from selftaught.heads.learner import ranks_in_class
from selftaught.heads.repeats import RepeatFinder
from selftaught.inference.model import Model
from selftaught.pipeline.training import head_rows

SETTLED = 0.02  # the share of the pile's guesses that the last third of the labels may change
NO_GAIN = 0.005
FEWEST_A_CLASS = 3


def standing(state: State) -> dict[str, Any]:
    """The accuracy is absent until there is a classifier and a test image."""
    test, params = state.test, state.pile.params
    found: dict[str, Any] = {"remarks": [], "trust": _trust(len(test), len(state.spot_check()))}
    metrics = {"accuracy_by_file": 0.0}
    if state.model and test:
        metrics, recalls = _measured(state, state.model)
        name = leading(metrics)
        share, *interval = (metrics[name + end] for end in ("", "_low", "_high"))
        title = name.replace("_", " ")
        found["headline"] = {
            "name": title,
            "share": share,
            "interval": interval,
            "count": len(test),
        }
        found["recalls"] = [[name, *recalls.get(name, (None, 0))] for name in test.classes.tolist()]
        found["remarks"] = remarks(metrics)
        if params.spread_labels and params.classifier == "softmax":
            found["remarks"].append("Training also spreads the labels, which usually does better.")
    if params.normal is not None:
        found["remarks"].append("This only names the classes. Finish tests the whole inspection.")
    advice, view = _advice(state, metrics.get("accuracy_by_file", 0))
    return found | {"advice": advice, "next": view}


def _measured(state: State, model: Model) -> tuple[dict[str, float], dict[Any, tuple[Any, Any]]]:
    """The metrics, and each class's recall and number of images."""
    test, look_alikes = state.test, state.pile.look_alikes
    probabilities = model.head.probabilities(head_rows(state.store, model.mapper, test.rows))
    if isinstance(state, TaggedState) and isinstance(model.head, EachClass):
        tagged = Tagged.of(test, probabilities, model.head.thresholds).for_new_things(
            state.ridges, state.store.of(test.rows), look_alikes(test.rows, state.train.rows)
        )
        return tagged.metrics(), {r["class"]: (r["recall"], r["images"]) for r in tagged.by_class()}
    finder = RepeatFinder(state.store.of, look_alikes, state.train)
    outlook = Outlook.of(probabilities.argmax(axis=1), test, finder)
    return outlook.metrics(), {name: (recall, count) for name, recall, count in outlook.by_class()}


def _trust(tested: int, unchecked: int) -> str:
    """What the test set lacks, if anything, and what can be done about that."""
    if tested >= ENOUGH_TEST_IMAGES:
        return ""
    if unchecked:
        more = min(unchecked, ENOUGH_TEST_IMAGES - tested)
        state = "Too few test images to rely on." if tested else "No accuracy yet."
        return f"{state} Label {more:,}{' more' * bool(tested)} in the spot check below."
    if tested:
        return (
            f"All {tested:,} test images are checked. That is few, so go by the interval. "
            "Only more images in the pile can narrow it."
        )
    return (
        "This project keeps no images for testing, so its accuracy is unknown. To keep some, set "
        "split_method to by_content and test_fraction to 0.25 in params.yaml."
    )


def _advice(state: State, now: float) -> tuple[str, str]:
    """Whether more training labels would help, and the view to go on with."""
    labels, learner = state.train.labels, state.learner
    if not state.is_open.any():
        if state.obstacle:
            return "All training images have one class. Give some another in Browse.", "browse"
        return "Every training image has a label, so only new images can improve it.", "finish"
    if state.obstacle:
        return state.obstacle, "label" if state.train.has_several else "groups"
    sizes = (
        np.sum(state.train.states == 1, axis=0) if state.train.has_several else np.bincount(labels)
    )
    if len(rare := state.train.classes[sizes < FEWEST_A_CLASS]):
        told = f"fewer than {FEWEST_A_CLASS} training images are {listing(rare, 3)}"
        return (
            f"More labels will help: {told}. If there are more, M finds images like one.",
            "label",
        )

    if state.train.has_several:
        return "For a class that it often misses, label more images, and mark the thing.", "label"
    if not learner or state.scores is None:
        return "Good parts alone give a model. Label some defects to have them named.", "oddest"

    earlier = _earlier(state)
    head, last = learner.fit(earlier), f"The last {len(labels) - len(earlier):,} labels"
    changed = 1 - accuracy(answers(head, state.features), state.scores.argmax(axis=1))
    told, gain = f"{last} changed {changed:.0%} of the guesses", None
    if len(state.test) >= ENOUGH_TEST_IMAGES:
        gain = now - accuracy(answers(head, state.store.of(state.test.rows)), state.test.labels)
        told += f", and the accuracy by {100 * gain:+.1f} points"
    # A few test images can hide a gain, so they count only if the guesses have nearly settled too.
    if changed <= SETTLED or (gain is not None and gain <= NO_GAIN and changed <= 3 * SETTLED):
        return f"More labels have stopped helping. {told}.", "finish"
    return f"More labels are still helping. {told}.", "label"


def _earlier(state: State) -> Integers:
    """The first two thirds of each class's training labels, in the order of the table."""
    lines, labels = {entry: row.line for row, entry in state.labels.matched}, state.train.labels
    age = np.array([lines.get(entry, 0) for entry in state.split.train.tolist()])
    order = np.lexsort((ranks_in_class(labels, 0), age, labels))
    ranks = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return np.sort(order[ranks < np.bincount(labels)[labels[order]] * 2 // 3])
