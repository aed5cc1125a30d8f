"""Earlier runs, from Git and DVC."""

import csv
import json
from contextlib import suppress
from functools import partial
from io import StringIO
from pathlib import Path
from textwrap import shorten

from selftaught.core import paths
from selftaught.core.cache import Cache
from selftaught.core.errors import UserError, warn
from selftaught.evaluation.evaluation import Evaluation
from selftaught.evaluation.mcnemar import McNemarTest
from selftaught.evaluation.summary import Summary
from selftaught.project.git import Repository


def fetched(revision: str, path: Path) -> bytes:
    """Return a file of the run at a commit, tag or experiment, from Git or DVC's cache."""
    from dvc.api import read

    try:
        return bytes(read(path.as_posix(), rev=revision, mode="rb"))
    except Exception as error:  # DVC and Git raise many types
        raise UserError(
            f"{revision}: has no {path} to be had ({shorten(str(error), 100)}). Name a commit, "
            "tag or experiment made after `dvc repro`, and `dvc fetch --all-commits` if it ran "
            "elsewhere."
        ) from None


def warn_if_worse(evaluation: Evaluation, summary: Summary) -> None:
    """Warn if the last committed run did better on the test images that both have answered."""
    if not (repository := Repository.at()):
        return
    with suppress(ValueError, KeyError, OSError):  # there is none
        committed = json.loads(repository.content("HEAD", paths.EVALUATION) or b"")
        then, now = committed.get(summary.name), summary.figures[summary.name]
        is_no_worse = then is not None and (now <= then if summary.lower_is_better else now >= then)
        if is_no_worse and committed["n_test"] == summary.figures["n_test"]:
            return
        # DVC is slow to import, and every experiment asks for the same commit's table. The cache
        # takes the commit for its code, and so drops the table of the one before.
        head = repository.id_of("HEAD")
        cache = Cache(paths.cache(), "committed", head, "")
        table = cache.remembered(b"predictions", partial(fetched, head, paths.PREDICTIONS))
        rows = csv.DictReader(StringIO(table.decode(), newline=""))
        contest = McNemarTest.of(evaluation.recorded_errors(rows), evaluation.errors())
        if contest.direction == "worse":
            warn(
                f"This model is worse than the last committed one: it makes {contest.lost:,} new "
                f"mistakes, and mends {contest.gained:,}. `selftaught compare HEAD` says more."
            )
