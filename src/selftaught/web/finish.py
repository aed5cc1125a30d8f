"""The last view: training, the model's results on the pile, and sorting it."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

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
from selftaught.io.annotations.label_rows import id_text
from selftaught.io.class_names import class_name
from selftaught.project.version import is_trained
from selftaught.serving.output_folder import folders_for
from selftaught.tasks.answer import Answer
from selftaught.tasks.task import OperatingPoint
from selftaught.web.app_state import AppState
from selftaught.web.areas import areas_csv, mean_shares
from selftaught.web.counts import Counted, counts_csv, pile_counts
from selftaught.web.jobs import Job

REPORT = Path("report.html")
COUNTS_SHOWN = 24


class PileAnswers(NamedTuple):
    """The trained model's answers for the whole pile, kept until either changes."""

    version: object  # of the model and the pile
    model: Model
    answers: list[Answer]  # for each entry
    operating_points: list[OperatingPoint]


class Finish:
    """The requests of the Finish view. Each public method answers the request of its name."""

    def __init__(self, app_state: AppState) -> None:
        self.app_state = app_state
        self._counted: PileAnswers | None = None
        self._reported: object = None  # the stamps of the figures, and of their report

    def plan(self, min_confidence: float, start: int = 0) -> dict[str, Any]:
        """Return the model's figures, and how many images `sort` would put into each folder or, if
        it counts, the page of counts from `start` on.

        All are absent until a model has learned the project as it is now."""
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
        plan["figures"] = summary_json(state.task.summary(figures))
        plan["hasReport"] = self._reported == content_stamps(paths.FIGURES, REPORT)
        if predictor.has_masks:
            return plan | {"areas": mean_shares(answers)}
        if not predictor.spare_folders:
            return plan | _counts_page(state, pile_counts(state, answers), max(0, start))
        counts = Counter(dict.fromkeys(predictor.spare_folders, 0))
        least, classes = float(min_confidence), predictor.classes.tolist()
        for answer in answers:
            counts.update(folders_for(labels.get(answer.id), answer, least, classes))
        if points := self._counted.operating_points:
            plan["limit"] = {
                "asked": state.pile.params.false_alarms,
                "promised": figures["false_alarms_promised"],
                "points": [point._asdict() for point in points],
                "unlabeled": len(_unlabeled(state)),
            }
        classes_first = sorted(counts, key=lambda name: (name.startswith("_"), name))
        return plan | {
            "folders": [[name, counts[name]] for name in classes_first],
            "hasArrays": bool(state.pile.catalog.counts.any()),
        }

    def download(self) -> dict[str, Any]:
        """Return the pile's counts or areas as the text of a CSV file."""
        if not (self._counted and {"counts", "areas"} & self.plan(0).keys()):
            raise UserError("The project has changed since those counts. Train again.")
        state = self.app_state.opened.session.state()
        if self._counted.model.predictor.has_masks:
            return {"text": areas_csv(state, self._counted.answers)}
        return {"text": counts_csv(state, pile_counts(state, self._counted.answers))}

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
        state = self.app_state.opened.session.state()
        pile, catalog = state.pile, state.pile.catalog
        model = open_model(paths.MODEL, paths.cache())
        job.step = "Applying the model to the pile"
        ids = pile.store.images.ids
        images = pile.store.images.pixels[: len(ids)]
        sizes = catalog.sizes[catalog.files_of(pile.entry_of)].tolist()
        by_row: list[Answer] = []
        rows = range(len(ids) if model.predictor.has_own_scale else 0)
        originals = list(map(pile.store.images.original, rows))
        for block in answers_of(model, images, sizes, originals):
            by_row += block
            job.count = len(by_row), len(ids)
        answers = [replace(by_row[row], id=int(ids[row])) for row in catalog.rows.tolist()]
        unlabeled = [answers[entry] for entry in _unlabeled(state)]
        labeled = [by_row[row] for row in state.train.rows.tolist()]
        points = state.task.operating_points(state.data, unlabeled, labeled)
        self._counted = PileAnswers(version, model, answers, points)
        return ""


def _unlabeled(state: LabellingState) -> list[int]:
    """The entries without a label. None is on the test side, since a limit is chosen by them."""
    is_taken = state.has_label[state.pile.catalog.rows] | state.split.on_test_side
    return [int(entry) for entry in np.flatnonzero(~is_taken)]


def _counts_page(state: LabellingState, counted: list[Counted], start: int) -> dict[str, Any]:
    catalog = state.pile.catalog
    images = [
        {
            "id": id_text(int(state.split.ids[entry])),
            "name": class_name(catalog.names([entry], short=True)[0]),
            "size": catalog.sizes[catalog.files_of([entry])[0]].tolist(),
            "marks": marks,
            "isOwn": is_own,
        }
        for entry, marks, is_own, _ in counted[start : start + COUNTS_SHOWN]
    ]
    totals = Counter(label for each in counted for label, *_ in each.marks)
    page = {"start": start, "size": COUNTS_SHOWN, "total": len(counted)}
    return {"counts": page | {"images": images, "totals": sorted(totals.items())}}


def _is_trained_on(state: LabellingState) -> bool:
    """Return whether the pipeline is up to date, and used the labels of this state."""
    ids = state.pile.collection.row_ids
    return is_trained() and all(
        LabeledSet(**load_arrays(path)).digest(ids) == side.digest(ids)
        for path, side in ((paths.TRAIN, state.train), (paths.TEST, state.test))
    )
