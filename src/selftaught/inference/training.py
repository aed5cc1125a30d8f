"""The one way from a lesson to a model, and from stored images to its answers."""

from dataclasses import replace

import numpy as np

from selftaught.compute.blocks import Rows
from selftaught.core.arrays import Array, Floats, Integers
from selftaught.features.store import FeatureStore
from selftaught.heads.familiarity import REFERENCES, Familiarity
from selftaught.heads.ordinary import light_of
from selftaught.inference.model import Model
from selftaught.pixels.view import View
from selftaught.tasks.lesson import Effort, Fitted, Lesson, Material
from selftaught.tasks.task import Task


def trained_model(
    task: Task, lesson: Lesson, view: View, training_keys: Array | None = None
) -> tuple[Model, Fitted]:
    fitted, store = task.fit(lesson, Effort.THOROUGH), lesson.store
    model = Model(
        view,
        store.encoder,
        fitted.predictor,
        fit_familiarity(lesson),
        lesson.train.digest(store.images.ids),
        training_keys,
        task.promises(fitted.predictor, lesson.params).get("false_alarms_promised", 1.0),
        lesson.params.group_by or "",
    )
    return model, fitted


def fit_familiarity(lesson: Lesson) -> Familiarity:
    """The out-of-distribution detector, from samples of the training side and of its labels."""
    store, material, seed = lesson.store, lesson.material, lesson.params.seed
    encoder, weight = store.encoder, 1.0
    if encoder.spotter:  # its features come last, so they do not count, and they are slow
        store = FeatureStore(replace(encoder, spotter=None), store.images)
        weight = encoder.spotter.weight
    origin = encoder.embedding.origin if encoder.embedding else np.zeros_like(encoder.b)
    if "references" not in material.kept:
        material.kept["references"] = _references(material)
    rows, groups, light = material.kept["references"]
    known = Rows(lesson.train.rows).sample(REFERENCES, seed).read()
    sample = weight * store.of(rows)
    labeled = weight * store.of(known) if len(known) else sample[:0]
    return Familiarity.fit(sample, labeled, weight * origin, groups, light)


def _references(material: Material) -> tuple[Integers, Array, Floats]:
    """The rows that new images are compared with, their groups, and their light."""
    pool, seed = material.pool, material.params.seed
    likely = pool.likely(seed)
    rows = Rows(likely if len(likely) else pool.rows).sample(REFERENCES, seed).read()
    light = [light_of(block.read()) for block in material.store.images.pixels[rows].blocks()]
    return rows, material.things(rows), np.concatenate(light)
