"""`selftaught sort`: copying pictures into class folders, once or as they arrive."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Any

from selftaught.cli.models import chosen_model, model_runner
from selftaught.core.errors import UserError, warn
from selftaught.core.params import load_params
from selftaught.core.storage import write_csv
from selftaught.inference.model import Model
from selftaught.io.images.source import open_source
from selftaught.io.images.stack import Picture
from selftaught.io.images.view import EVERY_PAGE
from selftaught.project.labels.own_labels import labels_by_id
from selftaught.project.workspace import is_project, require_project
from selftaught.serving.model_runner import ModelRunner, describe_model
from selftaught.serving.output_folder import OutputFolder
from selftaught.serving.sorting import Sorter
from selftaught.serving.stopping import interrupted_by_sigterm, until_signalled
from selftaught.serving.watcher import Watcher


def sort(
    images: Sequence[Path],
    into: Path,
    min_confidence: float,
    link: bool,
    dry_run: bool,
    watch: bool,
    fps: float | None,
    **model_options: Any,
) -> None:
    """Sort the `images` into a folder for each class, or with `watch` go on until stopped."""
    if not 0 <= min_confidence <= 1:
        raise UserError(f"--min-confidence: is {min_confidence:g}. Give a share from 0 to 1.")
    _check_target(images, into)
    if is_project():
        require_project()
    if watch:
        if fps:
            raise UserError(
                "--fps: is for videos, which --watch does not take. Sort them without it."
            )
        for path in images:
            if not path.is_dir():
                raise UserError(f"--watch: {path} is no folder. Give the one where files arrive.")
        runner = model_runner(choose=_sortable_model, **model_options)
        return _watch(runner, images, into, min_confidence, link)

    model = _sortable_model(**model_options)
    sorter = _sorter(into, min_confidence)
    sorter.as_link = link
    sorter.is_dry_run = dry_run
    pictures = _pictures(images, into, _excluded(), model.classes.tolist(), fps)
    if dry_run:
        write_csv(sys.stdout, [("file", "destination")])
    with interrupted_by_sigterm(), closing(sorter.sort(model, pictures)) as moves:
        for move in moves:
            if dry_run:
                write_csv(sys.stdout, [move])
    print(sorter.summary(), file=sys.stderr if dry_run else sys.stdout)
    if sorter.unreadable:
        raise UserError(
            f"{sorter.unreadable:,} of the files could not be read, and were not sorted."
        )


def _sortable_model(**model_options: Any) -> Model:
    model = chosen_model(**model_options)
    if model.view.page == EVERY_PAGE:
        raise UserError("pages: is all, but a file can only be sorted whole. Give --pages a page.")
    model.predictor.check_sortable()
    return model


def _excluded() -> Sequence[str]:
    return load_params().patterns if is_project() else ()


def _sorter(into: Path, min_confidence: float) -> Sorter:
    if not is_project():
        return Sorter(OutputFolder(into), {}, min_confidence)
    params = load_params()
    is_in_source = into.resolve().is_relative_to(Path(params.source).resolve())
    return Sorter(OutputFolder(into), labels_by_id(params), min_confidence, is_in_source)


def _watch(
    runner: ModelRunner, folders: Sequence[Path], into: Path, min_confidence: float, link: bool
) -> None:
    if link:
        warn("--link: is not used with --watch, since a camera may put another frame under a name.")
    sorter = _sorter(into, min_confidence)
    with until_signalled() as stop, ExitStack() as stack:
        watcher = Watcher(runner, sorter, stop)
        watcher.start(folders, _excluded(), stack)
        print(
            f"Watching for pictures, with {describe_model(runner.current())} Ctrl-C stops.",
            file=sys.stderr,
            flush=True,
        )
        for move in chain([("file", "destination")], watcher.moves()):
            write_csv(sys.stdout, [move])
            sys.stdout.flush()
    print(sorter.summary(), file=sys.stderr)


def _check_target(given: Sequence[Path], into: Path) -> None:
    if into.exists() and not into.is_dir():
        raise UserError(f"--into: {into} is a file. Give a folder.")
    for path in given:
        if path.resolve().is_relative_to(into.resolve()):
            raise UserError(
                f"--into: {into} holds {path}, so it counts as sorted. Choose another folder."
            )


def _pictures(
    given: Sequence[Path],
    into: Path,
    exclude: Sequence[str],
    classes: Sequence[str],
    fps: float | None,
) -> list[Picture]:
    pictures: dict[Path, Picture] = {}
    for path in given:
        source = open_source(
            path, with_labels=False, leave_out=into, exclude=exclude, classes=classes, fps=fps
        )
        for entry in source.entries:
            if not isinstance(entry, Picture):
                raise UserError(
                    f"{entry.array.name}: is no picture file. Use `selftaught predict`."
                )
            pictures.setdefault(Path(entry.path).absolute(), entry)
    return list(pictures.values())
