"""`selftaught report`: one page on a model, or on a record."""

import json
import subprocess
from base64 import b64encode
from io import BytesIO
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from selftaught.cli.html_reports import save_html_report
from selftaught.core import paths
from selftaught.core.errors import UserError, warn
from selftaught.core.params import Params
from selftaught.evaluation.evaluation import Evaluation
from selftaught.evaluation.metrics import ENOUGH_TEST_IMAGES, coverage_at_precision
from selftaught.evaluation.summary import has_repeats, percent, tested
from selftaught.inference.drift import DRIFT_SIGNS, WINDOW
from selftaught.inference.model import Model, open_model
from selftaught.inference.overlays import as_picture, draw_answer
from selftaught.io.images.packing import unpack
from selftaught.project.stages.evaluating import TrainedRun
from selftaught.project.stages.running import stored_images
from selftaught.project.workspace import project_params, start
from selftaught.serving.record import Record
from selftaught.serving.record_summary import summary_of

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
    run = TrainedRun.load(params)
    task, estimate, train = run.task, run.tested, run.data.train
    summary, evaluation = task.summary(figures), estimate and estimate.evaluation
    classes = estimate.by_class() if estimate else []
    # Confidences are the model's own, and on repeated shots they say nothing of new things.
    tells_confidence = not (summary.unknown or has_repeats(figures))

    save_html_report(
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
        summary=summary,
        has_repeats=has_repeats(figures),
        tested=tested(figures) if evaluation else None,
        is_few=figures.get("n_test_groups", 0) < ENOUGH_TEST_IMAGES,
        has_groups=len(set(train.groups)) < len(train),
        classes=classes,
        untested=sorted({*train.classes.tolist()} - {row["class"] for row in classes}),
        unseen=_unseen(evaluation) if evaluation and tells_confidence else [],
        mistakes=[(m, _picture(model, m.row)) for m in evaluation.worst(MISTAKES)]
        if evaluation
        else [],
        localises=model.predictor.localises,
        tradeoff=_tradeoff(evaluation) if evaluation and tells_confidence else None,
        commit=_git("log", "-1", "--format=%H, of %cs"),
        is_committed=not _git("status", "--porcelain", "--", "dvc.lock", str(paths.METRICS)),
    )


def _of_record(file: Path, record: Record) -> None:
    record.path.stat()  # a missing file is not an empty record
    if not (summary := summary_of(record)).total.parts:
        raise UserError(f"{record.path}: has no rows yet. `sort` and `serve --record` add them.")
    save_html_report(
        file,
        "record.html",
        name=record.path.name,
        summary=summary,
        broken=record.broken,
        meanings={word: meaning for word, meaning, _ in DRIFT_SIGNS},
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


def _unseen(evaluation: Evaluation) -> list[tuple[float, float, float]]:
    """For each precision, the share that reaches it and the confidence that this takes."""
    confidence, is_right, groups = evaluation.confidences()
    levels = PRECISIONS if len(confidence) else ()
    return [
        (level, *coverage_at_precision(confidence, is_right, groups, level)) for level in levels
    ]


def _tradeoff(evaluation: Evaluation) -> str:
    with TemporaryDirectory() as scratch:
        evaluation.draw_tradeoff(path := Path(scratch, "tradeoff.png"))
        return _inline(path.read_bytes(), "png")


def _picture(model: Model, row: int) -> str:
    image = stored_images(np.array([row]))
    picture = as_picture(pixels := unpack(image.read()[0]))
    if model.predictor.localises:
        (answer,) = model.answers((image, [pixels.shape[:2]]))
        picture = draw_answer(answer, pixels, pixels.shape[:2])
    kind = "jpeg" if picture.width > 128 else "png"
    picture.convert("RGB").save(content := BytesIO(), kind, quality=85)
    return _inline(content.getvalue(), kind)


def _inline(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
