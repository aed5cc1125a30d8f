"""Raising `detail` when new marks show that the things are too small for it."""

from collections.abc import Callable

from selftaught.core import paths
from selftaught.core.arrays import Array
from selftaught.core.params import Params, set_param
from selftaught.dataset.sets import LabeledSet
from selftaught.dataset.split import Split
from selftaught.tasks import task_for


def raise_detail(current_split: Callable[[], Split], params: Params) -> str:
    """Raise `detail` in params.yaml if the task asks for more, and return what to tell the user.

    No stage may do this: the features would then depend on the labels.
    """

    def training() -> tuple[LabeledSet, Array]:
        split = current_split()
        return split.labeled_sets()[0], split.catalog.sizes[split.catalog.files_of(split.train)]

    detail = params.detail and task_for(params).detail(training, params.detail)
    if not params.detail or not detail or detail <= params.detail:
        return ""
    set_param("detail", detail)
    return (
        f"The things are small, so detail in {paths.PARAMS} has gone from {params.detail} to "
        f"{detail}. The images are looked at once more, and more closely."
    )
