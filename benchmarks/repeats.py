"""Whether the reported accuracy holds for new things, when nobody says which shots are of one."""

from dataclasses import replace

import numpy as np

from benchmarks.contest import Run
from benchmarks.measure import table
from benchmarks.real_sets import kept_project, real_sets
from selftaught.core.blocks import Rows
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.metrics import accuracies
from selftaught.tasks.leakage import estimate_leakage
from selftaught.tasks.multiclass.task import TASK
from selftaught.tasks.predictor import stored_answers
from selftaught.tasks.task import Predictions
from selftaught.tasks.training_data import Effort

SEEDS, FEW, SPOT_CHECK = 5, 200, 30


def outlook(run, train, test):
    """The test images are no part of the pile."""
    side = np.setdiff1d(np.append(run.pool.training_side, run.pool.test_side), test.rows)
    pool, near_duplicates = (
        replace(run.pool, training_side=side),
        replace(run.near_duplicates, pile=side),
    )
    data = run.data(train, pool=pool, near_duplicates=near_duplicates)
    predictor = TASK.fit(data, Effort.THOROUGH).predictor
    trial = Predictions(predictor, stored_answers(predictor, run.store, test.rows), test)
    return estimate_leakage(TASK, trial, data)


def divided(whole, seed):
    """A quarter of the groups are tested on."""
    names, members = np.unique(whole.groups, return_inverse=True)
    is_test = (np.random.default_rng(seed).random(len(names)) < 0.25)[members]
    return whole.subset(np.flatnonzero(~is_test)), whole.subset(np.flatnonzero(is_test))


def covered(found, seed):
    """Of 20 spot checks, one shot of each group first, how many intervals hold the accuracy."""
    rng, count, judged = np.random.default_rng(seed), 0, found.evaluation
    for _ in range(20):
        truth, order = judged.truth, rng.permutation(len(judged.truth))
        some = order[np.sort(np.unique(truth.groups[order], return_index=True)[1])][:SPOT_CHECK]
        own = accuracies(judged.predicted[some], truth.labels[some], truth.groups[some])
        count += own["accuracy_low"] <= judged.figures["accuracy"] <= own["accuracy_high"]
    return count


def shots_of_tiles(folder, kept):
    given = "--source", folder / "images", "--labels", folder / "truth.csv"
    run = Run(kept_project(kept, "repeats", *given), seed=0)
    columns = ("rows", "labels", "names", "groups")
    joined = {
        name: np.append(*(getattr(s, name) for s in (run.train, run.test))) for name in columns
    }
    grouped = LabeledSet(**joined, classes=run.train.classes)
    by_file = replace(grouped, groups=grouped.rows)
    for seed in range(SEEDS):
        known, (train, test) = outlook(run, *divided(grouped, seed)), divided(by_file, seed)
        unknown = outlook(run, train, test).figures
        few = outlook(run, train.subset(Rows(np.arange(len(train))).sample(FEW, seed).read()), test)
        shares = [known.figures["balanced_accuracy"], unknown["balanced_accuracy"]]
        apart = outlook(run, *(replace(s, groups=s.rows) for s in divided(grouped, seed)))
        shares += [
            unknown["balanced_accuracy_by_file"],
            *(o.has_repeats for o in (few, apart)),
        ]
        yield [*(100 * share for share in shares), 5 * covered(known, seed)]


def main(scratch, sets, parts, kept):
    header = (
        "Groups given",
        "Not given",
        "By file",
        f"Found with {FEW} labels",
        "Claimed, though split by tile",
        "Intervals that hold",
    )
    means = np.mean(list(shots_of_tiles(parts / "tiles", kept)), axis=0)
    table(header, [[f"{mean:.1f}" for mean in means]])

    def row(run):
        found = outlook(run, run.train, run.test)
        shares = (found.figures[f"balanced_accuracy{end}"] for end in ("", "_by_file"))
        return run.name, *(f"{100 * share:.1f}" for share in shares), found.has_repeats

    table(("Set", "Reported", "By file", "Repeats claimed"), map(row, real_sets(sets, kept)))
