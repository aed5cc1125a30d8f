"""From features and the labels of good parts to a model that inspects."""

from statistics import NormalDist

import numpy as np

from selftaught.compute.blocks import Rows
from selftaught.core.arrays import Array, Floats, Integers
from selftaught.dataset.sets import LabeledSet
from selftaught.features.bank import Bank
from selftaught.heads.learner import ranks_in_class
from selftaught.tasks.inspection.defect_names import Labeled, fit_names
from selftaught.tasks.inspection.good_parts import Examples
from selftaught.tasks.inspection.limits import limit_for, things_needed
from selftaught.tasks.inspection.predictor import NEVER, ODD, Inspector, leads
from selftaught.tasks.lesson import Effort, Fitted, Lesson

SHARES = {Effort.THOROUGH: 1.0, Effort.QUICK: 0.15}
MOST_GOOD, MOST_DEFECTS, MOST_GUESSED = 300, 150, 60  # images that are scanned
MOST_SPOTS = 2000
HEAVY_TAIL = 1.5  # the oddest good parts lie this much farther out than a bell curve has them
FAINT_LIKENESS, LAXITY = 0.2, 0.7


def inspection_classes(train: LabeledSet) -> Array:
    return np.array(list(dict.fromkeys([*train.classes.tolist(), ODD])))


def fit(lesson: Lesson, effort: Effort) -> Fitted:
    store, train, params = lesson.store, lesson.train, lesson.params
    classes, rate = inspection_classes(train).tolist(), params.false_alarms
    normal = classes.index(params.normal)
    examples = Examples(lesson, train.labels == normal, SHARES[effort])
    banks, groups = examples.banks(params.ignore_regions), examples.groups

    good, defects = examples.sample(MOST_GOOD), np.flatnonzero(~examples.is_good)
    in_turns = np.argsort(ranks_in_class(train.labels[defects], params.seed), kind="stable")
    held = np.append(good, defects[in_turns[: examples.scaled(MOST_DEFECTS)]])
    guessed = np.arange(len(train), len(examples.rows))
    scanned = np.append(held, guessed[: examples.scaled(MOST_GUESSED) if len(defects) else 0])
    oddness, oddest = examples.scan(banks, examples.rows[scanned])

    X, labels = store.of(examples.rows), np.append(train.labels, np.full(len(guessed), normal))
    known, decay = Labeled(labels, groups, normal), params.softmax_weight_decay
    names = fit_names(X, known, scanned, oddest, len(classes), decay)

    # With labeled defects, a part can be rejected in two ways, which share the rate.
    things, share = len(set(groups[good])), rate / (2 if len(defects) else 1)
    limit, promised = limit_for(oddness[: len(good)], things, share)
    is_short, lead = things < things_needed(share), NEVER
    if is_short and len(guessed):
        limit = max(limit, _limit_by_pile(examples, banks, share))
    if len(defects):
        # Of too few good parts the worst is often a fluke, which would overrule most names.
        by_name = min(0.5, rate + 2 / (things + 1)) if is_short else share
        lead, more = limit_for(leads(names.left_out[: len(good)], normal), things, by_name)
        lead, promised = max(0, lead), promised + more
    promised = min(1, promised) if things > 1 else 1  # a single part cannot be left out

    spots, kept = (
        store.encoder.named(X)["spot"],
        Rows(defects).sample(MOST_SPOTS, params.seed).read(),
    )
    cosines = np.where(groups[held, None] == groups[kept], -1, spots[held] @ spots[kept].T)
    nearest = cosines.max(axis=1, initial=-1)
    likeness = _likeness(nearest[len(good) :], labels[defects], groups[defects])
    head = Inspector(
        np.array(classes),
        banks,
        names.of_places,
        names.of_image,
        normal,
        classes.index(ODD),
        limit,
        lead,
        spots[kept],
        likeness,
        things,
        promised,
    )
    left_out = head.decided(names.left_out[: len(held)], oddness[: len(held)], nearest >= likeness)
    return Fitted(head, held, left_out)


def _limit_by_pile(examples: Examples, banks: list[Bank], rate: float) -> float:
    """A few good labels would set it far too low. The pile's calmer half shows how far good parts
    spread, if most of it is good. A higher limit keeps any promise."""
    rows = Rows(examples.unlabeled[0]).sample(examples.scaled(100), examples.seed).read()
    low, middle = np.log(np.quantile(examples.scan(banks, rows).oddness, (0.1, 0.5)))
    reach = HEAVY_TAIL * NormalDist().inv_cdf(1 - rate) / NormalDist().inv_cdf(0.9)
    return float(np.exp(middle + reach * (middle - low)))


def _likeness(left_out: Floats, labels: Integers, groups: Array) -> float:
    """How like a labeled defect another of a known kind is, at least."""
    if not len(labels):
        return NEVER
    has_examples = len(set(zip(labels.tolist(), groups.tolist(), strict=True))) >= 3 * len(
        set(labels)
    )
    return LAXITY * float(np.quantile(left_out, 0.05)) if has_examples else FAINT_LIKENESS
