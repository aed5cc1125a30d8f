"""From the parameters to the files that they name, and to how their images are seen."""

import os
from pathlib import Path

from selftaught.core import paths
from selftaught.core.errors import UserError, short_list
from selftaught.core.params import Params
from selftaught.io.class_names import class_name
from selftaught.io.images.download import locate
from selftaught.io.images.source import Source, open_source
from selftaught.io.images.view import View, page_number


def has_sources(params: Params) -> bool:
    """A clone may have the model without the images, or with just the folder that held them."""
    places = Path(params.source), Path(params.unlabeled_source)
    return all(path.is_file() or (path.is_dir() and bool(os.listdir(path))) for path in places)


def open_sources(params: Params) -> list[Source]:
    """Stops at a folder that may be a new class: its images would be sorted into the others."""
    sources = read_sources(params)
    settled = {class_name(str(name)) for name in params.unlabeled_folders or ()}
    if new := [name for name in sources[0].unlisted if name not in settled]:
        raise UserError(
            f"{params.source}: is the folder {short_list(new, 5)} a class? In {paths.PARAMS}, add "
            "it to class_folders if so, and to unlabeled_folders if not."
        )
    return sources


def read_sources(params: Params) -> list[Source]:
    """The source and, if there is one, the unlabeled source. One may lie within the other."""
    given = params.source, params.unlabeled_source
    source, other = (locate(Path(path), paths.lasting("downloads")) for path in given)
    listed = params.class_folders
    classes = None if listed is None else {class_name(str(name)) for name in listed}

    def opened(path: Path, beside: Path, with_labels: bool) -> Source:
        return open_source(
            path,
            with_labels=with_labels,
            leave_out=beside,
            exclude=params.patterns,
            classes=classes,
            every_page=params.pages == "all",
            fps=params.fps,
        )

    has_other = not paths.is_same(params.unlabeled_source, paths.NO_SOURCE)
    return [opened(source, other, True), *([opened(other, source, False)] if has_other else [])]


def view_for(params: Params) -> View:
    """Of no height if `image_size` is null."""
    side = params.image_size or int(bool(params.detail))
    black_and_white = (params.pixel_range[0], params.pixel_range[1]) if params.pixel_range else None
    return View(
        side,
        side,
        3 if params.color else 1,
        pixel_range=black_and_white,
        detail=params.detail or 0,
        page=page_number(params.pages),
    )
