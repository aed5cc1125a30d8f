"""The preset `few-labels`: its accuracy, what each part earns, and whether spreading is safe."""

import warnings
from collections import defaultdict
from dataclasses import replace
from itertools import chain

import numpy as np
from sklearn.neighbors import kneighbors_graph
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from benchmarks.contest import DRAWS, HEADER, SEEDS, Run, preset_row, spread_of
from benchmarks.measure import table
from selftaught.core.blocks import Rows
from selftaught.evaluation.label_efficiency import TrainTestFeatures
from selftaught.evaluation.metrics import accuracy
from tests.support.drawn import MNIST, fashion_folder, idx_arrays
from tests.support.project import Project

CONDITIONS = ("as they are", "class sizes 10:1", "a fifth strays")


def skewed(task, labeled, rng):
    """Class sizes fall geometrically 10:1, in an order drawn anew. Labeled rows all stay."""
    shares = rng.permutation(np.geomspace(1, 0.1, 10))
    train, test = (rng.random(len(y)) < shares[y] for y in (task.train_labels, task.test_labels))
    train[labeled] = True
    task = TrainTestFeatures(
        task.train[train], task.train_labels[train], task.test[test], task.test_labels[test]
    )
    return task, np.cumsum(train) - 1


def with_strays(task, labeled, rng, strays):
    """Strays take the places of unlabeled rows."""
    train = task.train.copy()
    train[rng.choice(np.setdiff1d(range(len(train)), labeled), len(strays), False)] = strays
    return replace(task, train=train), np.arange(len(train))


def few_labels(project, other_source, draws, hard_seeds):
    """Accuracies by (condition, labels a class, whether spread), with seeds 0–4 first."""
    scores = defaultdict(dict)
    other_images = Rows(idx_arrays(other_source)[0][..., None])
    for seed in reversed(range(SEEDS)):
        run = Run(project, seed)
        contest = run.learned()
        scores[CONDITIONS[0], None, False][seed] = contest.plain()
        own_draws = {count: run.draw(count, seed) for count in (1, 10, 100)}

        def record(condition, count, draw, contest, places):
            scores[condition, count, False][draw] = contest.plain(places)
            scores[condition, count, True][draw] = contest.spread(places)

        for count, places in own_draws.items():
            record(CONDITIONS[0], count, seed, contest, places)
            for draw in range(seed + SEEDS, draws if count < 100 else 0, SEEDS):
                record(CONDITIONS[0], count, draw, contest, run.draw(count, draw))

        if seed >= hard_seeds:
            continue
        rng, labeled = np.random.default_rng(seed), own_draws[100]  # which holds the smaller ones
        strays = run.store.encoder.features(other_images.sample(len(contest.task.train) // 5, seed))
        changed = (
            skewed(contest.task, labeled, rng),
            with_strays(contest.task, labeled, rng, strays),
        )
        for condition, (task, new_place) in zip(CONDITIONS[1:], changed, strict=True):
            harder = replace(contest, task=task)
            for count, places in own_draws.items():
                record(condition, count, seed, harder, new_place[places])
    return run, {key: [by_draw[d] for d in sorted(by_draw)] for key, by_draw in scores.items()}


def rivals(run, draw_count, quick):
    """With 10 labels a class, on the same draws as the preset."""
    draws = [run.draw(10, draw) for draw in range(draw_count)]
    pixels = run.pixels()
    for name, contest in (("Pixels", pixels), ("Untrained filters", run.untrained())):
        yield name, [contest.plain(places) for places in draws]
        yield f"{name}, spread", [contest.spread(places) for places in draws]
    if quick:  # the rest is scikit-learn's work alone
        return

    X, y, X_test, y_test = vars(pixels.task).values()
    yield "RBF SVM on pixels", [SVC(C=10).fit(X[p], y[p]).score(X_test, y_test) for p in draws]

    # LabelSpreading's own knn kernel, but searched once for all the draws.
    graph = kneighbors_graph(np.vstack([X, X_test]), 7, include_self=True)
    model = LabelSpreading(lambda *_: graph.copy(), alpha=0.99, max_iter=100, tol=0)

    def transduce(places):
        known = np.full(graph.shape[0], -1)
        known[places] = y[places]
        with warnings.catch_warnings(action="ignore"):  # it always uses up max_iter
            guesses = model.fit(np.zeros((len(known), 1)), known).transduction_
        return accuracy(guesses[len(X) :], y_test)

    yield "`LabelSpreading` on pixels", list(map(transduce, draws))


def main(scratch, quick=False):
    draws, hard_seeds = (SEEDS, 1) if quick else (DRAWS, SEEDS)
    sources = {"MNIST": (MNIST, fashion_folder()), "Fashion-MNIST": (fashion_folder(), MNIST)}
    for name, (source, other) in sources.items():
        print(f"\n### few-labels on {name}")
        project = Project.create(scratch / name, "--preset", "few-labels", source=str(source))
        run, scores = few_labels(project, other, draws, hard_seeds)
        table(
            HEADER,
            (
                preset_row("`few-labels`", count, scores[CONDITIONS[0], count, bool(count)])
                for count in (1, 10, 100, None)
            ),
        )

        def change(condition, count, scores=scores):
            before, after = (100 * np.array(scores[condition, count, s]) for s in (False, True))
            return f"{before.mean():.1f} → {after.mean():.1f} ({(after - before).min():+.1f})"

        table(
            ("Without → with spreading (worst draw's gain)", "1 label", "10", "100"),
            ([kind, *(change(kind, count) for count in (1, 10, 100))] for kind in CONDITIONS),
        )
        ours = [
            ("Learned filters" + ", spread" * spread, scores[CONDITIONS[0], 10, spread])
            for spread in (False, True)
        ]
        rows = (
            (method, spread_of(each)) for method, each in chain(ours, rivals(run, draws, quick))
        )
        table(("10 labels a class", f"{draws} draws"), rows)
