"""Raising `detail` when new marks show that the things are too small for it."""

from selftaught.config import paths
from selftaught.config.params import Params, set_param
from selftaught.dataset.split import Split
from selftaught.tasks import task_for


def suit_detail(split: Split, params: Params) -> str:
    """Returns what to tell the user, if anything has changed. No stage may do this: the features
    would then depend on the labels."""
    train, task, catalog = split.labeled_sets()[0], task_for(params), split.catalog
    shapes = catalog.sizes[catalog.files_of(split.train)]
    if not params.detail or (detail := task.detail(train, shapes, params.detail)) <= params.detail:
        return ""
    set_param("detail", detail)
    return (
        f"The things are small, so detail in {paths.PARAMS} has gone from {params.detail} to "
        f"{detail}. The images are looked at once more, and more closely."
    )
