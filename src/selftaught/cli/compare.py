"""`selftaught compare`."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from selftaught.config import paths
from selftaught.core.arrays import Array, Integers
from selftaught.core.errors import UserError, warn
from selftaught.core.storage import load_arrays
from selftaught.dataset.sets import LabeledSet, Pool
from selftaught.evaluation.contest import Contest
from selftaught.evaluation.outlook import Outlook
from selftaught.evaluation.scores import ENOUGH_TEST_IMAGES
from selftaught.evaluation.tagging import Tagged
from selftaught.evaluation.verdict import Metrics, figure, has_repeats, leading, tested
from selftaught.formats.stack import Entry, Picture
from selftaught.heads.each_class import EachClass
from selftaught.heads.repeats import RepeatFinder
from selftaught.inference.answer import Answer
from selftaught.inference.answers import Answers
from selftaught.inference.model import Model, open_model
from selftaught.pipeline import outputs
from selftaught.pipeline.freshness import require_learned
from selftaught.pipeline.history import fetched
from selftaught.pipeline.inspection import as_inspected
from selftaught.pipeline.project import project_params
from selftaught.pipeline.sources import open_sources


def compare(revision: str) -> None:
    params, cache = project_params(), paths.existing_cache()
    today, pool = open_model(paths.MODEL, cache), outputs.load_pool()
    require_learned(today.labels_digest, with_test=True)
    train, test = (LabeledSet(**load_arrays(path)) for path in (paths.TRAIN, paths.TEST))
    store = outputs.load_store(today.encoder.source, paths.LEARNED)
    with TemporaryDirectory() as scratch:
        earlier = open_model(_saved(revision, paths.MODEL, scratch), cache)
        trained = _training_set(revision, scratch, store.images.ids, pool, test.classes)
    if (was_trained_on := np.isin(pool.groups_of(test.rows), trained.groups)).any():
        warn(
            f"{was_trained_on.sum():,} test images are left out: {revision} trained on them or "
            "their groups."
        )
    if not (test := test.part(np.flatnonzero(~was_trained_on))):
        raise UserError("There is no test image to compare on. Add some with `selftaught label`.")

    entries = list(chain(*(s.entries for s in open_sources(params))))
    look_alikes = outputs.load_look_alikes(store, pool)
    features = store.with_brightness(today.encoder.brightness).of
    if test.has_several or isinstance(earlier.head, EachClass):
        return _report_tagged(
            revision, *(_tagged(model, entries, test) for model in (earlier, today))
        )
    if today.normal:
        train, test = as_inspected(train, test)
    outlooks = (
        Outlook.of(
            _places([a.label for a in _answers(model, entries, test)], test.classes),
            test,
            RepeatFinder(features, look_alikes, labels),
        )
        for model, labels in ((earlier, trained.part(trained.labels >= 0)), (today, train))
    )
    _report(revision, *outlooks)


def _figures(metrics: Mapping[str, Metrics]) -> None:
    name, width = leading(metrics["today"]), max(map(len, metrics))
    print(f"On the same {tested(metrics['today'])}:")
    for title, own in metrics.items():
        line = f"  {title:<{width}}  {name.replace('_', ' ')} {figure(own, name)}"
        print(
            line
            + (
                f", or {own[f'{name}_by_file']:.0%} on other shots of known things"
                if has_repeats(own)
                else ""
            )
        )


def _report(revision: str, then: Outlook, now: Outlook) -> None:
    _figures({revision: then.metrics(), "today": now.metrics()})
    places, first, second = np.intersect1d(then.places, now.places, return_indices=True)
    truth, groups = now.test.labels[places], now.groups[second]
    _verdict(Contest.of(then.answers[first] == truth, now.answers[second] == truth, groups), groups)


def _tagged(model: Model, entries: Sequence[Entry], test: LabeledSet) -> Tagged:
    if not (test.has_several and isinstance(model.head, EachClass)):
        raise UserError("Only one of the models has several_labels, so they cannot be compared.")
    places = _places(test.classes.tolist(), model.classes)  # −1 finds the padding
    shares = np.pad(
        [answer.probabilities for answer in _answers(model, entries, test)], [(0, 0), (0, 1)]
    )
    return Tagged(test, shares[:, places], np.append(model.head.thresholds, 1)[places])


def _report_tagged(revision: str, then: Tagged, now: Tagged) -> None:
    _figures({revision: then.metrics(), "today": now.metrics()})
    _verdict(then.contest(now), now.truth.groups)


def _verdict(contest: Contest, groups: Array) -> None:
    print(
        f"Today's model mends {contest.gained:,} of the mistakes and makes {contest.lost:,} new "
        "ones."
    )
    if contest.direction:
        print(f"It is {contest.direction}, by more than chance (p = {contest.chance:.2g}).")
    else:
        is_few = len(set(groups)) < ENOUGH_TEST_IMAGES and contest.gained != contest.lost
        more = " More test images would tell." * is_few
        print(f"The difference could be chance (p = {contest.chance:.2g}).{more}")


def _saved(revision: str, path: Path, scratch: str) -> Path:
    (copy := Path(scratch, path.name)).write_bytes(fetched(revision, path))
    return copy


def _training_set(
    revision: str, scratch: str, ids: Array, pool: Pool, classes: Array
) -> LabeledSet:
    """That revision's, as far as today has its images. A class that is gone gets −1."""
    train, catalog = (
        load_arrays(_saved(revision, p, scratch)) for p in (paths.TRAIN, paths.CATALOG)
    )
    # Release 0.1.0 had ids for its labeled images only, and called them keys.
    old_ids = (
        catalog["keys"] if "keys" in catalog else np.load(_saved(revision, paths.IDS, scratch))
    )
    rows = np.flatnonzero(np.isin(ids, old_ids[train["rows"]]))
    names = dict(
        zip(
            old_ids[train["rows"]].tolist(),
            np.append(train["classes"], "")[train["labels"]],
            strict=True,
        )
    )
    labels = _places([names[id] for id in ids[rows].tolist()], classes)
    return LabeledSet(rows, labels, classes, rows, pool.groups_of(rows))


def _places(names: Sequence[str], classes: Array) -> Integers:
    places = {name: place for place, name in enumerate(classes.tolist())}
    return np.array([places.get(name, -1) for name in names], int)


def _answers(model: Model, entries: Sequence[Entry], test: LabeledSet) -> list[Answer]:
    """From the original files, since each model may see them at its own size."""

    def key(name: str) -> str:
        return Path(name.encode(errors="backslashreplace").decode()).as_posix()

    names = [key(name.decode()) for name in test.names.tolist()]
    wanted = set(names)
    needed = [e for e in entries if not isinstance(e, Picture) or key(e.path) in wanted]
    said = {
        key(answer.name): answer._replace(maps=None)
        for answer in chain.from_iterable(Answers(model, needed))
    }
    if missing := wanted - set(said):
        raise UserError(f"{min(missing)}: is a test image that is gone. Run `dvc repro` first.")
    return [said[name] for name in names]
