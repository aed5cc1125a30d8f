"""`selftaught compare`: today's model against an earlier one, by McNemar's paired test."""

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
from selftaught.pipeline.evaluating import TrainedRun
from selftaught.project.freshness import require_learned
from selftaught.project.history import fetched
from selftaught.project.workspace import project_params
from selftaught.tasks import task_of
from selftaught.tasks.answer import Answer
from selftaught.tasks.leakage import LeakageEstimate, estimate_leakage
from selftaught.tasks.task import Predictions

OPTIONAL = "states", "marks", "unfinished", "outlines", "shapes"  # in an older training set


def compare(revision: str) -> None:
    """Score both models on those of today's test images that neither was trained on."""
    params = project_params()
    cache = paths.existing_cache()
    today = open_model(paths.MODEL, cache)
    require_learned(today.labels_digest, with_test=True)
    run = TrainedRun.load(params)
    data, test = run.data, run.test
    pool = data.feature_data.pool
    with TemporaryDirectory() as scratch:
        earlier = open_model(_fetched_copy(revision, paths.MODEL, scratch), cache)
        trained = _training_set(revision, scratch, data.store.images.ids, pool)
    task = task_of(earlier.predictor)
    if task is not run.task:
        raise UserError(
            f"{revision}: its model does another job than today's, so they cannot be compared. "
            "`selftaught test` scores each by itself."
        )
    was_trained_on = np.isin(pool.groups_of(test.rows), trained.groups)
    if was_trained_on.any():
        warn(
            f"{was_trained_on.sum():,} test images are left out: {revision} trained on them or "
            "their groups."
        )
    test = test.subset(np.flatnonzero(~was_trained_on))
    if not test:
        raise UserError("There is no test image to compare on. Add some with `selftaught label`.")

    entries = list(chain(*(s.entries for s in open_sources(params))))

    def evaluated(model: Model, train: LabeledSet) -> LeakageEstimate:
        answers = _answers(model, entries, test)
        truth = test.in_terms_of(train.classes)
        return estimate_leakage(
            task, Predictions(model.predictor, answers, truth), replace(data, train=train)
        )

    then, now = evaluated(earlier, trained), evaluated(today, data.train)
    summaries = {
        f"{revision} (model {earlier.id})": task.summary(then.figures),
        f"today (model {today.id})": task.summary(now.figures),
    }
    print(f"On the same {tested(now.figures)}:")
    for title, summary in summaries.items():
        print(f"  {title:<{max(map(len, summaries))}}  {_figures_text(summary)}")
    _print_mcnemar(McNemarTest.of(then.errors(), now.errors()), now.figures["n_test_groups"])


def _figures_text(summary: Summary) -> str:
    figures, name = summary.figures, summary.name
    text = ", ".join(figure(figures, each) for each in summary.leading)
    if summary.leading and has_repeats(figures):
        text += f", or {figures[f'{name}_by_file']:.0%} on other shots of known things"
    return f"{summary.unknown} {text}".strip()


def _print_mcnemar(mcnemar: McNemarTest, n_groups: float) -> None:
    print(
        f"Today's model mends {mcnemar.gained:,} of the mistakes and makes {mcnemar.lost:,} new "
        "ones."
    )
    if mcnemar.direction:
        print(f"It is {mcnemar.direction}, by more than chance (p = {mcnemar.p_value:.2g}).")
    else:
        is_few = n_groups < ENOUGH_TEST_IMAGES and mcnemar.gained != mcnemar.lost
        more = " More test images would tell." if is_few else ""
        print(f"The difference could be chance (p = {mcnemar.p_value:.2g}).{more}")


def _fetched_copy(revision: str, path: Path, scratch: str) -> Path:
    copy = Path(scratch, path.name)
    copy.write_bytes(fetched(revision, path))
    return copy


def _training_set(revision: str, scratch: str, ids: Array, pool: Pool) -> LabeledSet:
    """Return that revision's training set in today's rows, as far as today has its images."""
    train = load_arrays(_fetched_copy(revision, paths.TRAIN, scratch))
    catalog = load_arrays(_fetched_copy(revision, paths.CATALOG, scratch))
    # Release 0.1.0 had ids for its labeled images only, and called them keys.
    if "keys" in catalog:
        old_ids = catalog["keys"]
    else:
        old_ids = np.load(_fetched_copy(revision, paths.IDS, scratch))
    row_of = {id: row for row, id in enumerate(ids.tolist())}
    rows = np.array([row_of.get(id, -1) for id in old_ids.tolist()])  # today's, for each of its own
    if "prints" in catalog:  # a picture that was converted has a new id, and the same pixels
        row_of = {p: row for row, p in enumerate(load_arrays(paths.CATALOG)["prints"].tolist())}
        rows = np.where(rows < 0, [row_of.get(p, -1) for p in catalog["prints"].tolist()], rows)
    optional = {name: train[name] for name in OPTIONAL if name in train}
    old_rows = train["rows"]
    found = LabeledSet(
        old_rows, train["labels"], train["classes"], names=old_rows, groups=old_rows, **optional
    )
    found = found.subset(rows[found.rows] >= 0)
    marks, outlines = (
        np.column_stack([rows[table[:, 0].astype(int)], table[:, 1:]])
        for table in (found.marks, found.outlines)
    )
    return replace(
        found,
        rows=rows[found.rows],
        groups=pool.groups_of(rows[found.rows]),
        marks=marks,
        outlines=outlines,
        unfinished=rows[found.unfinished],
    )


def _answers(model: Model, entries: Sequence[Entry], test: LabeledSet) -> list[Answer]:
    """Answer the test images from their files, since each model may see them at its own size."""

    def key(name: str) -> str:
        return Path(name.encode(errors="backslashreplace").decode()).as_posix()

    names = [key(name.decode()) for name in test.names.tolist()]
    wanted = set(names)
    needed = [e for e in entries if not isinstance(e, Picture) or key(e.path) in wanted]
    # Test images are no stream that can drift.
    without_drift = replace(model, ood_detector=None, usual_light=None)
    by_name = {
        key(answer.name): replace(answer, maps=None)
        for answer in chain.from_iterable(Answers(without_drift, needed))
    }
    if missing := wanted - set(by_name):
        raise UserError(f"{min(missing)}: is a test image that is gone. Run `dvc repro` first.")
    return [by_name[name] for name in names]
