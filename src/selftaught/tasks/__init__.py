"""What a user can ask for. Each task is a folder, and all else asks it rather than which it is.

    predictor.py   `saved`, which gives a `Predictor`: the answers, their file and their ONNX graph
    task.py        `TASK`, a `Task`: what it lacks, how to fit, how to evaluate, and its words

A folder is imported only when it is chosen, and `predict` never imports a task.py.
"""

from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from selftaught.core.arrays import Array
from selftaught.core.model_parts import part_kind, part_roles
from selftaught.features.encoder import Encoder
from selftaught.features.sources import FeatureSource
from selftaught.tasks.predictor import Predictor

if TYPE_CHECKING:
    from selftaught.core.params import Params
    from selftaught.tasks.task import Task

# By the kind of head that a model file names.
FOLDERS = {
    "linear": "multiclass",
    "each_class": "multilabel",
    "inspection": "anomaly",
    "counter": "counting",
    "outliner": "segmentation",
}
TASK_FEATURES = {"pile": "anomaly.patch_scorer"}


def task_for(params: "Params") -> "Task":
    """Return the task that the parameters ask for."""
    if params.outline:
        return _task("segmentation")
    if params.count:
        return _task("counting")
    if params.normal is not None:
        return _task("anomaly")
    return _task("multilabel" if params.several_labels else "multiclass")


def task_of(predictor: Predictor) -> "Task":
    """Return the task that made this predictor."""
    return _task(FOLDERS[predictor.kind])


def saved_predictor(arrays: dict[str, Array]) -> Predictor:
    """Restore the predictor from a model file's arrays."""
    folder = part_kind(arrays, "head", FOLDERS)
    predictor: Predictor = import_module(f"{__name__}.{folder}.predictor").saved(arrays)
    return predictor


def saved_encoder(arrays: dict[str, Array], source: FeatureSource) -> Encoder:
    """Restore the encoder in a model file, with any features that a task has added to it."""
    encoder = Encoder.from_arrays(arrays, source)
    if "spotter" not in part_roles(arrays):
        return encoder
    module = part_kind(arrays, "spotter", TASK_FEATURES)
    return replace(encoder, patch_scorer=import_module(f"{__name__}.{module}").saved(arrays))


def _task(folder: str) -> "Task":
    task: Task = import_module(f"{__name__}.{folder}.task").TASK
    return task
