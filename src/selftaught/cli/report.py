"""`selftaught report`: one page for the person who must approve the model."""

import json
import subprocess
from base64 import b64encode
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from jinja2 import Environment, StrictUndefined

from selftaught import __version__
from selftaught.config import paths
from selftaught.core.errors import UserError
from selftaught.core.storage import save_text
from selftaught.evaluation.judgement import Judgement
from selftaught.evaluation.scores import ENOUGH_TEST_IMAGES, unseen_share
from selftaught.evaluation.verdict import percent, tested
from selftaught.inference.maps import as_picture, drawn
from selftaught.inference.model import Model, open_model
from selftaught.pipeline.examining import Examination
from selftaught.pipeline.project import project_params, start
from selftaught.pipeline.stage import stored_images
from selftaught.pixels.packing import unpack

MISTAKES, PRECISIONS = 12, (0.95, 0.99)


def report(file: Path) -> None:
    params = project_params()
    if file.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{file}: is the file to write, so end its name with .html.")
    if not paths.PREDICTIONS.exists() or start("dvc", "status", "--quiet").wait():
        raise UserError("The results are not those of today's images and labels. Run `dvc repro`.")
    model, figures = (
        open_model(paths.MODEL, paths.cache()),
        json.loads(paths.FIGURES.read_bytes()),
    )
    examination = Examination.load(params)
    task, judgement, train = examination.task, examination.tested, examination.lesson.train
    classes = judgement.by_class() if judgement else []

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["percent"] = lambda share: percent(share, figures)
    environment.filters["count"] = lambda number: f"{int(number):,}"
    template = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    page = template.render(
        name=Path.cwd().name,
        params=params,
        purpose=task.purpose(model.predictor),
        figures=figures,
        verdict=task.verdict(figures),
        tested=tested(figures) if judgement else None,
        is_few=figures.get("n_test_groups", 0) < ENOUGH_TEST_IMAGES,
        has_groups=len(set(train.groups)) < len(train),
        classes=classes,
        untested=sorted({*train.classes.tolist()} - {row["class"] for row in classes}),
        unseen=_unseen(judgement) if judgement else [],
        mistakes=[(m, _picture(model, m.row)) for m in judgement.worst(MISTAKES)]
        if judgement
        else [],
        says_where=model.predictor.says_where,
        tradeoff=_tradeoff(judgement) if judgement else None,
        commit=_git("log", "-1", "--format=%H, of %cs"),
        is_committed=not _git("status", "--porcelain", "--", "dvc.lock", str(paths.METRICS)),
        version=__version__,
    )
    save_text(file, page)
    print(f"Wrote {file}")


def _git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], capture_output=True, text=True).stdout.strip()


def _unseen(judgement: Judgement) -> list[tuple[float, float, float]]:
    """For each precision, the share that reaches it and the confidence that this takes."""
    confidence, is_right = judgement.confidences()
    levels = PRECISIONS if len(confidence) else ()
    return [(level, *unseen_share(confidence, is_right, level)) for level in levels]


def _tradeoff(judgement: Judgement) -> str:
    with TemporaryDirectory() as scratch:
        judgement.draw_tradeoff(path := Path(scratch, "tradeoff.png"))
        return _inline(path.read_bytes(), "png")


def _picture(model: Model, row: int) -> str:
    image = stored_images(np.array([row]))
    picture = as_picture(pixels := unpack(image.read()[0]))
    if model.predictor.says_where:
        (answer,) = model.answers((image, [pixels.shape[:2]]))
        picture = drawn(model, answer, pixels, pixels.shape[:2])
    kind = "jpeg" if picture.width > 128 else "png"
    picture.convert("RGB").save(content := BytesIO(), kind, quality=85)
    return _inline(content.getvalue(), kind)


def _inline(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
