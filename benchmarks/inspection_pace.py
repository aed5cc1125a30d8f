"""Inspection's speed and AUROC from few good parts, beside the last release and PaDiM."""

import csv
import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import padim
from benchmarks.measure import table, timed
from selftaught.core import paths
from selftaught.evaluation.statistics import auroc
from tests.support.project import Project
from tests.support.releases import RELEASES, unpack_release

GOOD, TESTED = 40, 100  # the second for good and for bad test pictures
STREAM, BAD_EVERY, LONE = 40, 20, 8
FAST = {"detail": 384, "max_tokens": 144}
LAST = list(RELEASES)[-1]

# Any release runs this. It answers each line of paths with their scores, and the seconds taken.
SERVANT = """
import json, sys, time, selftaught
model = selftaught.load_model(sys.argv[1])
for line in open(sys.argv[2]):
    start = time.perf_counter()
    scores = [answer.oddness for answer in model.details(json.loads(line))]
    print(json.dumps([scores, time.perf_counter() - start]))
"""


def drawn(folder):
    """Good training files, and good and bad test files: from as many groups as there are."""
    with (folder / "truth.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    np.random.default_rng(0).shuffle(rows)
    groups = [row["group"] or row["file"] for row in rows]
    turns = [groups[:place].count(group) for place, group in enumerate(groups)]

    def files(side, is_good, count):
        own = (rows[place] for place in np.argsort(turns, stable=True))
        chosen = [r for r in own if r["set"] == side and (r["label"] == "good") == is_good]
        return [str(folder / "images" / row["file"]) for row in chosen[:count]]

    return files("train", True, GOOD), files("test", True, TESTED), files("test", False, TESTED)


def ours(root, good, variables, **params):
    """Returns the function from batches of files to each one's scores and seconds."""
    if not (root / paths.MODEL).exists():
        source = root.with_name(f"{root.name}-images")
        (source / "good").mkdir(parents=True)
        for file in good:
            shutil.copy(file, source / "good")
        given = "init", root, "--source", source, "--normal", "good"
        Project(root.parent).run("python", "-m", "selftaught", *given, **variables)
        Project(root).set(test_fraction=0, **params).stages(last="train_softmax", **variables)

    def answered(batches):
        (root / "batches").write_text("".join(json.dumps(batch) + "\n" for batch in batches))
        said = Project(root).run("python", "-c", SERVANT, paths.MODEL, "batches", **variables)
        return list(map(json.loads, said.stdout.splitlines()))

    return answered


def theirs(good, scratch):
    scores = padim.fit(good, scratch)
    return lambda batches: [timed(scores, batch)[::-1] for batch in batches]


def measured(answered, good, bad):
    """AUROC, pictures a second, and a lone picture's time over a batch's time for one."""
    stream = [good[n % len(good)] if n % BAD_EVERY else bad[n // BAD_EVERY] for n in range(STREAM)]
    lone = [[file] for file in stream[:LONE]]
    (scores, _), (_, seconds), _, *alone = answered([good + bad, stream, stream[-1:], *lone])
    area = auroc(np.array(scores), np.arange(len(scores)) >= len(good))
    return 100 * area, STREAM / seconds, np.median([each[1] for each in alone]) * STREAM / seconds


def main(scratch, parts, kept):
    (kept := kept / "pace").mkdir(parents=True, exist_ok=True)
    old = unpack_release(LAST, scratch)
    results = {}
    for folder in sorted(filter(Path.is_dir, parts.iterdir())):
        training, good, bad = drawn(folder)
        contenders = {
            "The default": partial(ours, kept / f"{folder.name}-default", training, {}),
            f"Release {LAST}": partial(ours, kept / f"{folder.name}-{LAST}", training, old),
            "Fast": partial(ours, kept / f"{folder.name}-fast", training, {}, **FAST),
            "PaDiM": partial(theirs, training, scratch),
        }
        results[folder.name] = [measured(fit(), good, bad) for fit in contenders.values()]
    results["Mean"] = np.mean(list(results.values()), axis=0)
    titles = "AUROC", "Pictures a second", "A lone picture, over one in a batch"
    for column, title in enumerate(titles):
        rows = ((name, *(f"{x[column]:.1f}" for x in each)) for name, each in results.items())
        table((title, *contenders), rows)
