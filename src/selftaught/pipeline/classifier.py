"""From features and labels to the classifier."""

import numpy as np

from selftaught.compute.blocks import Rows
from selftaught.compute.statistics import class_weights
from selftaught.config.params import Params
from selftaught.core.arrays import Floats, Integers
from selftaught.dataset.sets import LabeledSet, Pool
from selftaught.features.brightness import Brightness
from selftaught.features.pixel_sources import Patches
from selftaught.features.store import FeatureStore
from selftaught.heads.familiarity import REFERENCES, Familiarity
from selftaught.heads.head import Teacher
from selftaught.heads.learner import Learner
from selftaught.heads.ridge import SHARPNESS, RidgeTrainer, probe
from selftaught.heads.self_training import MOST_IMAGES, SelfTrainer
from selftaught.heads.softmax import SoftmaxTrainer

BRIGHTNESS_LABELS, CLEARLY_LOWER = 600, 0.8


def trainer_for(params: Params, classes: int) -> SoftmaxTrainer | RidgeTrainer:
    """The classifier, as it learns from labels alone."""
    if params.classifier == "ridge":
        return RidgeTrainer(classes, params.softmax_weight_decay)
    return SoftmaxTrainer(classes, params.softmax_weight_decay, params.softmax_max_iter)


def features_for(store: FeatureStore, train: LabeledSet) -> FeatureStore:
    """Patch features get their brightness back, if that predicts left-out labels clearly better."""
    is_plain = len(train.classes) > 1 and not (train.has_several or store.encoder.spotter)
    if not (isinstance(store.encoder.source, Patches) and is_plain):
        return store
    some = train.part(Rows(np.arange(len(train))).sample(BRIGHTNESS_LABELS, 0).read())
    bright = store.with_brightness(Brightness.fit(store.images.pixels[some.rows].read()))

    def error(candidate: FeatureStore) -> float:
        solution, _ = probe(
            candidate.of(some.rows), some.labels, RidgeTrainer(len(train.classes), 3e-4)
        )
        misses = solution.left_out(some.groups) / SHARPNESS - solution.targets
        return float(class_weights(some.labels) @ np.square(misses).sum(axis=1))

    return bright if error(bright) < CLEARLY_LOWER * error(store) else store


def learner_for(store: FeatureStore, pool: Pool, train: LabeledSet, params: Params) -> Learner:
    """The classifier that ships."""
    rows, labels = train.rows, train.labels
    trainer, graph = trainer_for(params, int(labels.max()) + 1), pool.graph(params.seed)
    if not params.spread_labels or np.isin(graph, rows).all():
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


def fit_familiarity(
    store: FeatureStore, pool: Pool, labeled: Integers, params: Params
) -> Familiarity:
    rows = pool.likely(params.seed)
    sample = Rows(rows if len(rows) else pool.rows).sample(REFERENCES, params.seed).read()
    features, encoder = store.of(sample), store.encoder
    origin = encoder.embedding.origin if encoder.embedding else np.zeros_like(encoder.b)
    known = Rows(labeled).sample(REFERENCES, params.seed).read()
    return Familiarity.fit(features, store.of(known) if len(known) else features[:0], origin)
