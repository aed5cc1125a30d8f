"""`selftaught report`: one page for the person who must approve the model."""

import csv
import json
import subprocess
from base64 import b64encode
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined

from selftaught import __version__
from selftaught.config import paths
from selftaught.core.errors import UserError
from selftaught.core.storage import as_text, load_arrays, save_text
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.results import WARY_COLUMN
from selftaught.evaluation.scores import ENOUGH_TEST_IMAGES, unseen_share
from selftaught.evaluation.verdict import has_repeats, leading, percent, shortfall, tested
from selftaught.inference.maps import as_picture, drawn
from selftaught.inference.model import Model, open_model
from selftaught.labels.rows import NONE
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
    model, metrics = (
        open_model(paths.MODEL, paths.cache()),
        json.loads(paths.EVALUATION.read_bytes()),
    )
    train, test = (LabeledSet(**load_arrays(path)) for path in (paths.TRAIN, paths.TEST))
    answers = _table(paths.PREDICTIONS) if test else []

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["percent"] = lambda share: percent(float(share), metrics)
    environment.filters["count"] = lambda number: f"{int(number):,}"
    page = environment.from_string(
        Path(__file__).with_name("report.html").read_text("utf-8")
    ).render(
        name=Path.cwd().name,
        params=params,
        model=model,
        metrics=metrics,
        leading=leading(metrics) if test else None,
        tested=tested(metrics) if test else None,
        is_few=metrics.get("n_test_groups", 0) < ENOUGH_TEST_IMAGES,
        shortfall=shortfall(metrics),
        has_repeats=has_repeats(metrics),
        has_groups=len(set(train.groups)) < len(train),
        classes=_table(paths.PLOTS / "recall.csv") if test else [],
        test_classes=test.classes[
            np.nonzero(test.states == 1)[1] if test.has_several else test.labels
        ].tolist(),
        unseen=_unseen(answers, params.several_labels),
        mistakes=_mistakes(answers, model, test),
        tradeoff=_inline((paths.PLOTS / "tradeoff.png").read_bytes(), "png"),
        commit=_git("log", "-1", "--format=%H, of %cs"),
        is_committed=not _git("status", "--porcelain", "--", "dvc.lock", str(paths.METRICS)),
        version=__version__,
    )
    save_text(file, page)
    print(f"Wrote {file}")


def _table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], capture_output=True, text=True).stdout.strip()


def _is_right(row: dict[str, str]) -> bool:
    return (row.get(WARY_COLUMN) or row["label"]) == row["true_label"]


def _unseen(answers: list[dict[str, str]], has_several: bool) -> list[tuple[float, float, float]]:
    """For each precision, the share that reaches it and the confidence that this takes."""
    rows = [r for r in answers if r["true_label"] and not (has_several and r["label"] == NONE)]
    if not rows:
        return []
    confidence, is_right = (
        np.array([float(r["confidence"]) for r in rows]),
        np.array(list(map(_is_right, rows))),
    )
    return [(level, *unseen_share(confidence, is_right, level)) for level in PRECISIONS]


def _mistakes(
    answers: list[dict[str, str]], model: Model, test: LabeledSet
) -> list[dict[str, Any]]:
    def sureness(row: dict[str, str]) -> float:
        return 1 - float(row["confidence"]) if row["label"] == NONE else float(row["confidence"])

    wrong = (r for r in answers if r["true_label"] and r["label"] != r["true_label"])
    worst = list({row["file"]: row for row in sorted(wrong, key=sureness)}.values())
    rows, found = dict(zip((as_text(n.decode()) for n in test.names), test.rows, strict=True)), []
    for row in sorted(worst, key=sureness, reverse=True)[:MISTAKES]:
        image = stored_images(np.array([rows[row["file"]]]))
        picture = as_picture(pixels := unpack(image.read()[0]))
        if model.says_where:
            (answer,) = model.answers((image, [pixels.shape[:2]]))
            picture = drawn(model, answer, pixels, pixels.shape[:2])
        picture.convert("RGB").save(
            content := BytesIO(), kind := "jpeg" if picture.width > 128 else "png", quality=85
        )
        found.append(
            row | {"picture": _inline(content.getvalue(), kind), "name": Path(row["file"]).name}
        )
    return found


def _inline(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
