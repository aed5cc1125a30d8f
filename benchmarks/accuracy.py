"""The presets' accuracy, what each part earns, and whether spreading is safe.

The real stages learn each seed's features. Those do not depend on the labels, so every draw of
the labels then reuses them, with the classes that `train_softmax` runs.
"""

import warnings
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sklearn.neighbors import kneighbors_graph
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from benchmarks.drawn import MNIST, fashion_folder, idx_arrays
from benchmarks.measure import table
from benchmarks.project import Project
from selftaught.classifier.softmax import SoftmaxTrainer
from selftaught.classifier.spreading import Spreader
from selftaught.core.arrays import pixel_rows
from selftaught.core.blocks import Rows
from selftaught.data.catalog import Catalog
from selftaught.data.split import split_images
from selftaught.evaluation.efficiency import Task
from selftaught.evaluation.report import pixel_trainer, untrained
from selftaught.evaluation.scores import accuracy
from selftaught.features.encoder import Encoder
from selftaught.features.inputs import Inputs
from selftaught.project import paths
from selftaught.project.params import load_params

SEEDS, DRAWS = 5, 20
CONDITIONS = ("as they are", "class sizes 10:1", "a fifth strays")


class Run:
    """One seed's stages, up to the features, with every training label."""

    def __init__(self, project, seed):
        project.set(seed=seed, labels_per_class=None).stages(last="extract_features")
        self.project, self.params = project, load_params(project / paths.PARAMS)
        self.images = Rows(np.load(project / paths.IMAGES))
        self.train, self.test = project.arrays(paths.TRAIN), project.arrays(paths.TEST)
        self.encoder = Encoder.from_arrays(project.arrays(paths.ENCODER))
        params, classes = self.params, len(self.train["classes"])
        self.trainer = SoftmaxTrainer(classes, params.softmax_weight_decay, params.softmax_max_iter)

    def learned(self):
        test = self.encoder.features(self.images[self.test["rows"]])
        return self._contest(np.load(self.project / paths.FEATURES), test, self.trainer)

    def untrained(self):
        known, params = self.images[self.train["rows"]], self.params
        inputs = Inputs.from_arrays(self.project.arrays(paths.PREPROCESSING), known)
        encoder = untrained(self.encoder, inputs, params.seed)
        encoder = encoder.embedded(known, params.landmarks, params.seed)
        return self._contest(*map(encoder.features, self._sides()), self.trainer)

    def pixels(self):
        sides = (pixel_rows(side.read()) for side in self._sides())
        return self._contest(*sides, pixel_trainer(self.trainer.classes))

    def draw(self, count, seed):
        """The places among the training images of the labels that the split stage keeps."""
        params = self.params
        split = split_images(
            self.images.array,
            Catalog(**self.project.arrays(paths.CATALOG)),
            labeled_classes=params.labeled_classes,
            unlabeled_classes=params.unlabeled_classes,
            method=params.split_method,
            test_fraction=params.test_fraction,
            labels_per_class=count,
            seed=seed,
        )
        return np.searchsorted(self.train["rows"], split.train.rows)

    def _sides(self):
        return self.images[self.train["rows"]], self.images[self.test["rows"]]

    def _contest(self, train, test, trainer):
        task = Task(train, self.train["labels"], test, self.test["labels"])
        return Contest(task, trainer, self.params.seed)


@dataclass
class Contest:
    """Test accuracy from some of a task's labels, with and without spreading to the rest."""

    task: Task
    trainer: SoftmaxTrainer
    seed: int

    @cached_property
    def spreader(self):
        return Spreader(self.task.train, self.trainer, self.seed)

    def plain(self, places=slice(None)):
        return self.task.score(self.trainer, places)

    def spread(self, places):
        targets = self.spreader.targets(places, self.task.train_labels[places])
        softmax = self.trainer.fit_targets(self.task.train, targets)
        return accuracy(softmax.predict(self.task.test), self.task.test_labels)


def skewed(task, labeled, rng):
    """Class sizes fall geometrically 10:1, in an order drawn anew. Labeled rows all stay."""
    shares = rng.permutation(np.geomspace(1, 0.1, 10))
    train, test = (rng.random(len(y)) < shares[y] for y in (task.train_labels, task.test_labels))
    train[labeled] = True
    task = Task(
        task.train[train], task.train_labels[train], task.test[test], task.test_labels[test]
    )
    return task, np.cumsum(train) - 1


def with_strays(task, labeled, rng, strays):
    """Strays take the places of unlabeled rows."""
    train = task.train.copy()
    train[rng.choice(np.setdiff1d(range(len(train)), labeled), len(strays), False)] = strays
    return replace(task, train=train), np.arange(len(train))


def few_labels(project, other_source):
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
            for draw in range(seed + SEEDS, DRAWS if count < 100 else 0, SEEDS):
                record(CONDITIONS[0], count, draw, contest, run.draw(count, draw))

        rng, labeled = np.random.default_rng(seed), own_draws[100]  # which holds the smaller ones
        strays = run.encoder.features(other_images.sample(len(contest.task.train) // 5, seed))
        changed = (
            skewed(contest.task, labeled, rng),
            with_strays(contest.task, labeled, rng, strays),
        )
        for condition, (task, new_place) in zip(CONDITIONS[1:], changed, strict=True):
            harder = replace(contest, task=task)
            for count, places in own_draws.items():
                record(condition, count, seed, harder, new_place[places])
    return run, {key: [by_draw[d] for d in sorted(by_draw)] for key, by_draw in scores.items()}


def rivals(run):
    """With 10 labels a class, on the same draws as the preset."""
    draws = [run.draw(10, draw) for draw in range(DRAWS)]
    pixels = run.pixels()
    for name, contest in (("Pixels", pixels), ("Untrained filters", run.untrained())):
        yield name, [contest.plain(places) for places in draws]
        yield f"{name}, spread", [contest.spread(places) for places in draws]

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


def spread_of(scores):
    return f"{100 * np.mean(scores):.2f} ± {100 * np.std(scores, ddof=1):.2f}"


def preset_row(preset, labels, scores):
    many = spread_of(scores) if len(scores) == DRAWS else ""
    return preset, labels or "all", spread_of(scores[:SEEDS]), many


def exercise_rows(scratch):
    for preset in ("edges", "patches"):
        project, every, ten = Project.create(scratch / preset, "--preset", preset), [], {}
        for seed in range(SEEDS):
            run = Run(project, seed)
            contest = run.learned()
            every.append(contest.plain())
            ten |= {d: contest.plain(run.draw(10, d)) for d in range(seed, DRAWS, SEEDS)}
        yield preset_row(f"`{preset}`", None, every)
        yield preset_row(f"`{preset}`", 10, [ten[draw] for draw in range(DRAWS)])


def main(scratch):
    header = "Preset", "Labels a class", "Seeds 0–4", f"{DRAWS} draws"
    table(header, exercise_rows(scratch))

    sources = {"MNIST": (MNIST, fashion_folder()), "Fashion-MNIST": (fashion_folder(), MNIST)}
    for name, (source, other) in sources.items():
        print(f"\n### few-labels on {name}")
        project = Project.create(scratch / name, "--preset", "few-labels", source=str(source))
        run, scores = few_labels(project, other)
        table(
            header,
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
        rows = ((method, spread_of(draws)) for method, draws in (*rivals(run), *ours))
        table(("10 labels a class", f"{DRAWS} draws"), rows)
