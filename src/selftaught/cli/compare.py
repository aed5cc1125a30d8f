"""`selftaught compare`."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from selftaught.answers import Answers
from selftaught.cli.versions import require_project
from selftaught.core.arrays import Array
from selftaught.core.errors import UserError, warn
from selftaught.core.storage import load_arrays
from selftaught.evaluation.scores import ENOUGH_TEST_IMAGES, chance_of_split, wilson_interval
from selftaught.labels.sets import LabeledSet
from selftaught.model import Model, open_model
from selftaught.project import paths
from selftaught.project.params import load_params
from selftaught.readers.stack import Entry, Picture
from selftaught.workflow.sources import open_sources

SIGNIFICANT = 0.05


def compare(revision: str) -> None:
    require_project()
    today, test = (
        open_model(paths.MODEL, paths.existing_cache()),
        LabeledSet(**load_arrays(paths.TEST)),
    )
    with TemporaryDirectory() as scratch:
        earlier = open_model(_fetched(revision, paths.MODEL, scratch), paths.existing_cache())
        was_trained_on = np.isin(np.load(paths.IDS)[test.rows], _training_ids(revision, scratch))
    if was_trained_on.any():
        warn(f"{was_trained_on.sum():,} test images are left out: {revision} trained on them.")
    if not (test := test.part(np.flatnonzero(~was_trained_on))):
        raise UserError("There is no test image to compare on. Add some with `selftaught label`.")

    sources = open_sources(load_params(), paths.lasting("downloads"))
    entries = list(chain(*(source.entries for source in sources)))
    then, now = (_right_answers(model, entries, test) for model in (earlier, today))
    print(f"On the same {len(test):,} test images:")
    for name, right in ((revision, then), ("today", now)):
        low, high = wilson_interval(right.mean(), len(right))
        shown = name.ljust(max(5, len(revision)))
        print(f"  {shown}  accuracy {right.mean():.1%} (95% interval {low:.1%} to {high:.1%})")

    gained, lost = int(np.sum(now & ~then)), int(np.sum(then & ~now))
    chance = chance_of_split(gained, lost)
    print(f"Today's model mends {gained:,} of the mistakes and makes {lost:,} new ones.")
    if chance < SIGNIFICANT:
        direction = "better" if gained > lost else "worse"
        print(f"It is {direction}, by more than chance (p = {chance:.2g}).")
    else:
        more = " More test images would tell." * (len(test) < ENOUGH_TEST_IMAGES and gained != lost)
        print(f"The difference could be chance (p = {chance:.2g}).{more}")


def _fetched(revision: str, path: Path, scratch: str) -> Path:
    from dvc.api import read

    try:
        content = read(path.as_posix(), rev=revision, mode="rb")
    except Exception as error:  # DVC and Git raise many types
        raise UserError(
            f"{revision}: has no {path} to be had ({str(error)[:100]}). Name a commit, tag or "
            "experiment made after `dvc repro`, and `dvc fetch --all-commits` if it ran elsewhere."
        ) from None
    Path(scratch, path.name).write_bytes(content)
    return Path(scratch, path.name)


def _training_ids(revision: str, scratch: str) -> Array:
    train, catalog = (
        load_arrays(_fetched(revision, p, scratch)) for p in (paths.TRAIN, paths.CATALOG)
    )
    # Release 0.1.0 had ids for its labeled images only, and called them keys.
    ids = catalog["keys"] if "keys" in catalog else np.load(_fetched(revision, paths.IDS, scratch))
    return np.asarray(ids[train["rows"]])


def _right_answers(model: Model, entries: Sequence[Entry], test: LabeledSet) -> Array:
    """From the original files, since each model may see them at its own size."""

    def key(name: str) -> bytes:
        return name.removeprefix("./").encode(errors="backslashreplace")

    names = [name.removeprefix(b"./") for name in test.names.tolist()]
    wanted = set(names)
    needed = [e for e in entries if not isinstance(e, Picture) or key(e.path) in wanted]
    said = {key(answer.name): answer.label for answer in chain(*Answers(model, needed))}
    if missing := wanted - set(said):
        raise UserError(
            f"{min(missing).decode()}: is a test image that is gone. Run `dvc repro` first."
        )
    return np.asarray(np.array([said[name] for name in names]) == test.classes[test.labels])
