"""`selftaught sort`."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from selftaught.cli.models import chosen_model
from selftaught.config.params import load_params
from selftaught.core.errors import UserError
from selftaught.core.storage import write_csv
from selftaught.formats.arrivals import arrivals
from selftaught.formats.source import open_source
from selftaught.formats.stack import Picture
from selftaught.inference.sorting import Sorter
from selftaught.pipeline.own_labels import labels_by_id
from selftaught.pipeline.project import is_project, require_project
from selftaught.pixels.view import EVERY_PAGE


def sort(
    images: Sequence[Path],
    into: Path,
    min_confidence: float,
    link: bool,
    dry_run: bool,
    watch: bool,
    **choice: Any,
) -> None:
    if not 0 <= min_confidence <= 1:
        raise UserError(f"--min-confidence: is {min_confidence:g}. Give a share from 0 to 1.")
    _check_places(images, into)
    if is_project():
        require_project()
    model = chosen_model(**choice)
    if model.view.page == EVERY_PAGE:
        raise UserError("pages: is all, but a file can only be sorted whole. Give --pages a page.")
    labels = labels_by_id(load_params()) if is_project() else {}
    exclude = load_params().patterns if is_project() else []
    is_in_source = is_project() and into.resolve().is_relative_to(
        Path(load_params().source).resolve()
    )
    sorter = Sorter(model, labels, into, min_confidence, link, dry_run, is_in_source)
    if watch:
        return _watch(sorter, images, exclude)

    pictures = _pictures(images, into, exclude, model.classes.tolist())
    write_csv(sys.stdout, [("file", "destination")] * dry_run)
    for move in sorter.sort(pictures):
        write_csv(sys.stdout, [move] * dry_run)
    print(sorter.summary(), file=sys.stderr if dry_run else sys.stdout)
    if sorter.unreadable:
        raise UserError(
            f"{sorter.unreadable:,} of the files could not be read, and were not sorted."
        )


def _watch(sorter: Sorter, folders: Sequence[Path], exclude: Sequence[str]) -> None:
    if others := [path for path in folders if not path.is_dir()]:
        raise UserError(f"--watch: {others[0]} is no folder. Give the one where files arrive.")
    print("Watching for pictures. Ctrl-C stops.", file=sys.stderr, flush=True)
    write_csv(sys.stdout, [("file", "destination")])
    with suppress(KeyboardInterrupt):
        for pictures in arrivals(folders, sorter.into, exclude, sorter.model.classes.tolist()):
            for move in sorter.sort(pictures):
                write_csv(sys.stdout, [move])
                sys.stdout.flush()
    print(sorter.summary(), file=sys.stderr)


def _check_places(given: Sequence[Path], into: Path) -> None:
    if into.exists() and not into.is_dir():
        raise UserError(f"--into: {into} is a file. Give a folder.")
    for path in (path for path in given if path.resolve().is_relative_to(into.resolve())):
        raise UserError(
            f"--into: {into} holds {path}, so it counts as sorted. Choose another folder."
        )


def _pictures(
    given: Sequence[Path], into: Path, exclude: Sequence[str], classes: Sequence[str]
) -> list[Picture]:
    pictures: dict[Path, Picture] = {}
    for path in given:
        source = open_source(
            path, with_labels=False, leave_out=into, exclude=exclude, classes=classes
        )
        for entry in source.entries:
            if not isinstance(entry, Picture):
                raise UserError(
                    f"{entry.array.name}: is no picture file. Use `selftaught predict`."
                )
            pictures.setdefault(Path(entry.path).absolute(), entry)
    return list(pictures.values())
