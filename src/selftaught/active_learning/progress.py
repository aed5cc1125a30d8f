"""The progress of active learning: the accuracy so far, the next step, and the stopping rule."""

from math import ceil
from typing import Any, NamedTuple

import numpy as np

from selftaught.active_learning.state import LabellingState
from selftaught.core.arrays import Floats, Integers, ranks_in_class
from selftaught.core.errors import short_list
from selftaught.dataset.label_assignment import TRAIN
from selftaught.dataset.split import FEWEST_GROUPS
from selftaught.dataset.test_assignment import hash_uniform
from selftaught.evaluation.metrics import ENOUGH_TEST_IMAGES, accuracy
from selftaught.evaluation.summary import Summary, spoken, tested
from selftaught.io.annotations.label_rows import id_text
from selftaught.tasks.leakage import estimate_leakage
from selftaught.tasks.predictor import stored_answers
from selftaught.tasks.task import Predictions
from selftaught.tasks.training_data import TrainingData

SETTLED = 0.02  # the share of the guesses that the last third of the labels may change
NO_GAIN = 0.005  # a rise in accuracy that counts as none
FEWEST_PER_CLASS = 3
FEWEST_GUESSES = 20  # whose changes can tell whether labels help
MAX_TEST_FRACTION = 0.5  # that is ever advised


class NextStep(NamedTuple):
    """The one action that the page recommends, and the view in which it is done."""

    text: str
    view: str = ""  # empty if it is done in the Accuracy view itself


def labelling_progress(state: LabellingState) -> dict[str, Any]:
    """Return the Accuracy view's JSON: figures, near-duplicate pairs that leak, and the next step.

    The figures are absent until there is a classifier and a test image."""
    test, split = state.test, state.split
    progress: dict[str, Any] = {"unknown": "No accuracy yet.", "figures": [], "remarks": []}
    pairs: list[list[str]] = []
    has_repeats = False
    predictor = state.predictor if test else None
    if predictor:
        answers = stored_answers(predictor, state.data.store, test.rows)
        estimate = estimate_leakage(state.task, Predictions(predictor, answers, test), state.data)
        summary = state.task.summary(estimate.figures)
        progress = summary_json(summary)
        rows = {
            row["class"]: row if summary.shows(row) else {"class": row["class"], "isFew": True}
            for row in estimate.by_class()
        }
        progress["recalls"] = [rows.get(name, {"class": name}) for name in test.classes.tolist()]
        if state.pile.params.spread_labels or predictor.needs_patches:
            progress["remarks"].append(
                "This is a quick version of the model. Training takes more care."
            )
        is_ungrouped = ~split.is_grouped[state.pile.entry_of[estimate.pairs]].all(axis=1)
        ids = state.pile.store.images.ids[estimate.pairs[is_ungrouped]]
        pairs = [list(map(id_text, pair)) for pair in ids.tolist()]
        has_repeats = len(estimate.pairs) > 0
    progress["remarks"] += split.notes
    step = _next_step(
        state, is_known=not progress["unknown"], has_pairs=bool(pairs), has_repeats=has_repeats
    )
    return progress | {"pairs": pairs, "step": step._asdict()}


def summary_json(summary: Summary) -> dict[str, Any]:
    """Return a summary's leading figures, with their intervals and cautions, for the page."""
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


def too_few_test_images(state: LabellingState) -> str:
    """Return a warning with its remedy, if even a complete spot check could give no figure."""
    split, rules = state.split, state.split.rules
    if rules.split_method != "by_content" or not rules.test_fraction:
        return ""
    # A group with a row that asks for training can never be tested on.
    is_free = ~np.isin(split.groups, split.groups[split.requested_sets == TRAIN])
    count = len(np.union1d(split.groups[is_free & split.on_test_side], state.test.groups))
    if count >= FEWEST_GROUPS:
        return ""
    lacking = FEWEST_GROUPS - count
    # Twice the expected number, since the new images draw their sides by lot.
    remedy = f"Add about {ceil(2 * lacking / rules.test_fraction):,} images of different things"
    others = np.unique(split.groups[is_free & ~split.on_test_side])
    draws = np.sort(hash_uniform(others, rules.seed))
    if len(draws) >= lacking and draws[lacking - 1] < MAX_TEST_FRACTION:
        fraction = (int(100 * draws[lacking - 1]) + 1) / 100
        remedy += f", or set test_fraction to {fraction} in params.yaml before you label more"
    return (
        f"The accuracy cannot be measured: that takes {FEWEST_GROUPS} different things to test on, "
        f"and the pile has {count} set aside. {remedy}."
    )


def _next_step(
    state: LabellingState, *, is_known: bool, has_pairs: bool, has_repeats: bool
) -> NextStep:
    """Return the most pressing step. `is_known` says that the accuracy can be measured."""
    left = int(state.is_open.sum())
    waiting = state.spot_check()
    if state.obstacle:
        if left:
            return NextStep(state.obstacle, state.task.first_view(state.train))
        return NextStep(f"{state.obstacle} Change some in Browse.", "browse")
    if count := int(np.isin(waiting, state.unfinished).sum()):
        uncounted = int(np.isin(waiting, state.labels.unfinished()).sum())
        text = (
            f"Finish {count:,} test images in the spot check below: nobody has looked for every "
            "class in them."
        )
        if uncounted:
            text += f" Until then, {uncounted:,} of them do not count."
        return NextStep(text)
    if has_pairs:
        return NextStep("Look at the pairs below, and say whether each shows one thing.")
    if warning := too_few_test_images(state):
        return NextStep(f"{warning} Or go on without knowing.", "label" if left else "finish")
    waiting = waiting[~np.isin(state.split.groups[waiting], state.test.groups)]
    if len(waiting) and (len(state.test) < ENOUGH_TEST_IMAGES or not is_known):
        more = min(len(waiting), max(ENOUGH_TEST_IMAGES - len(state.test), 12))
        amount = f"{more:,} more" if state.test else f"{more:,}"
        return NextStep(f"Label {amount} in the spot check below.")
    if count := len(state.to_finish):
        return NextStep(f"Nobody has looked for every class in {count:,} training images.", "label")
    if has_repeats:  # more labels on these would teach little, and test less
        return NextStep("The pile repeats its things. Add images of different ones.", "finish")
    if not left:
        return NextStep("Every training image has a label, so only new images can help.", "finish")
    sizes = np.sum(state.train.presence == 1, axis=0)
    rare = state.train.classes[sizes < FEWEST_PER_CLASS]
    if len(rare):
        text = f"fewer than {FEWEST_PER_CLASS} training images are {short_list(rare, 3)}"
        return NextStep(f"Label more: {text}. “Similar” on one of them finds others.", "label")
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
    return _stopping_rule(state)


def _stopping_rule(state: LabellingState) -> NextStep:
    """Say whether labels still help, by how many guesses the last third of them changed.

    A labeled image's own guess follows its label, so only the unlabeled can show a change."""

    def guesses(data: TrainingData, features: Floats) -> Integers:
        margins = state.task.margins(data, features)
        assert margins is not None
        return np.asarray(margins.argmax(axis=1))

    earlier, now = state.data.subset(_earlier_labels(state)), state.data
    earlier_guesses = guesses(earlier, state.features)[state.is_open]
    changed = 1 - accuracy(earlier_guesses, guesses(now, state.features)[state.is_open])
    n_last = len(now.train) - len(earlier.train)
    text = f"The last {n_last:,} labels changed {changed:.0%} of the guesses"
    gain = None
    if len(state.test) >= ENOUGH_TEST_IMAGES:
        test_features = now.store.of(state.test.rows)
        before = accuracy(guesses(earlier, test_features), state.test.labels)
        after = accuracy(guesses(now, test_features), state.test.labels)
        gain = after - before
        text += f", and the accuracy by {100 * gain:+.1f} points"
    # A few test images can hide a gain, so they count only if the guesses have nearly settled too.
    if changed <= SETTLED or (gain is not None and gain <= NO_GAIN and changed <= 3 * SETTLED):
        return NextStep(f"More labels have stopped helping. {text}.", "finish")
    verb = "are still helping" if gain is not None and gain > NO_GAIN else "may still help"
    return NextStep(f"More labels {verb}. {text}.", "label")


def _earlier_labels(state: LabellingState) -> Integers:
    """Return the indices of the first two thirds of each class's training labels, by line."""
    lines = {entry: row.line for row, entry in state.labels.matched}
    labels = state.train.labels
    age = np.array([lines.get(entry, 0) for entry in state.split.train.tolist()])
    order = np.lexsort((ranks_in_class(labels, 0), age, labels))
    ranks = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    class_sizes = np.bincount(labels)[labels[order]]
    return np.sort(order[ranks < class_sizes * 2 // 3])
