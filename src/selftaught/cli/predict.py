"""`selftaught predict`."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from selftaught.cli.models import chosen_model
from selftaught.core.dask_cluster import available_workers
from selftaught.core.errors import UserError, warn
from selftaught.core.storage import atomic_path, write_csv
from selftaught.inference.answers import Answers
from selftaught.inference.model import Model
from selftaught.inference.overlays import LARGEST_SIDE, draw_answer
from selftaught.io.images.picture_files import read_picture
from selftaught.io.images.source import open_source
from selftaught.io.images.stack import Picture
from selftaught.io.images.view import EVERY_PAGE
from selftaught.serving.output_folder import folder_name
from selftaught.tasks.answer import Answer


def predict(
    images: Sequence[Path], details: bool, scores: bool, maps: Path | None, **choice: Any
) -> None:
    model = chosen_model(**choice)
    every_page = model.view.page == EVERY_PAGE
    sources = (
        open_source(p, with_labels=False, with_masks=True, leave_out=maps, every_page=every_page)
        for p in images
    )
    entries = [entry for source in sources for entry in source.entries]
    if not (scores or model.ood_detector):
        warn("The model is too old to tell unfamiliar images. Train it again for that column.")
    if maps and not model.predictor.has_maps(model.encoder):
        raise UserError("--maps: this model has none. It needs a backbone, normal_class, or marks.")
    if maps and not all(isinstance(entry, Picture) for entry in entries):
        raise UserError("--maps: needs picture files. Save the arrays' images as PNG.")
    columns = model.predictor.columns(details)

    def rows(answer: Answer) -> Iterator[Sequence[object]]:
        if scores:
            yield answer.name, *map(_cell, answer.probabilities.tolist())
        else:
            yield from (
                [answer.name, *(_cell(r[c]) for c in columns)] for r in answer.rows(details)
            )

    write_csv(sys.stdout, [("file", *(model.classes.tolist() if scores else columns))])
    taken = Counter[str]()
    with available_workers() as workers:
        for block in (answers := Answers(model, entries, workers, maps=bool(maps))):
            write_csv(sys.stdout, (row for answer in block for row in rows(answer)))
            sys.stdout.flush()
            if maps:
                for answer in block:
                    _save_map(model, answer, maps / _map_name(answer.name, taken))
    answers.require_all("have no row")


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.4f}" if isinstance(value, float) else value


def _map_name(file: str, taken: Counter[str]) -> str:
    """Its ending keeps a map from replacing a picture, should both share a folder."""
    stem = folder_name(Path(file).stem)
    taken[stem.casefold()] += 1
    return f"{stem}.map{f'-{n}' if (n := taken[stem.casefold()]) > 1 else ''}.png"


def _save_map(model: Model, answer: Answer, path: Path) -> None:
    picture = read_picture(answer.name, LARGEST_SIDE, model.view.page)
    with atomic_path(path) as partial:
        sheet = draw_answer(answer, picture.bytes(model.view.pixel_range), picture.size)
        sheet.save(partial, "png", compress_level=1)
