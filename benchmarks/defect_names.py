"""Naming defects from five labels a class, by the rate of false alarms, beside release 0.3.0."""

import csv
import shutil

import numpy as np

from benchmarks.measure import table
from tests.support.project import Project
from tests.support.releases import unpack_release

SET, PILE, TESTED_GOOD, LABELS, SEEDS = "tiles", 300, 150, 5, 3
OLD, RATES = "0.3.0", (0.05, 0.2, 0.4)


def smaller(folder, scratch):
    """The options of `init` for a part of the set."""
    with (folder / "truth.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    np.random.default_rng(0).shuffle(rows)
    train, test = ([row for row in rows if row["set"] == side] for side in ("train", "test"))
    labels = [row["label"] for row in train]
    train = [row for n, row in enumerate(train) if n < PILE or labels[:n].count(labels[n]) < LABELS]
    good = [row for row in test if row["label"] == "good"]
    rows = train + good[:TESTED_GOOD] + [row for row in test if row not in good]
    (scratch / "images").mkdir()
    with (scratch / "truth.csv").open("w", newline="") as file:
        csv.writer(file).writerows([list(rows[0]), *(row.values() for row in rows)])
    for row in rows:
        shutil.copy(folder / "images" / row["file"], scratch / "images")
    return "--source", scratch / "images", "--labels", scratch / "truth.csv", "--normal", "good"


def rows_of(name, scratch, options, rates, variables):
    Project(scratch).run("python", "-m", "selftaught", "init", name, *options, **variables)
    project, figures = Project(scratch / name), {rate: [] for rate in rates}
    for seed in range(SEEDS):
        project.set(seed=seed, labels_per_class=LABELS).stages(last="extract_features", **variables)
        for rate in rates:
            project.set(false_alarms=rate).stages(first="train_softmax", **variables)
            found = project.metrics()
            figures[rate].append([found["false_alarms"], found["balanced_accuracy"]])
    for rate, draws in figures.items():
        each = (", ".join(f"{100 * share:.0f}" for share in own) for own in np.transpose(draws))
        means = 100 * np.mean(draws, axis=0)
        cells = (f"{mean:.0f} ({own})" for mean, own in zip(means, each, strict=True))
        yield name, f"{100 * rate:.0f}", *cells


def main(scratch, parts):
    options, old = smaller(parts / SET, scratch), unpack_release(OLD, scratch)
    rows = [*rows_of(OLD, scratch, options, RATES[:1], old)]
    rows += rows_of("Now", scratch, options, RATES, {})
    table(("", "False alarms asked for", "False alarms", "Balanced accuracy"), rows)
