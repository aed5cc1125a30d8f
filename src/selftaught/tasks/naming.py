"""What the tasks share that give each image one name."""

from dataclasses import replace

import numpy as np

from selftaught.compute.blocks import Rows
from selftaught.core.arrays import Floats
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.baselines import Comparison, named_by_baselines
from selftaught.evaluation.verdict import Figures
from selftaught.features.store import FeatureStore
from selftaught.heads.doubts import doubts
from selftaught.heads.head import Teacher
from selftaught.heads.kinds import trainer_for
from selftaught.heads.learner import Learner
from selftaught.heads.ridge import RidgeTrainer
from selftaught.heads.self_training import MOST_IMAGES, SelfTrainer
from selftaught.heads.softmax import SoftmaxTrainer
from selftaught.tasks.lesson import Effort, Lesson
from selftaught.tasks.task import Doubt, Task, worst_first

SKEW = 0.15  # how far the largest class is above an even share, when accuracy starts to mislead


class Naming(Task):
    validated = "accuracy", "balanced_accuracy"

    def compare(
        self, lesson: Lesson, test: LabeledSet, untrained: FeatureStore, headline: str
    ) -> Comparison:
        if (classes := len(lesson.train.classes)) < 2:  # good parts alone teach no baseline
            return Comparison({}, {})
        trainer, sides = trainer_for(lesson.params, classes), (lesson.train, test)
        return named_by_baselines(
            lesson.store, untrained, sides, trainer, headline, lesson.params.seed
        )

    def leads(self, lesson: Lesson, features: Floats, *, alone: bool = False) -> Floats | None:
        if len(lesson.train.classes) < 2:
            return None
        learner = learner_for(lesson, Effort.QUICK)
        scores = (replace(learner, teacher=None) if alone else learner).fit().scores(features)
        second, best = np.split(np.sort(scores)[:, -2:], 2, axis=1)
        return np.asarray(scores - np.where(scores == best, second, best))

    def doubts(self, lesson: Lesson, test: LabeledSet) -> list[Doubt]:
        train, labels = lesson.train, np.append(lesson.train.labels, test.labels)
        if len(train.classes) < 2:
            return []
        sides = lesson.store.of(train.rows), lesson.store.of(test.rows)
        doubt, guesses = doubts(*sides, labels, train.groups)
        return worst_first(doubt, test.classes[guesses[:, None]].tolist())


def accuracy_to_go_by(figures: Figures) -> str:
    if not figures["n_test"]:
        return "accuracy"
    is_skewed = figures["majority_accuracy"] - 1 / figures["n_test_classes"] > SKEW
    return "balanced_accuracy" if is_skewed else "accuracy"


def learner_for(lesson: Lesson, effort: Effort) -> Learner:
    store, train, params, pool = lesson.store, lesson.train, lesson.params, lesson.material.pool
    rows, labels = train.rows, train.labels
    trainer = trainer_for(params, int(labels.max()) + 1, lesson.material.softmax_cost)
    graph = pool.graph(params.seed)
    # Spreading over a graph takes too long to wait for. Self-training does not.
    is_affordable = effort is Effort.THOROUGH or isinstance(trainer, RidgeTrainer)
    if not (params.spread_labels and is_affordable) or np.isin(graph, rows).all():
        return Learner(store.of(rows), np.arange(len(rows)), labels, trainer, train.groups)

    if isinstance(trainer, RidgeTrainer):
        graph = Rows(graph).sample(2 * MOST_IMAGES, params.seed).read()
    everything = np.concatenate([graph, np.setdiff1d(rows, graph)])
    order = np.argsort(everything, kind="stable")
    places, features = order[everything.searchsorted(rows, sorter=order)], store.of(everything)
    return Learner(
        features, places, labels, trainer, train.groups, _teacher(features, trainer, params.seed)
    )


def _teacher(features: Floats, trainer: SoftmaxTrainer | RidgeTrainer, seed: int) -> Teacher:
    if isinstance(trainer, RidgeTrainer):
        return SelfTrainer(features, trainer, seed)
    from selftaught.heads.spreading import Spreader  # SciPy's sparse arrays import slowly

    return Spreader(features, trainer, seed)
