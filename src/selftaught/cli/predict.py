"""`selftaught predict`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from selftaught.answers import Answer, Answers
from selftaught.cluster import available_workers
from selftaught.core.errors import warn
from selftaught.core.storage import write_csv
from selftaught.model import open_model
from selftaught.project import paths
from selftaught.readers.source import open_source

COLUMNS = ("file", "label", "confidence")
DETAILS = ("runner_up", "runner_up_confidence", "unfamiliar")
FLAGS = {True: "true", False: "false", None: ""}


def predict(images: Sequence[Path], model: Path, details: bool) -> None:
    loaded = open_model(model, paths.existing_cache())
    entries = [entry for path in images for entry in open_source(path, with_labels=False).entries]
    if details and not loaded.familiarity:
        warn(f"{model}: is too old to tell unfamiliar images. Train it again for that column.")

    def row(answer: Answer) -> tuple[str, ...]:
        usual = answer.name, answer.label, f"{answer.confidence:.4f}"
        if not details:
            return usual
        return (
            *usual,
            answer.runner_up,
            f"{answer.runner_up_confidence:.4f}",
            FLAGS[answer.is_unfamiliar],
        )

    write_csv(sys.stdout, [COLUMNS + DETAILS * details])
    with available_workers() as workers:
        for block in (answers := Answers(loaded, entries, workers, details=details)):
            write_csv(sys.stdout, map(row, block))
            sys.stdout.flush()
    answers.require_all("have no row")
