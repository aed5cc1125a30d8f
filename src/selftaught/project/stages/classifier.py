"""Around the classifier's training: what it needs first, and what it hands on."""

from dataclasses import replace

from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.core.params import Params
from selftaught.core.storage import load_arrays, save_arrays
from selftaught.dataset.sets import LabeledSet
from selftaught.io.images.digit import has_dark_background
from selftaught.io.images.packing import as_squares
from selftaught.io.images.view import View
from selftaught.project.stages.running import stored_images
from selftaught.tasks.task import Task
from selftaught.tasks.training_data import Fitted


def load_training_set(task: Task, params: Params) -> LabeledSet:
    train = LabeledSet(**load_arrays(paths.TRAIN))
    if lack := task.missing_labels(train, params):
        raise UserError(
            f"The features are ready, but a model {lack}.\n"
            f"Run `selftaught label`, or add rows of file,label to {paths.LABELS}. "
            "Then run `dvc repro` again."
        )
    return train


def model_view(train: LabeledSet, params: Params) -> View:
    """Prepared as digits, images that are not like MNIST's would be cropped and inverted."""
    sample = as_squares(stored_images(train.rows).sample(100, params.seed).read())
    prepare = params.prepare if has_dark_background(sample.mean(axis=3)).all() else "none"
    return replace(View.from_arrays(load_arrays(paths.VIEW)), prepare=prepare)


def report_fit(fitted: Fitted) -> None:
    save_arrays(paths.HELD_OUT, {"places": fitted.held_out, "probabilities": fitted.probabilities})
    for note in fitted.notes:
        print(note)
