"""`selftaught compare`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import Array
from selftaught.core.errors import UserError, warn
from selftaught.core.storage import load_arrays
from selftaught.dataset.sets import LabeledSet, Pool
from selftaught.dataset.sources import open_sources
from selftaught.evaluation.mcnemar import McNemarTest
from selftaught.evaluation.metrics import ENOUGH_TEST_IMAGES
from selftaught.evaluation.summary import Summary, figure, has_repeats, tested
from selftaught.inference.answers import Answers
from selftaught.inference.model import Model, open_model
from selftaught.io.images.stack import Entry, Picture
from selftaught.project.freshness import require_learned
from selftaught.project.history import fetched
from selftaught.project.stages.evaluating import TrainedRun
from selftaught.project.workspace import project_params
from selftaught.tasks import task_of
from selftaught.tasks.answer import Answer
from selftaught.tasks.leakage import LeakageEstimate, estimate_leakage
from selftaught.tasks.task import Predictions


def compare(revision: str) -> None:
    params, cache = project_params(), paths.existing_cache()
    today = open_model(paths.MODEL, cache)
    require_learned(today.labels_digest, with_test=True)
    run = TrainedRun.load(params)
    data, test, pool = run.data, run.test, run.data.feature_data.pool
    with TemporaryDirectory() as scratch:
        earlier = open_model(_saved(revision, paths.MODEL, scratch), cache)
        trained = _training_set(revision, scratch, data.store.images.ids, pool)
    if (task := task_of(earlier.predictor)) is not run.task:
        raise UserError(
            f"{revision}: its model does another job than today's, so they cannot be compared. "
            "`selftaught test` scores each by itself."
        )
    if (was_trained_on := np.isin(pool.groups_of(test.rows), trained.groups)).any():
        warn(
            f"{was_trained_on.sum():,} test images are left out: {revision} trained on them or "
            "their groups."
        )
    if not (test := test.part(np.flatnonzero(~was_trained_on))):
        raise UserError("There is no test image to compare on. Add some with `selftaught label`.")

    entries = list(chain(*(s.entries for s in open_sources(params))))

    def judged(model: Model, train: LabeledSet) -> LeakageEstimate:
        answers, truth = _answers(model, entries, test), test.in_terms_of(train.classes)
        return estimate_leakage(
            task, Predictions(model.predictor, answers, truth), replace(data, train=train)
        )

    then, now = judged(earlier, trained), judged(today, data.train)
    verdicts = {
        f"{revision} (model {earlier.id})": task.summary(then.figures),
        f"today (model {today.id})": task.summary(now.figures),
    }
    print(f"On the same {tested(now.figures)}:")
    for title, summary in verdicts.items():
        print(f"  {title:<{max(map(len, verdicts))}}  {_figures(summary)}")
    _verdict(McNemarTest.of(then.errors(), now.errors()), now.figures["n_test_groups"])


def _figures(summary: Summary) -> str:
    figures, name = summary.figures, summary.name
    told = ", ".join(figure(figures, each) for each in summary.leading)
    if summary.leading and has_repeats(figures):
        told += f", or {figures[f'{name}_by_file']:.0%} on other shots of known things"
    return f"{summary.unknown} {told}".strip()


def _verdict(contest: McNemarTest, things: float) -> None:
    print(
        f"Today's model mends {contest.gained:,} of the mistakes and makes {contest.lost:,} new "
        "ones."
    )
    if contest.direction:
        print(f"It is {contest.direction}, by more than chance (p = {contest.chance:.2g}).")
    else:
        is_few = things < ENOUGH_TEST_IMAGES and contest.gained != contest.lost
        more = " More test images would tell." * is_few
        print(f"The difference could be chance (p = {contest.chance:.2g}).{more}")


def _saved(revision: str, path: Path, scratch: str) -> Path:
    (copy := Path(scratch, path.name)).write_bytes(fetched(revision, path))
    return copy


def _training_set(revision: str, scratch: str, ids: Array, pool: Pool) -> LabeledSet:
    """That revision's, as far as today has its images."""
    train, catalog = (
        load_arrays(_saved(revision, p, scratch)) for p in (paths.TRAIN, paths.CATALOG)
    )
    # Release 0.1.0 had ids for its labeled images only, and called them keys.
    old_ids = (
        catalog["keys"] if "keys" in catalog else np.load(_saved(revision, paths.IDS, scratch))
    )
    row_of = {id: row for row, id in enumerate(ids.tolist())}
    rows = np.array([row_of.get(id, -1) for id in old_ids.tolist()])  # today's, for each of its own
    if "prints" in catalog:  # a picture that was converted has a new id, and the same pixels
        row_of = {p: row for row, p in enumerate(load_arrays(paths.CATALOG)["prints"].tolist())}
        rows = np.where(rows < 0, [row_of.get(p, -1) for p in catalog["prints"].tolist()], rows)
    own = {name: train[name] for name in ("states", "marks", "unfinished") if name in train}
    found = LabeledSet(
        train["rows"], train["labels"], train["classes"], *[train["rows"]] * 2, **own
    )
    found = found.part(rows[found.rows] >= 0)
    marks = np.column_stack([rows[found.marks[:, 0].astype(int)], found.marks[:, 1:]])
    return replace(
        found,
        rows=rows[found.rows],
        groups=pool.groups_of(rows[found.rows]),
        marks=marks,
        unfinished=rows[found.unfinished],
    )


def _answers(model: Model, entries: Sequence[Entry], test: LabeledSet) -> list[Answer]:
    """From the original files, since each model may see them at its own size."""

    def key(name: str) -> str:
        return Path(name.encode(errors="backslashreplace").decode()).as_posix()

    names = [key(name.decode()) for name in test.names.tolist()]
    wanted = set(names)
    needed = [e for e in entries if not isinstance(e, Picture) or key(e.path) in wanted]
    quiet = replace(model, ood_detector=None)  # test images are no stream, in which to find change
    said = {
        key(answer.name): replace(answer, maps=None)
        for answer in chain.from_iterable(Answers(quiet, needed))
    }
    if missing := wanted - set(said):
        raise UserError(f"{min(missing)}: is a test image that is gone. Run `dvc repro` first.")
    return [said[name] for name in names]
