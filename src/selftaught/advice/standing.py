"""How good the labels so far have made the classifier, and whether more still help."""

from typing import Any

import numpy as np

from selftaught.advice.state import State
from selftaught.core.arrays import Floats, Integers
from selftaught.core.errors import listing
from selftaught.evaluation.scores import ENOUGH_TEST_IMAGES, accuracy
from selftaught.evaluation.verdict import spoken
from selftaught.heads.learner import ranks_in_class
from selftaught.inference.training import stored_answers
from selftaught.tasks.lesson import Lesson
from selftaught.tasks.task import Trial

SETTLED = 0.02  # the share of the pile's guesses that the last third of the labels may change
NO_GAIN = 0.005
FEWEST_A_CLASS = 3


def standing(state: State) -> dict[str, Any]:
    """The accuracy is absent until there is a classifier and a test image."""
    test, params = state.test, state.pile.params
    found: dict[str, Any] = {"remarks": [], "trust": _trust(len(test), len(state.spot_check()))}
    if test and (predictor := state.predictor):
        answers = stored_answers(predictor, state.lesson.store, test.rows)
        judgement = state.task.judge(Trial(predictor, answers, test, state.lesson))
        verdict = state.task.verdict(figures := judgement.figures)
        found["remarks"] = [verdict.unknown] * bool(verdict.unknown) + verdict.cautions
        if not verdict.unknown:
            name = next(iter(verdict.leading))
            share, *interval = (figures[name + end] for end in ("", "_low", "_high"))
            found["headline"] = {
                "name": spoken(name),
                "share": share,
                "interval": interval,
                "count": len(test),
            }
        recalls = {row["class"]: (row["recall"], row["images"]) for row in judgement.by_class()}
        found["recalls"] = [[name, *recalls.get(name, (None, 0))] for name in test.classes.tolist()]
        if params.spread_labels or predictor.reads_places:
            found["remarks"].append(
                "This is a quick version of the model. Training takes more care."
            )
    advice, view = _advice(state)
    return found | {"advice": advice, "next": view}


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


def _advice(state: State) -> tuple[str, str]:
    """Whether more training labels would help, and the view to go on with."""
    if not state.is_open.any():
        if state.obstacle:
            return "All training images have one class. Give some another in Browse.", "browse"
        return "Every training image has a label, so only new images can improve it.", "finish"
    if state.obstacle:
        return state.obstacle, state.task.first_view(state.train)
    sizes = np.sum(state.train.presence == 1, axis=0)
    if len(rare := state.train.classes[sizes < FEWEST_A_CLASS]):
        told = f"fewer than {FEWEST_A_CLASS} training images are {listing(rare, 3)}"
        return (
            f"More labels will help: {told}. If there are more, M finds images like one.",
            "label",
        )

    if advice := state.task.advice(state.train):
        return advice

    def guesses(lesson: Lesson, features: Floats) -> Integers:
        leads = state.task.leads(lesson, features)
        assert leads is not None
        return np.asarray(leads.argmax(axis=1))

    lessons = earlier, now = state.lesson.part(_earlier(state)), state.lesson
    changed = 1 - accuracy(*(guesses(lesson, state.features) for lesson in lessons))
    last = f"The last {len(now.train) - len(earlier.train):,} labels"
    told, gain = f"{last} changed {changed:.0%} of the guesses", None
    if len(test := state.test) >= ENOUGH_TEST_IMAGES:
        before, after = (
            accuracy(guesses(each, now.store.of(test.rows)), test.labels) for each in lessons
        )
        gain = after - before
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
