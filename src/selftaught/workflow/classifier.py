"""From features and labels to the classifier."""

import numpy as np

from selftaught.classifier.familiarity import REFERENCES, Familiarity
from selftaught.classifier.learner import Learner, Teacher
from selftaught.classifier.ridge import RidgeTrainer
from selftaught.classifier.self_training import MOST_IMAGES, SelfTrainer
from selftaught.classifier.softmax import SoftmaxTrainer
from selftaught.core.arrays import Floats, Integers
from selftaught.core.blocks import Rows
from selftaught.features.store import FeatureStore
from selftaught.labels.sets import Pool
from selftaught.project.params import Params


def trainer_for(params: Params, classes: int) -> SoftmaxTrainer | RidgeTrainer:
    """The classifier, as it learns from labels alone."""
    if params.classifier == "ridge":
        return RidgeTrainer(classes, params.softmax_weight_decay)
    return SoftmaxTrainer(classes, params.softmax_weight_decay, params.softmax_max_iter)


def learner_for(
    store: FeatureStore, pool: Pool, rows: Integers, labels: Integers, params: Params
) -> Learner:
    """The classifier that ships, for the `labels` of some `rows` of the images."""
    trainer, graph = trainer_for(params, int(labels.max()) + 1), pool.graph(params.seed)
    if not params.spread_labels or np.isin(graph, rows).all():
        return Learner(store.of(rows), np.arange(len(rows)), labels, trainer)

    if isinstance(trainer, RidgeTrainer):
        graph = Rows(graph).sample(2 * MOST_IMAGES, params.seed).read()
    everything = np.concatenate([graph, np.setdiff1d(rows, graph)])
    order = np.argsort(everything, kind="stable")
    places, features = order[everything.searchsorted(rows, sorter=order)], store.of(everything)
    return Learner(features, places, labels, trainer, _teacher(features, trainer, params.seed))


def _teacher(features: Floats, trainer: SoftmaxTrainer | RidgeTrainer, seed: int) -> Teacher:
    if isinstance(trainer, RidgeTrainer):
        return SelfTrainer(features, trainer, seed)
    from selftaught.classifier.spreading import Spreader  # SciPy's sparse arrays import slowly

    return Spreader(features, trainer, seed)


def fit_familiarity(store: FeatureStore, pool: Pool, params: Params) -> Familiarity:
    rows = pool.likely(params.seed)
    sample = Rows(rows if len(rows) else pool.rows).sample(REFERENCES, params.seed).read()
    features, encoder = store.of(sample), store.encoder
    origin = encoder.embedding.origin if encoder.embedding else np.zeros_like(encoder.b)
    return Familiarity.fit(features, origin)
