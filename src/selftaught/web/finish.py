"""The last view: training, seeing how many images go to each folder, and sorting them."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from selftaught.active_learning.progress import summary_json
from selftaught.active_learning.state import LabellingState
from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.core.file_state import content_stamps
from selftaught.core.params import load_params, set_param
from selftaught.core.storage import load_arrays
from selftaught.dataset.sets import LabeledSet
from selftaught.inference.answers import answers_of
from selftaught.inference.model import Model, open_model
from selftaught.project.version import is_trained
from selftaught.serving.output_folder import folders_for
from selftaught.tasks.answer import Answer, Decision
from selftaught.web.app_state import AppState
from selftaught.web.jobs import Job

REPORT = Path("report.html")


class PileAnswers(NamedTuple):
    """The trained model's answers for the whole pile, kept until either changes."""

    version: object  # of the model and the pile
    model: Model
    answers: list[Answer]  # for each file


class Finish:
    """The requests of the Finish view. Each public method answers the request of its name."""

    def __init__(self, app_state: AppState) -> None:
        self.app_state = app_state
        self._counted: PileAnswers | None = None
        self._reported: object = None  # the stamps of the figures, and of their report

    def plan(self, min_confidence: float) -> dict[str, Any]:
        """Return the model's figures, and how many images `sort` would put into each folder.

        Both are absent until a model has learned the project as it is now."""
        app_state = self.app_state
        state = app_state.opened.session.state()
        plan: dict[str, Any] = {
            "into": str(Path.cwd().with_name(f"{Path.cwd().name}-sorted")),
            "obstacle": state.obstacle,
            "start": state.task.first_view(state.train),
            "isBusy": app_state.is_busy,
            "job": app_state.job and app_state.job.as_json(),
        }
        if plan["isBusy"] or not (app_state.is_current() and _is_trained_on(state)):
            return plan
        if not self._counted or self._counted.version != self._version():  # trained elsewhere
            if app_state.job and app_state.job.name == "count" and app_state.job.error:
                return plan
            app_state.start("count", "Counting", self._count)
            return plan | {"isBusy": True}

        predictor = self._counted.model.predictor
        answers = self._counted.answers
        labels = state.labels.by_id(state.split.ids)
        figures = json.loads(paths.FIGURES.read_bytes())
        plan["standing"] = summary_json(state.task.summary(figures))
        plan["hasReport"] = self._reported == content_stamps(paths.FIGURES, REPORT)
        if not predictor.spare_folders:
            return plan
        counts = Counter(dict.fromkeys(predictor.spare_folders, 0))
        for answer in answers:
            counts.update(folders_for(labels.get(answer.id), answer, float(min_confidence)))
        if "false_alarms_promised" in figures:
            guessed = [answer for answer in answers if answer.id not in labels]
            plan["limit"] = {
                "asked": state.pile.params.false_alarms,
                "promised": figures["false_alarms_promised"],
                "rejected": sum(answer.decision(0) == Decision.REJECT for answer in guessed),
                "unlabeled": len(guessed),
            }
        classes_first = sorted(counts, key=lambda name: (name.startswith("_"), name))
        return plan | {
            "folders": [[name, counts[name]] for name in classes_first],
            "hasArrays": bool(state.pile.catalog.counts.any()),
        }

    def train(self, false_alarms: float | None = None) -> dict[str, Any]:
        """Start `dvc repro`, with a new rate of false alarms if one is given."""

        def work(job: Job) -> str:
            if false_alarms is not None:
                set_param("false_alarms", float(false_alarms))
            self.app_state.run(job, "dvc", "repro")
            return self._count(job)

        return self.app_state.start("train", "Starting", work).as_json()

    def prepare(self) -> dict[str, Any]:
        """Start bringing the session up to date."""
        return self.app_state.prepare().as_json()

    def report(self) -> dict[str, Any]:
        """Start writing the report."""

        def work(job: Job) -> str:
            job.follow("selftaught", "report")
            self._reported = content_stamps(paths.FIGURES, REPORT)
            return ""

        return self.app_state.start("report", "Writing the report", work).as_json()

    def sort(self, into: str, min_confidence: float, folders: list[Any]) -> dict[str, Any]:
        """Start sorting, unless the plan now differs from the `folders` that the user has seen."""
        if not into.strip():
            raise UserError("Name the folder to sort into.")
        self.app_state.is_current(look=True)
        if self.plan(min_confidence).get("folders") != folders:
            raise UserError("The project has changed since that table, so nothing was sorted.")
        params = load_params()
        piles = [p for p in (params.source, params.unlabeled_source) if p != paths.NO_SOURCE]
        target = Path(into.strip()).expanduser()
        options = f"--into={target}", f"--min-confidence={float(min_confidence)}"

        def work(job: Job) -> str:
            try:
                return job.follow("selftaught", "sort", *options, "--", *piles)
            except UserError as error:  # here the folder is a field, and no option
                raise UserError(str(error).replace("--into: ", "")) from None

        return self.app_state.start("sort", "Sorting", work).as_json()

    def _version(self) -> object:
        return content_stamps(paths.MODEL), self.app_state.opened.session.pile.serial

    def _count(self, job: Job) -> str:
        """Answer every image of the pile with the trained model, and keep the answers."""
        version = self._version()
        pile = self.app_state.opened.session.pile
        model = open_model(paths.MODEL, paths.cache())
        if not model.predictor.spare_folders:
            self._counted = PileAnswers(version, model, [])
            return ""
        job.step = "Counting the images for each folder"
        ids = pile.store.images.ids
        images = pile.store.images.pixels[: len(ids)]
        by_row: list[Answer] = []
        for block in answers_of(model, images):
            by_row += block
            job.count = len(by_row), len(ids)
        answers = [replace(by_row[row], id=int(ids[row])) for row in pile.catalog.rows.tolist()]
        self._counted = PileAnswers(version, model, answers)
        return ""


def _is_trained_on(state: LabellingState) -> bool:
    """Return whether the pipeline is up to date, and used the labels of this state."""
    ids = state.pile.collection.row_ids
    return is_trained() and all(
        LabeledSet(**load_arrays(path)).digest(ids) == side.digest(ids)
        for path, side in ((paths.TRAIN, state.train), (paths.TEST, state.test))
    )
