"""`selftaught.fit` beside `dvc repro` on 800 photographs: from cold, and after new labels."""

import json
import os
import shutil
import time

import numpy as np

from benchmarks.measure import table
from selftaught.core import paths
from tests.support.project import Project

IMAGES, FIRST_LABELS, NEW_LABELS = 800, 100, 20
# Its arguments are tables of labels. It prints the seconds and processor seconds of the last fit.
FIT = """
import json, os, sys, time
import selftaught
for labels in sys.argv[1:]:
    start, used = time.perf_counter(), sum(os.times()[:4])
    selftaught.fit("pile", labels)
print(json.dumps([time.perf_counter() - start, sum(os.times()[:4]) - used]))
"""


def clocked(project, *command, **variables):
    """Return the seconds and the processor seconds that a command takes."""
    start, used = time.perf_counter(), sum(os.times()[2:4])
    project.run(*command, **variables)
    return time.perf_counter() - start, sum(os.times()[2:4]) - used


def main(scratch, sets):
    files = sorted(sets.glob("clothing/train/*/*"))
    (scratch / "pile").mkdir()
    rows = []
    for number, index in enumerate(np.random.default_rng(0).permutation(len(files))[:IMAGES]):
        shutil.copy(files[index], scratch / f"pile/{number:03}.jpg")
        rows.append(f"{number:03}.jpg,{files[index].parent.name}\n")
    for step in range(3):
        count = FIRST_LABELS + step * NEW_LABELS
        (scratch / f"{step}.csv").write_text("".join(["file,label\n", *rows[:count]]))

    home, cache = Project(scratch), {"SELFTAUGHT_CACHE": str(scratch / "cache")}
    project = Project.create(scratch / "project", "--source", "pile")
    repro, fit = [], []
    for step in range(3):
        shutil.copy(scratch / f"{step}.csv", project / paths.LABELS)
        repro.append(clocked(project, "dvc", "repro"))
        if step < 2:
            fit.append(clocked(home, "python", "-c", FIT, f"{step}.csv", **cache))
    printed = home.run("python", "-c", FIT, "1.csv", "2.csv", **cache).stdout
    fit.append(json.loads(printed.splitlines()[-1]))

    cases = "The first run", "20 new labels, in a new process", "20 more, in a running one"
    table(
        ("800 photographs", "`dvc repro`, s", "`fit`, s", "Ratio", "Ratio of processor time"),
        [
            (case, f"{theirs[0]:.1f}", f"{ours[0]:.1f}", *np.round(np.divide(ours, theirs), 2))
            for case, theirs, ours in zip(cases, repro, fit, strict=True)
        ],
    )
