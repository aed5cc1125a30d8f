"""The training labels of a project, and what to do if they are too few."""

from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.core.params import Params
from selftaught.dataset.sets import LabeledSet
from selftaught.pipeline.outputs import outputs
from selftaught.tasks.task import Task


def load_training_set(task: Task, params: Params) -> LabeledSet:
    """Return the training set, or stop if its labels are too few for the task."""
    train = outputs.load_labeled(paths.TRAIN)
    if lack := task.missing_labels(train, params):
        raise UserError(
            f"The features are ready, but a model {lack}.\n"
            f"Run `selftaught label`, or add rows of file,label to {paths.LABELS}. "
            "Then run `dvc repro` again."
        )
    return train
