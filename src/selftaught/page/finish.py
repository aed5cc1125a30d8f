"""The last view: training, seeing how many images go to each folder, and sorting them."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from selftaught.config import paths
from selftaught.config.params import load_params
from selftaught.core.errors import UserError
from selftaught.core.storage import load_arrays
from selftaught.dataset.sets import LabeledSet
from selftaught.inference.answers import answers_of
from selftaught.inference.model import Model, open_model
from selftaught.line.shelves import UNFAMILIAR, shelves_for
from selftaught.page.desk import Desk
from selftaught.page.jobs import Job
from selftaught.tasks.answer import Answer


class Finish:
    """Each public method answers the request of its name."""

    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self._answers: list[Answer] = []  # for each file
        self._model: Model | None = None
        self._used = "", ""  # the digests of the training and test labels behind them

    def plan(self, min_confidence: float) -> dict[str, Any]:
        """The folders are absent until a model has learned the labels as they are now."""
        session = self.desk.opened.session
        state, ids = session.state(), session.pile.collection.row_ids
        into = Path.cwd().with_name(f"{Path.cwd().name}-sorted")
        found: dict[str, Any] = {"into": str(into), "obstacle": state.obstacle}
        if session.is_sample or (state.train.digest(ids), state.test.digest(ids)) != self._used:
            return found
        labels, model = state.labels.by_id(state.split.ids), self._model
        assert model
        shelves = (
            name
            for answer in self._answers
            for name in shelves_for(
                labels.get(answer.id), answer, float(min_confidence), model.predictor
            )
        )
        usual = [model.predictor.doubtful, *[UNFAMILIAR] * model.flags_unfamiliar]
        counts = dict.fromkeys(usual, 0) | Counter(shelves)
        folders = sorted(counts.items(), key=lambda pair: (pair[0].startswith("_"), pair[0]))
        accuracy = state.task.verdict(json.loads(paths.FIGURES.read_bytes())).summary()
        has_arrays = bool(session.pile.catalog.counts.any())
        return found | {"folders": folders, "accuracy": accuracy, "hasArrays": has_arrays}

    def train(self) -> dict[str, Any]:
        return self.desk.start("train", "Starting", self._train).shown()

    def prepare(self) -> dict[str, Any]:
        return self.desk.prepare().shown()

    def sort(self, into: str, min_confidence: float) -> dict[str, Any]:
        if not into.strip():
            raise UserError("Name the folder to sort into.")
        params = load_params()
        piles = [p for p in (params.source, params.unlabeled_source) if p != paths.NO_SOURCE]
        options = f"--into={into.strip()}", f"--min-confidence={float(min_confidence)}"
        command = "selftaught", "sort", *options, "--", *piles
        return self.desk.start("sort", "Sorting", lambda job: job.follow(*command)).shown()

    def _train(self, job: Job) -> str:
        self.desk.run(job, "dvc", "repro")
        model, pile = open_model(paths.MODEL, paths.cache()), self.desk.opened.session.pile
        job.step, rows = "Counting the images for each folder", list[Answer]()
        images, ids = pile.store.images.pixels[: len(pile.store.images.ids)], pile.store.images.ids
        for block in answers_of(model, images):
            rows += block
            job.count = len(rows), len(ids)
        self._answers = [rows[row]._replace(id=int(ids[row])) for row in pile.catalog.rows.tolist()]
        self._model = model
        self._used = model.labels_digest, LabeledSet(**load_arrays(paths.TEST)).digest(ids)
        return "Trained."
