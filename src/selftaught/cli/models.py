"""The model that a command is told to use."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from selftaught.config import paths
from selftaught.inference.model import Model, open_model
from selftaught.line.duty import Duty
from selftaught.pixels.view import page_number

INSIST = f" or, to use it all the same, give --model {paths.MODEL}"


def chosen_model(model: Path | None, pages: int | str | None, provider: str | None) -> Model:
    """The project's own must have learned today's labels, unless it is asked for by name."""
    loaded = open_model(model or paths.MODEL, paths.existing_cache(), provider)
    if not model and paths.CATALOG.exists():
        with suppress(ModuleNotFoundError):  # the light install cannot read a project
            from selftaught.pipeline.freshness import require_learned

            require_learned(loaded.labels_digest, INSIST)
    return replace(loaded, view=replace(loaded.view, page=page_number(pages))) if pages else loaded


def on_duty(model: Path | None, choose: Callable[..., Model] = chosen_model, **rest: Any) -> Duty:
    """Whatever replaces the file later is taken by name."""
    path = model or paths.MODEL
    return Duty(path, lambda: choose(model=path, **rest), lambda: choose(model=model, **rest))
