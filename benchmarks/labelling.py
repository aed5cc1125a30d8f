"""Playing a user on real sets: what choosing labels earns, and how far the tools can be trusted."""

from itertools import permutations

import numpy as np

from benchmarks.measure import table
from benchmarks.real_sets import real_sets
from selftaught.active_learning.pile import Pile
from selftaught.active_learning.state import LabellingState
from selftaught.core.blocks import Rows
from selftaught.core.paths import VIEW
from selftaught.dataset.user_rows import UserRows, split_images
from selftaught.evaluation.statistics import wilson_interval
from selftaught.inference.python_inputs import viewed_blocks
from selftaught.inference.training import fit_ood_detector
from selftaught.io.annotations.label_rows import LabelRow
from selftaught.io.images.view import View
from selftaught.tasks.classification.label_issues import label_issue_scores

BATCHES, SEEDS = (2, 5, 7, 10, 20), 3
CHOSEN, RANDOM, PEER = "Ours, chosen labels", "Ours, random labels", "The peer, random labels"


def chosen_order(run, size, seed):
    """Places among the training images, as `suggest` asks for them from no labels on."""
    params = run.params.model_copy(update={"seed": seed})
    pile, asked = Pile(run.feature_data(params=params), run.collection), []
    entries = split_images(run.collection, UserRows(), params).train
    names, truth = run.collection.catalog.names(entries), run.train.classes[run.train.labels]
    rows = [LabelRow(0, name, "") for name in names]  # every folder's label is withdrawn
    for _ in range(max(BATCHES)):
        for item in LabellingState(
            pile, split_images(run.collection, UserRows(rows), params)
        ).batch(size):
            asked.append(place := int(np.flatnonzero(entries == item.entry)[0]))
            rows[place] = LabelRow(0, names[place], str(truth[place]))
    return np.array(asked)


def sessions(run):
    size, scores = max(5, len(run.train.classes)), {CHOSEN: [], RANDOM: [], PEER: []}
    for seed in range(SEEDS):
        chosen = chosen_order(run, size, seed)
        drawn = np.random.default_rng(seed).permutation(len(run.train))
        ways = (chosen, run.our_score), (drawn, run.our_score), (drawn, run.peer_score)
        for each, (order, score) in zip(scores.values(), ways, strict=True):
            each.append([score(order[: size * batches]) for batches in BATCHES])
    return {name: np.mean(each, axis=0) for name, each in scores.items()}


def wrong_labels_found(run, seed):
    """Of 25 among 500, in the first 25 suspects. A quarter of the labels are test labels."""
    rng, classes = np.random.default_rng(seed), len(run.train.classes)
    some, wrong = (
        run.train.subset(rng.choice(len(run.train), 500, False)),
        rng.choice(500, 25, False),
    )
    some.labels[wrong] = (some.labels[wrong] + rng.integers(1, classes, 25)) % classes
    doubt, _ = label_issue_scores(*np.split(run.store.of(some.rows), [375]), some.labels)
    return np.isin(np.argsort(-doubt)[:25], wrong).mean()


def calibration_and_coverage(run, count, seed):
    """The expected calibration error in ten bins, and how often the interval from a spot check of
    30 images holds the accuracy on the whole test set."""
    softmax = run.shipped(run.random_labels(count, seed)).train(seed).head
    probabilities = softmax.probabilities(run.store.of(run.test.rows))
    is_right, confidence = (
        probabilities.argmax(axis=1) == run.test.labels,
        probabilities.max(axis=1),
    )
    gaps = np.bincount((10 * confidence).astype(int).clip(max=9), is_right - confidence)
    rng = np.random.default_rng(seed)
    intervals = (wilson_interval(rng.choice(is_right, 30).mean(), 30) for _ in range(200))
    covered = np.mean([low <= is_right.mean() <= high for low, high in intervals])
    return np.abs(gaps).sum() / len(is_right), covered


def unfamiliar_shares(runs):
    """Of each set's own test images, and of 40 from each of the others."""
    own, others = [], {run.name: [] for run in runs}
    judges = {run.name: fit_ood_detector(run.data(run.train)) for run in runs}
    for run in runs:
        own.append(judges[run.name].is_unfamiliar(run.store.of(run.test.rows)).mean())
    for run, other in permutations(runs, 2):
        files = [name.decode() for name in other.test.names[:: len(other.test) // 40][:40]]
        view = View.from_arrays(run.project.arrays(VIEW))
        images = np.concatenate([block for block, _, _ in viewed_blocks(files, view)])
        others[run.name].append(
            judges[run.name].is_unfamiliar(run.store.encoder.features(Rows(images))).mean()
        )
    return own, [np.mean(shares) for shares in others.values()]


def main(scratch, sets, kept):
    runs = real_sets(sets, kept)
    scores, header = [sessions(run) for run in runs], list(map(str, BATCHES))
    means = {name: np.mean([each[name] for each in scores], axis=0) for name in scores[0]}
    means["Our lead"] = means[CHOSEN] - means[PEER]
    table(("Batches", *header), ([n, *(f"{x:.1f}" for x in row)] for n, row in means.items()))
    gains = (
        [r.name, *(f"{x:+.1f}" for x in s[CHOSEN] - s[RANDOM])]
        for r, s in zip(runs, scores, strict=True)
    )
    table(("Chosen less random", *header), gains)

    def over_seeds(measure, *arguments):
        return np.array(
            [np.mean([measure(run, *arguments, s) for s in range(SEEDS)], axis=0) for run in runs]
        ).T

    (twenty, covered), (everything, _) = (
        over_seeds(calibration_and_coverage, n) for n in (20, None)
    )
    own, others = unfamiliar_shares(runs)
    rows = {
        "Wrong labels among the first 25 suspects": over_seeds(wrong_labels_found),
        "Other sets' images called unfamiliar": others,
        "Its own called unfamiliar": own,
        "Calibration error, 20 labels a class": twenty,
        "Calibration error, all labels": everything,
        "Intervals that hold the accuracy": covered,
    }
    shown = (
        [name, *(f"{100 * x:.1f}" for x in (np.mean(row), *row))] for name, row in rows.items()
    )
    table(("%", "Mean", *(run.name for run in runs)), shown)
