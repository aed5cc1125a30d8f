"""The model that a command is told to use."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from selftaught.core import paths
from selftaught.inference.model import Model, open_model
from selftaught.io.images.view import page_number
from selftaught.serving.model_runner import ModelRunner

STALE_MODEL_HINT = f" or, to use it all the same, give --model {paths.MODEL}"


def chosen_model(model: Path | None, pages: int | str | None, provider: str | None) -> Model:
    """Open the given model file, or else the project's own.

    The project's own must have learned today's labels, unless it is asked for by name."""
    loaded = open_model(model or paths.MODEL, paths.existing_cache(), provider)
    if not model and paths.CATALOG.exists():
        with suppress(ModuleNotFoundError):  # the light install cannot read a project
            from selftaught.project.freshness import require_learned

            require_learned(loaded.labels_digest, STALE_MODEL_HINT)
    return replace(loaded, view=replace(loaded.view, page=page_number(pages))) if pages else loaded


def model_runner(
    model: Path | None, choose: Callable[..., Model] = chosen_model, **rest: Any
) -> ModelRunner:
    """Return a model runner that takes up whatever the user puts in the model file's place.

    A project's own model file is read only once, since every experiment rewrites it."""
    followed = None if not model or _is_pipeline_output(model) else model
    return ModelRunner(followed, partial(choose, model=model, **rest))


def _is_pipeline_output(model: Path) -> bool:
    """Return whether this is the file that some project's pipeline writes, or a link to it."""
    return any(
        (folder / "dvc.yaml").exists() and (folder / paths.MODEL).resolve() == model.resolve()
        for folder in {*model.absolute().parents, *model.resolve().parents}
    )
