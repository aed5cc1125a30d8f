"""What the tasks share that give each image one label."""

from dataclasses import replace

import numpy as np

from selftaught.core.arrays import Floats
from selftaught.core.blocks import Rows
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.baselines import Baselines, single_label_baselines
from selftaught.evaluation.summary import Figures
from selftaught.features.store import FeatureStore
from selftaught.method.ridge import RidgeTrainer
from selftaught.method.softmax import SemiSupervisedTrainer, SoftmaxTrainer
from selftaught.tasks.classification.cross_validation import ClassifierFitter, trainer_for
from selftaught.tasks.classification.invariant_training import InvariantTrainer
from selftaught.tasks.classification.label_issues import label_issue_scores
from selftaught.tasks.classification.self_training import MOST_IMAGES, SelfTrainer
from selftaught.tasks.task import LabelIssue, Task, worst_first
from selftaught.tasks.training_data import Effort, TrainingData

SKEW = 0.15  # how far the largest class is above an even share, when accuracy starts to mislead


class SingleLabelTask(Task):
    """The baselines, margins and label issues of a task with one label an image."""

    validated = "accuracy", "balanced_accuracy"

    def compare(
        self, data: TrainingData, test: LabeledSet, untrained: FeatureStore, headline: str
    ) -> Baselines:
        classes = len(data.train.classes)
        if classes < 2:  # good parts alone teach no baseline
            return Baselines({}, {})
        trainer = trainer_for(data.params, classes)
        sides = (data.train, test)
        return single_label_baselines(
            data.store, untrained, sides, trainer, headline, data.params.seed
        )

    def margins(
        self, data: TrainingData, features: Floats, *, alone: bool = False
    ) -> Floats | None:
        if len(data.train.classes) < 2:
            return None
        fitter = classifier_fitter(data, Effort.QUICK)
        if alone:
            fitter = replace(fitter, semi_supervised=None)
        scores = fitter.fit().scores(features)
        second, best = np.split(np.sort(scores)[:, -2:], 2, axis=1)
        return np.asarray(scores - np.where(scores == best, second, best))

    def label_issues(self, data: TrainingData, test: LabeledSet) -> list[LabelIssue]:
        train = data.train
        labels = np.append(data.train.labels, test.labels)
        if len(train.classes) < 2:
            return []
        sides = data.store.of(train.rows), data.store.of(test.rows)
        scores, guesses = label_issue_scores(*sides, labels, train.groups)
        return worst_first(scores, test.classes[guesses[:, None]].tolist())


def headline_metric(figures: Figures) -> str:
    """Return the name of the metric to go by: balanced accuracy if the test classes are skewed."""
    if not figures["n_test"]:
        return "accuracy"
    is_skewed = figures["majority_accuracy"] - 1 / figures["n_test_classes"] > SKEW
    return "balanced_accuracy" if is_skewed else "accuracy"


def classifier_fitter(data: TrainingData, effort: Effort) -> ClassifierFitter:
    """Return the fitter that the parameters ask for, semi-supervised if that is affordable."""
    store, train, params, pool = data.store, data.train, data.params, data.feature_data.pool
    rows, labels = train.rows, train.labels
    trainer = trainer_for(params, int(labels.max()) + 1, data.feature_data.softmax_cost)
    graph = pool.spreading_rows(params.seed)
    # Spreading over a graph takes too long to wait for. Self-training does not.
    is_affordable = effort is Effort.THOROUGH or isinstance(trainer, RidgeTrainer)
    is_spreading = params.spread_labels and is_affordable and not np.isin(graph, rows).all()
    everything, indices = rows, np.arange(len(rows))
    if is_spreading:
        if isinstance(trainer, RidgeTrainer):
            graph = Rows(graph).sample(2 * MOST_IMAGES, params.seed).read()
        everything = np.concatenate([graph, np.setdiff1d(rows, graph)])
        order = np.argsort(everything, kind="stable")
        indices = order[everything.searchsorted(rows, sorter=order)]

    def fitter_on(features: Floats) -> ClassifierFitter:
        spreader = (
            _semi_supervised_trainer(features, trainer, params.seed) if is_spreading else None
        )
        return ClassifierFitter(features, indices, labels, trainer, train.groups, spreader)

    features = store.of(everything)
    if not store.nuisance:
        return fitter_on(features)
    invariant = InvariantTrainer(
        features, store.nuisance, trainer.classes, lambda muted: fitter_on(muted).fit_labels
    )
    return ClassifierFitter(features, indices, labels, trainer, train.groups, invariant)


def _semi_supervised_trainer(
    features: Floats, trainer: SoftmaxTrainer | RidgeTrainer, seed: int
) -> SemiSupervisedTrainer:
    if isinstance(trainer, RidgeTrainer):
        return SelfTrainer(features, trainer, seed)
    from selftaught.tasks.classification.label_spreading import LabelSpreader

    return LabelSpreader(features, trainer, seed)
