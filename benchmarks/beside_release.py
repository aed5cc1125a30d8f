"""Experiments on the default run, by today's code and by the last release's in turn."""

import os

import numpy as np

from benchmarks.measure import table, timed
from selftaught import __version__
from tests.support.project import Project
from tests.support.releases import RELEASES, unpack_release

LAST = list(RELEASES)[-1]


def seconds(project, *command, **variables):
    """By the clock, and of the processor."""
    before = os.times()
    elapsed, _ = timed(project.run, *command, **variables)
    after = os.times()
    user = after.children_user - before.children_user
    return elapsed, user + after.children_system - before.children_system


def compare_experiments(scratch, changes):
    versions = {LAST: unpack_release(LAST, scratch), __version__: {}}
    for version, variables in versions.items():
        Project(scratch).run("python", "-m", "selftaught", "init", version, **variables)
        Project(scratch / version).run("dvc", "repro", **variables)
        Project(scratch / version).commit("Run")

    times = {version: [] for version in versions}
    for change in changes:
        for version, variables in versions.items():
            project = Project(scratch / version)
            times[version].append(seconds(project, "dvc", "exp", "run", "-S", change, **variables))
            project.run("git", "restore", "params.yaml")

    medians = {version: np.median(each, axis=0) for version, each in times.items()}
    medians["Times as fast"] = medians[LAST] / medians[__version__]
    rows = ((name, *(f"{value:.2f}" for value in both)) for name, both in medians.items())
    table(("The median experiment", "Seconds", "Processor seconds"), rows)
