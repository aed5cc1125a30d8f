"""The one way from a lesson to a model, and from stored images to its answers."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from selftaught.compute.blocks import LOCAL, Rows
from selftaught.core.arrays import Integers
from selftaught.core.progress import reported
from selftaught.features.store import BLOCK_ROWS, FeatureStore
from selftaught.inference.model import Model
from selftaught.pixels.packing import unpack
from selftaught.pixels.view import View
from selftaught.tasks.answer import Answer, Size
from selftaught.tasks.lesson import Effort, Fitted, Lesson
from selftaught.tasks.predictor import Predictor, Seen
from selftaught.tasks.task import Task


def trained_model(task: Task, lesson: Lesson, view: View) -> tuple[Model, Fitted]:
    fitted, store = task.fit(lesson, Effort.THOROUGH), lesson.store
    pool, ids = lesson.material.pool, store.images.ids
    rows = np.unique(np.concatenate([lesson.train.rows, pool.rows, pool.training_side]))
    model = Model(
        view,
        store.encoder,
        fitted.predictor,
        lesson.familiarity(),
        lesson.train.digest(ids),
        np.union1d(ids[rows], pool.groups[rows] if len(pool.groups) else ids[:0]),
        task.promises(fitted.predictor, lesson.params).get("false_alarms_promised", 1.0),
    )
    return model, fitted


def stored_answers(
    predictor: Predictor, store: FeatureStore, rows: Integers, sizes: Sequence[Size] = ()
) -> list[Answer]:
    """Without maps. Without the pictures' `sizes`, places are in the stored images' pixels."""
    features, images = store.of(rows), store.images.pixels[rows]

    def answers(block: Rows) -> list[Answer]:
        places = block.read()
        own, known = images[places], [sizes[place] for place in places] if sizes else []
        if not predictor.reads_places:
            return predictor.answers(Seen(store.encoder, features[places], own, known))
        known = known or [unpack(image).shape[:2] for image in own.read()]
        found = predictor.answers(Seen(store.encoder, features[places], own, known))
        return [answer._replace(maps=None) for answer in found]

    blocks = Rows(np.arange(len(rows))).blocks(1 if predictor.reads_places else BLOCK_ROWS)
    return list(chain.from_iterable(reported("answers", LOCAL.map(answers, blocks), len(rows))))
