"""The model that a command is told to use."""

from dataclasses import replace
from pathlib import Path

from selftaught.config import paths
from selftaught.inference.model import Model, open_model
from selftaught.pixels.view import page_number


def chosen_model(model: Path | None, pages: int | str | None, provider: str | None) -> Model:
    loaded = open_model(model or paths.MODEL, paths.existing_cache(), provider)
    return replace(loaded, view=replace(loaded.view, page=page_number(pages))) if pages else loaded
