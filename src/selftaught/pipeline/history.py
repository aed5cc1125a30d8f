"""Earlier runs, from Git and DVC."""

import csv
import json
import subprocess
from contextlib import suppress
from io import StringIO
from pathlib import Path

import numpy as np

from selftaught.config import paths
from selftaught.core.errors import UserError, warn
from selftaught.core.storage import as_text
from selftaught.evaluation.contest import Contest
from selftaught.evaluation.outlook import Outlook
from selftaught.evaluation.results import WARY_COLUMN

FEWEST_LOSSES = 5  # fewer can always be chance


def fetched(revision: str, path: Path) -> bytes:
    from dvc.api import read

    try:
        return bytes(read(path.as_posix(), rev=revision, mode="rb"))
    except Exception as error:  # DVC and Git raise many types
        raise UserError(
            f"{revision}: has no {path} to be had ({str(error)[:100]}). Name a commit, tag or "
            "experiment made after `dvc repro`, and `dvc fetch --all-commits` if it ran elsewhere."
        ) from None


def warn_if_worse(outlook: Outlook) -> None:
    """Than the last committed run, on the test images that both have answered."""
    show = ["git", "show", f"HEAD:./{paths.EVALUATION.as_posix()}"]
    with suppress(ValueError, KeyError, OSError):  # there is none
        then, now = json.loads(subprocess.run(show, capture_output=True).stdout), outlook.metrics()
        losses = (then["accuracy"] - now["accuracy"]) * now["n_test"]
        if then["n_test"] == now["n_test"] and losses < FEWEST_LOSSES:
            return  # which spares DVC's slow import
        rows = csv.DictReader(StringIO(fetched("HEAD", paths.PREDICTIONS).decode(), newline=""))
        said = {row["file"]: row.get(WARY_COLUMN, row["label"]) for row in rows}

        test = outlook.test.part(outlook.places)
        earlier = np.array([said.get(as_text(name.decode()), "") for name in test.names.tolist()])
        classes, both = np.array(list(map(as_text, test.classes.tolist()))), earlier != ""
        both &= np.isin(earlier, classes)  # a class may have been renamed
        rights = earlier == classes[test.labels], outlook.answers == test.labels
        contest = Contest.of(rights[0][both], rights[1][both], outlook.groups[both])
        if contest.direction == "worse":
            warn(
                f"This model is worse than the last committed one: it makes {contest.lost:,} new "
                f"mistakes, and mends {contest.gained:,}. `selftaught compare HEAD` says more."
            )
