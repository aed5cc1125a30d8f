"""`selftaught report`: one page on a model, or on a record."""

import json
import subprocess
from base64 import b64encode
from io import BytesIO
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from selftaught.cli.sheets import save_sheet
from selftaught.config import paths
from selftaught.config.params import Params
from selftaught.core.errors import UserError, warn
from selftaught.evaluation.judgement import Judgement
from selftaught.evaluation.scores import ENOUGH_TEST_IMAGES, unseen_share
from selftaught.evaluation.verdict import has_repeats, percent, tested
from selftaught.inference.change import SIGNS, WINDOW
from selftaught.inference.maps import as_picture, drawn
from selftaught.inference.model import Model, open_model
from selftaught.line.record import Record
from selftaught.line.summary import summary_of
from selftaught.pipeline.examining import Examination
from selftaught.pipeline.project import project_params, start
from selftaught.pipeline.stage import stored_images
from selftaught.pixels.packing import unpack

MISTAKES, PRECISIONS = 12, (0.95, 0.99)
MOST_SPELLS = 500
EARLIER = (
    "The labels or images have changed since this model was trained. Its figures are from the "
    "test images and labels of that time."
)


def report(file: Path | None, record: Path | None) -> None:
    file = file or Path("record.html" if record else "report.html")
    if file.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{file}: is the file to write, so end its name with .html.")
    if record:
        return _of_record(file, Record(record))
    params = project_params()
    if is_earlier := _is_earlier(params):
        warn(EARLIER)
    model, figures = (
        open_model(paths.MODEL, paths.cache()),
        json.loads(paths.FIGURES.read_bytes()),
    )
    examination = Examination.load(params)
    task, estimate, train = examination.task, examination.tested, examination.lesson.train
    verdict, judgement = task.verdict(figures), estimate and estimate.judgement
    classes = estimate.by_class() if estimate else []
    # Confidences are the model's own, and on repeated shots they say nothing of new things.
    tells_confidence = not (verdict.unknown or has_repeats(figures))

    save_sheet(
        file,
        "report.html",
        lambda share: percent(share, figures),
        name=Path.cwd().name,
        model=model.id,
        is_earlier=is_earlier,
        earlier=EARLIER,
        params=params,
        purpose=task.purpose(model.predictor),
        figures=figures,
        verdict=verdict,
        has_repeats=has_repeats(figures),
        tested=tested(figures) if judgement else None,
        is_few=figures.get("n_test_groups", 0) < ENOUGH_TEST_IMAGES,
        has_groups=len(set(train.groups)) < len(train),
        classes=classes,
        untested=sorted({*train.classes.tolist()} - {row["class"] for row in classes}),
        unseen=_unseen(judgement) if judgement and tells_confidence else [],
        mistakes=[(m, _picture(model, m.row)) for m in judgement.worst(MISTAKES)]
        if judgement
        else [],
        says_where=model.predictor.says_where,
        tradeoff=_tradeoff(judgement) if judgement and tells_confidence else None,
        commit=_git("log", "-1", "--format=%H, of %cs"),
        is_committed=not _git("status", "--porcelain", "--", "dvc.lock", str(paths.METRICS)),
    )


def _of_record(file: Path, record: Record) -> None:
    record.path.stat()  # a missing file is not an empty record
    if not (summary := summary_of(record)).total.parts:
        raise UserError(f"{record.path}: has no rows yet. `sort` and `serve --record` add them.")
    save_sheet(
        file,
        "record.html",
        name=record.path.name,
        summary=summary,
        broken=record.broken,
        meanings={word: meaning for word, meaning, _ in SIGNS},
        window=WINDOW,
        most=MOST_SPELLS,
    )


def _is_earlier(params: Params) -> bool:
    """Whether the labels or images are newer than the results, as after going back to an earlier
    model. Stops unless the results belong to each other and to the settings."""
    status = start("dvc", "status", "--json", stdout=subprocess.PIPE)
    told = status.communicate()[0]
    inputs = paths.LABELS, paths.MARKS, paths.GROUPS, params.source, params.unlabeled_source
    changes = [] if status.returncode else list(chain(*json.loads(told).values()))

    def is_of_inputs(change: object) -> bool:
        names = change.get("changed deps") if isinstance(change, dict) else None
        return bool(names and all(any(paths.is_same(n, str(p)) for p in inputs) for n in names))

    if status.returncode or not (paths.PREDICTIONS.exists() and all(map(is_of_inputs, changes))):
        raise UserError("The results are not those of today's settings. Run `dvc repro`.")
    return bool(changes)


def _git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], capture_output=True, text=True).stdout.strip()


def _unseen(judgement: Judgement) -> list[tuple[float, float, float]]:
    """For each precision, the share that reaches it and the confidence that this takes."""
    confidence, is_right, groups = judgement.confidences()
    levels = PRECISIONS if len(confidence) else ()
    return [(level, *unseen_share(confidence, is_right, groups, level)) for level in levels]


def _tradeoff(judgement: Judgement) -> str:
    with TemporaryDirectory() as scratch:
        judgement.draw_tradeoff(path := Path(scratch, "tradeoff.png"))
        return _inline(path.read_bytes(), "png")


def _picture(model: Model, row: int) -> str:
    image = stored_images(np.array([row]))
    picture = as_picture(pixels := unpack(image.read()[0]))
    if model.predictor.says_where:
        (answer,) = model.answers((image, [pixels.shape[:2]]))
        picture = drawn(answer, pixels, pixels.shape[:2])
    kind = "jpeg" if picture.width > 128 else "png"
    picture.convert("RGB").save(content := BytesIO(), kind, quality=85)
    return _inline(content.getvalue(), kind)


def _inline(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
