"""From features and labels to the classifier."""

import numpy as np

from selftaught.classifier.learner import Learner
from selftaught.classifier.softmax import SoftmaxTrainer
from selftaught.core.arrays import Integers
from selftaught.features.store import FeatureStore
from selftaught.labels.sets import Pool
from selftaught.project.params import Params


def trainer_for(params: Params, classes: int) -> SoftmaxTrainer:
    """The classifier, as it learns from labels alone."""
    return SoftmaxTrainer(classes, params.softmax_weight_decay, params.softmax_max_iter)


def learner_for(
    store: FeatureStore, pool: Pool, rows: Integers, labels: Integers, params: Params
) -> Learner:
    """The classifier that ships, for the `labels` of some `rows` of the images."""
    trainer = trainer_for(params, int(labels.max()) + 1)
    graph = pool.graph(params.seed)
    if not params.spread_labels or np.isin(graph, rows).all():
        return Learner(store.of(rows), np.arange(len(rows)), labels, trainer)

    everything = np.concatenate([graph, np.setdiff1d(rows, graph)])
    order = np.argsort(everything, kind="stable")
    places, features = order[everything.searchsorted(rows, sorter=order)], store.of(everything)
    from selftaught.classifier.spreading import Spreader  # SciPy's sparse arrays import slowly

    return Learner(features, places, labels, trainer, Spreader(features, trainer, params.seed))
