"""The one way from a lesson to a model, and from stored images to its answers."""

from selftaught.core.arrays import Array
from selftaught.inference.model import Model
from selftaught.pixels.view import View
from selftaught.tasks.lesson import Effort, Fitted, Lesson
from selftaught.tasks.task import Task


def trained_model(
    task: Task, lesson: Lesson, view: View, training_keys: Array | None = None
) -> tuple[Model, Fitted]:
    fitted, store = task.fit(lesson, Effort.THOROUGH), lesson.store
    model = Model(
        view,
        store.encoder,
        fitted.predictor,
        lesson.familiarity(),
        lesson.train.digest(store.images.ids),
        training_keys,
        task.promises(fitted.predictor, lesson.params).get("false_alarms_promised", 1.0),
        lesson.params.group_by or "",
    )
    return model, fitted
