"""The one way from training data to a `Model`."""

from dataclasses import replace

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.blocks import Rows
from selftaught.features.store import FeatureStore
from selftaught.inference.drift import luminance
from selftaught.inference.model import Model
from selftaught.inference.out_of_distribution import REFERENCES, OodDetector
from selftaught.io.images.view import View
from selftaught.tasks.task import Task
from selftaught.tasks.training_data import Effort, FeatureData, Fitted, TrainingData


def trained_model(
    task: Task, data: TrainingData, view: View, training_keys: Array | None = None
) -> tuple[Model, Fitted]:
    """Fit the task and the out-of-distribution detector, and return the model with the task's
    cross-validation. `training_keys` become `Model.learned`."""
    fitted = task.fit(data, Effort.THOROUGH)
    store, encoder = data.store, data.store.encoder
    ood_detector, usual_light = None, None
    if fitted.predictor.has_own_scale:
        view = replace(view, aspect_ratios=())  # any shape will do
        light = _light(store, data.train.rows)
        usual_light = np.array([light.min(), light.max()])
    else:
        ood_detector = fit_ood_detector(data)
        if encoder.patch_scorer:  # it serves the search of the pile, and no answer needs it
            origin = ood_detector.origin / encoder.patch_scorer.weight
            ood_detector = replace(ood_detector, origin=origin)
            encoder = replace(encoder, patch_scorer=None)
    model = Model(
        view,
        encoder,
        fitted.predictor,
        ood_detector,
        data.train.digest(store.images.ids),
        training_keys,
        task.promises(fitted.predictor, data.params).get("false_alarms_promised", 1.0),
        data.params.group_by or "",
        usual_light,
    )
    return model, fitted


def fit_ood_detector(data: TrainingData) -> OodDetector:
    """Fit the out-of-distribution detector, to samples of the training side and of its labels."""
    store, feature_data = data.store, data.feature_data
    encoder = store.encoder
    # A task's own features come last, so they do not count.
    weight = encoder.patch_scorer.weight if encoder.patch_scorer else 1.0
    origin = encoder.embedding.origin if encoder.embedding else np.zeros_like(encoder.b)
    if "references" not in feature_data.kept:
        feature_data.kept["references"] = _references(feature_data)
    rows, groups, light = feature_data.kept["references"]
    known = Rows(data.train.rows).sample(REFERENCES, data.params.seed).read()
    sample = store.of(rows)
    labeled = store.of(known) if len(known) else sample[:0]
    return OodDetector.fit(sample, labeled, weight * origin, groups, light)


def _references(feature_data: FeatureData) -> tuple[Integers, Array, Floats]:
    """Return the rows that new images are compared with, their groups, and their luminance."""
    pool, seed = feature_data.pool, feature_data.params.seed
    likely = pool.labelable_rows(seed)
    rows = Rows(likely if len(likely) else pool.rows).sample(REFERENCES, seed).read()
    return rows, feature_data.infer_groups(rows), _light(feature_data.store, rows)


def _light(store: FeatureStore, rows: Integers) -> Floats:
    return np.concatenate([luminance(block.read()) for block in store.images.pixels[rows].blocks()])
