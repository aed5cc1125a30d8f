"""`selftaught report`: one page on a model, or on a record."""

import json
import subprocess
from base64 import b64encode
from datetime import date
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
from selftaught.pipeline.evaluating import TrainedRun
from selftaught.project.git import Repository
from selftaught.project.labels.merge_driver import TABLES
from selftaught.project.stages.running import stored_images
from selftaught.project.workspace import project_params, start
from selftaught.serving.record import Record
from selftaught.serving.record_summary import summary_of

MISTAKES = 12
PRECISIONS = (0.95, 0.99)
MOST_PERIODS = 500
STALE_WARNING = (
    "The labels or images have changed since this model was trained. Its figures are from the "
    "test images and labels of that time."
)


def report(file: Path | None, record: Path | None) -> None:
    """Write the HTML report of the project's model, or of a `record` if one is given."""
    file = file or Path("record.html" if record else "report.html")
    if file.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{file}: is the file to write, so end its name with .html.")
    if record:
        return _report_record(file, Record(record))
    params = project_params()
    if is_earlier := _inputs_are_newer(params):
        warn(STALE_WARNING)
    model = open_model(paths.MODEL, paths.cache())
    figures = json.loads(paths.FIGURES.read_bytes())
    run = TrainedRun.load(params)
    task = run.task
    train = run.data.train
    summary = task.summary(figures)
    estimate = run.tested
    evaluation = estimate.evaluation if estimate else None
    mistakes = evaluation.worst(MISTAKES) if evaluation else []
    classes = estimate.by_class() if estimate else []
    # Confidences are the model's own, and on repeated shots they say nothing of new groups.
    tells_confidence = not (summary.unknown or has_repeats(figures))

    save_html_report(
        file,
        "report.html",
        lambda share: percent(share, figures),
        name=Path.cwd().name,
        model=model.id,
        is_earlier=is_earlier,
        earlier=STALE_WARNING,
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
        unseen=_coverages(evaluation) if evaluation and tells_confidence else [],
        mistakes=[(mistake, _picture(model, mistake.row)) for mistake in mistakes],
        localises=model.predictor.localises,
        tradeoff=_tradeoff(evaluation) if evaluation and tells_confidence else None,
        **_provenance(),
    )


def _report_record(file: Path, record: Record) -> None:
    record.path.stat()  # a missing file is not an empty record
    summary = summary_of(record)
    if not summary.total.parts:
        raise UserError(f"{record.path}: has no rows yet. `sort` and `serve --record` add them.")
    save_html_report(
        file,
        "record.html",
        name=record.path.name,
        summary=summary,
        broken=record.broken,
        meanings={word: meaning for word, meaning, _ in DRIFT_SIGNS},
        window=WINDOW,
        most=MOST_PERIODS,
    )


def _inputs_are_newer(params: Params) -> bool:
    """Return whether the labels or images are newer than the results, as after going back to an
    earlier model. Stop unless the results belong to each other and to the parameters."""
    status = start("dvc", "status", "--json", stdout=subprocess.PIPE)
    output = status.communicate()[0]
    inputs = *TABLES, params.source, params.unlabeled_source
    changes = [] if status.returncode else list(chain(*json.loads(output).values()))
    changes = [change for change in changes if change != "always changed"]

    def is_input(name: str) -> bool:
        return any(paths.is_same(paths.located(name), str(path)) for path in inputs)

    def is_of_inputs(change: object) -> bool:
        names = change.get("changed deps") if isinstance(change, dict) else None
        return bool(names and all(map(is_input, names)))

    if status.returncode or not (paths.PREDICTIONS.exists() and all(map(is_of_inputs, changes))):
        raise UserError("The results are not those of today's settings. Run `dvc repro`.")
    return bool(changes)


def _provenance() -> dict[str, object]:
    """Return the last commit with its date, and whether that has these results."""
    repository = Repository.at()
    if not (repository and (head := repository.commit_at("HEAD"))):
        return {"commit": "", "is_committed": False}
    has_results = repository.content("HEAD", paths.DVC_LOCK) is not None
    return {
        "commit": f"{head.id}, of {date.fromtimestamp(head.commit_time)}",
        "is_committed": has_results and not any(map(paths.is_result, repository.changed())),
    }


def _coverages(evaluation: Evaluation) -> list[tuple[float, float, float]]:
    """Return each precision, the share of answers that reaches it, and the confidence it takes."""
    confidence, is_right, groups = evaluation.confidences()
    levels = PRECISIONS if len(confidence) else ()
    return [
        (level, *coverage_at_precision(confidence, is_right, groups, level)) for level in levels
    ]


def _tradeoff(evaluation: Evaluation) -> str:
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "tradeoff.png")
        evaluation.draw_tradeoff(path)
        return _data_url(path.read_bytes(), "png")


def _picture(model: Model, row: int) -> str:
    image = stored_images(np.array([row]))
    pixels = unpack(image.read()[0])
    picture = as_picture(pixels)
    if model.predictor.localises:
        (answer,) = model.answers((image, [pixels.shape[:2]]))
        picture = draw_answer(answer, pixels, pixels.shape[:2])
    kind = "jpeg" if picture.width > 128 else "png"
    content = BytesIO()
    picture.convert("RGB").save(content, kind, quality=85)
    return _data_url(content.getvalue(), kind)


def _data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
