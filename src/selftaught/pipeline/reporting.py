"""The results of a run: every figure, the headline ones, the tables, the pictures, the summary."""

import json

from selftaught.config import paths
from selftaught.core.storage import save_json
from selftaught.pipeline.drawing import draw
from selftaught.pipeline.examining import Examination
from selftaught.pipeline.history import warn_if_worse
from selftaught.pipeline.lock import warn_of_other_dependencies
from selftaught.pipeline.outputs import load_store


def report_results(examination: Examination, figures: dict[str, float]) -> None:
    task = examination.task
    untrained = load_store(examination.lesson.store.encoder.source, paths.UNTRAINED)
    comparison = examination.comparison(untrained, task.verdict(figures).name)
    figures = {name: round(value, 6) for name, value in (figures | comparison.figures).items()}

    verdict = task.verdict(figures)
    save_json(paths.FIGURES, figures | json.loads(paths.TRAINING.read_bytes()))
    save_json(paths.EVALUATION, verdict.headline)
    examination.save_tables(comparison)
    draw(examination, comparison, verdict)
    if examination.tested:
        warn_if_worse(examination.tested.judgement, verdict)
    warn_of_other_dependencies()
    print(verdict.summary())
