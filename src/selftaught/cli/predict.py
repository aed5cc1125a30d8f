"""`selftaught predict`: a model's answers as CSV, and its heat maps as pictures."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from selftaught.cli.mask_folder import MaskFolder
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

MEASUREMENTS = "area", "share", "length", "width"  # which may be tiny in their unit


def predict(
    images: Sequence[Path],
    details: bool,
    scores: bool,
    maps: Path | None,
    masks: Path | None,
    fps: float | None,
    **model_options: Any,
) -> None:
    """Write the rows of each image, or with `scores` its probability for each class."""
    model = chosen_model(**model_options)
    every_page = model.view.page == EVERY_PAGE
    sources = (
        open_source(
            p, with_labels=False, with_masks=True, leave_out=maps, every_page=every_page, fps=fps
        )
        for p in images
    )
    entries = [entry for source in sources for entry in source.entries]
    if not (scores or model.ood_detector or model.predictor.has_own_scale):
        warn("The model is too old to tell unfamiliar images. Train it again for that column.")
    if maps and not model.predictor.has_maps(model.encoder):
        raise UserError("--maps: this model has none. It needs a backbone, normal_class, or marks.")
    if maps and not all(isinstance(entry, Picture) for entry in entries):
        raise UserError("--maps: needs picture files. Save the arrays' images as PNG.")
    columns = model.predictor.columns(details)
    mask_folder = MaskFolder(masks, model, entries) if masks else None

    def rows(answer: Answer) -> Iterator[Sequence[object]]:
        if scores:
            yield answer.name, *map(_cell, answer.probabilities.tolist())
        else:
            for row in answer.rows(details):
                yield [answer.name, *(_cell(row[column], column) for column in columns)]

    write_csv(sys.stdout, [("file", *(model.classes.tolist() if scores else columns))])
    taken = Counter[str]()
    with available_workers() as workers:
        answers = Answers(model, entries, workers, maps=bool(maps))
        for block in answers:
            write_csv(sys.stdout, (row for answer in block for row in rows(answer)))
            sys.stdout.flush()
            if mask_folder:
                mask_folder.save(block)
            if maps:
                for answer in block:
                    _save_map(model, answer, maps / _map_name(answer.name, taken))
    answers.require_all("have no row")


def _cell(value: object, column: str = "") -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and column in MEASUREMENTS:
        return f"{value:.6g}"
    return f"{value:.4f}" if isinstance(value, float) else value


def _map_name(file: str, taken: Counter[str]) -> str:
    """Return an unused name for a map. Its ending keeps it from replacing a picture beside it."""
    stem = folder_name(Path(file).stem)
    taken[stem.casefold()] += 1
    number = taken[stem.casefold()]
    return f"{stem}.map.png" if number == 1 else f"{stem}.map-{number}.png"


def _save_map(model: Model, answer: Answer, path: Path) -> None:
    picture = read_picture(answer.name, LARGEST_SIDE, model.view.page)
    with atomic_path(path) as partial:
        sheet = draw_answer(answer, picture.bytes(model.view.pixel_range), picture.size)
        sheet.save(partial, "png", compress_level=1)
