"""How good the labels so far have made the classifier, and the one thing to do next."""

from typing import Any, NamedTuple

import numpy as np

from selftaught.active_learning.state import LabellingState
from selftaught.core.arrays import Floats, Integers, ranks_in_class
from selftaught.core.errors import short_list
from selftaught.evaluation.metrics import ENOUGH_TEST_IMAGES, accuracy
from selftaught.evaluation.summary import Summary, spoken, tested
from selftaught.io.annotations.label_rows import id_text
from selftaught.tasks.leakage import estimate_leakage
from selftaught.tasks.predictor import stored_answers
from selftaught.tasks.task import Predictions
from selftaught.tasks.training_data import TrainingData

SETTLED = 0.02  # the share of the guesses that the last third of the labels may change
NO_GAIN = 0.005
FEWEST_A_CLASS = 3
FEWEST_GUESSES = 20  # whose changes can tell whether labels help


class NextStep(NamedTuple):
    text: str
    view: str = ""  # of the page. Empty if it is done in Accuracy itself


def labelling_progress(state: LabellingState) -> dict[str, Any]:
    """The figures are absent until there is a classifier and a test image."""
    test, params, split = state.test, state.pile.params, state.split
    found: dict[str, Any] = {"unknown": "No accuracy yet.", "figures": [], "remarks": []}
    pairs, has_repeats = list[list[str]](), False
    if test and (predictor := state.predictor):
        answers = stored_answers(predictor, state.data.store, test.rows)
        evaluation = estimate_leakage(state.task, Predictions(predictor, answers, test), state.data)
        found = shown(summary := state.task.summary(evaluation.figures))
        rows = {
            row["class"]: row if summary.shows(row) else {"class": row["class"], "isFew": True}
            for row in evaluation.by_class()
        }
        found["recalls"] = [rows.get(name, {"class": name}) for name in test.classes.tolist()]
        if params.spread_labels or predictor.needs_patches:
            found["remarks"].append(
                "This is a quick version of the model. Training takes more care."
            )
        is_new = ~split.is_grouped[state.pile.entry_of[evaluation.pairs]].all(axis=1)
        ids = state.pile.store.images.ids[evaluation.pairs[is_new]]
        pairs, has_repeats = [list(map(id_text, pair)) for pair in ids.tolist()], len(is_new) > 0
    found["remarks"] += split.notes
    step = _step(
        state, is_known=not found["unknown"], has_pairs=bool(pairs), has_repeats=has_repeats
    )
    return found | {"pairs": pairs, "step": step._asdict()}


def shown(summary: Summary) -> dict[str, Any]:
    figures, remarks = summary.figures, summary.cautions
    leading = [
        {
            "name": spoken(name),
            "meaning": meaning,
            "share": figures[name],
            "interval": [figures[f"{name}_low"], figures[f"{name}_high"]],
        }
        for name, meaning in summary.leading.items()
    ]
    source = f"These come from {tested(figures)}." if leading else ""
    if leading and figures["n_test_groups"] < ENOUGH_TEST_IMAGES:
        source += " Too few to rely on: go by the interval."
    return {"unknown": summary.unknown, "figures": leading, "source": source, "remarks": remarks}


def _step(state: LabellingState, *, is_known: bool, has_pairs: bool, has_repeats: bool) -> NextStep:
    left, waiting = int(state.is_open.sum()), state.spot_check()
    if state.obstacle:
        view = state.task.first_view(state.train) if left else "browse"
        return NextStep(state.obstacle + " Change some in Browse." * (not left), view)
    if count := int(np.isin(waiting, state.unfinished).sum()):
        uncounted = int(np.isin(waiting, state.labels.unfinished()).sum())
        return NextStep(
            f"Finish {count:,} test images in the spot check below: nobody has looked for every "
            "class in them." + f" Until then, {uncounted:,} of them do not count." * bool(uncounted)
        )
    if has_pairs:
        return NextStep("Look at the pairs below, and say whether each shows one thing.")
    if len(waiting) and (len(state.test) < ENOUGH_TEST_IMAGES or not is_known):
        more = min(len(waiting), max(ENOUGH_TEST_IMAGES - len(state.test), 12))
        return NextStep(f"Label {more:,}{' more' * bool(state.test)} in the spot check below.")
    if count := len(state.to_finish):
        return NextStep(f"Nobody has looked for every class in {count:,} training images.", "label")
    if not left:
        return NextStep("Every training image has a label, so only new images can help.", "finish")
    sizes = np.sum(state.train.presence == 1, axis=0)
    if len(rare := state.train.classes[sizes < FEWEST_A_CLASS]):
        told = f"fewer than {FEWEST_A_CLASS} training images are {short_list(rare, 3)}"
        return NextStep(f"Label more: {told}. If there are more, M finds images like one.", "label")
    if advice := state.task.advice(state.train):
        return NextStep(*advice)
    if not is_known:
        remedy = "Add images of more things to the pile"
        if not (state.pile.params.test_fraction and state.split.rules.split_method == "by_content"):
            remedy = "In params.yaml, set split_method to by_content and test_fraction to 0.25"
        return NextStep(
            f"Nothing is left to test on. {remedy}, or go on without knowing.", "finish"
        )
    if left < FEWEST_GUESSES:
        return NextStep(
            f"Only {left:,} training images are left, too few to teach it much.",
            "finish",
        )
    return NextStep("Label more different things.", "label") if has_repeats else _by_progress(state)


def _by_progress(state: LabellingState) -> NextStep:
    """A labeled image's own guess follows its label, so only the others can show a change."""

    def guesses(data: TrainingData, features: Floats) -> Integers:
        margins = state.task.margins(data, features)
        assert margins is not None
        return np.asarray(margins.argmax(axis=1))

    lessons = earlier, now = state.data.part(_earlier(state)), state.data
    changed = 1 - accuracy(*(guesses(each, state.features)[state.is_open] for each in lessons))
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
        return NextStep(f"More labels have stopped helping. {told}.", "finish")
    verb = "are still helping" if gain is not None and gain > NO_GAIN else "may still help"
    return NextStep(f"More labels {verb}. {told}.", "label")


def _earlier(state: LabellingState) -> Integers:
    """The first two thirds of each class's training labels, in the order of the table."""
    lines, labels = {entry: row.line for row, entry in state.labels.matched}, state.train.labels
    age = np.array([lines.get(entry, 0) for entry in state.split.train.tolist()])
    order = np.lexsort((ranks_in_class(labels, 0), age, labels))
    ranks = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return np.sort(order[ranks < np.bincount(labels)[labels[order]] * 2 // 3])
