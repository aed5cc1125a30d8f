"""Image sets that come as `images/` and a `truth.csv` of file,label,set,group."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.contest import Run
from benchmarks.real_sets import kept_project
from selftaught.tasks import task_for
from selftaught.tasks.predictor import stored_answers
from selftaught.tasks.training_data import Effort


class TabledSet(Run):
    def __init__(self, folder, kept, *options):
        self.folder, self.name = folder, folder.name
        given = "--source", folder / "images", "--labels", folder / "truth.csv", *options
        self.project = kept_project(kept, f"{folder.parent.name}-{folder.name}", *given)
        super().__init__(self.project, seed=0)

    def rows_of(self, name):
        with (self.folder / name).open(newline="") as file:
            return list(csv.DictReader(file))

    def files(self, side):
        return [Path(name.decode()) for name in side.names]

    def trained(self, train, pile=None):
        """What `train_softmax` makes of these labels, and its answers for the test images."""
        pool = self.pool if pile is None else replace(self.pool, rows=pile, training_side=pile)
        fitted = task_for(self.params).fit(self.data(train, pool=pool), Effort.THOROUGH)
        return fitted.predictor, stored_answers(fitted.predictor, self.store, self.test.rows)

    def drawn(self, places, count, draw):
        """So many of the places, from different groups as far as there are any."""
        order = np.random.default_rng([draw, 5]).permutation(places)
        is_first = np.isin(np.arange(len(order)), np.unique(self.train.groups[order], True)[1])
        return np.sort(np.append(order[is_first], order[~is_first])[:count])


def tabled_sets(folder, kept, *options):
    return (TabledSet(f, kept, *options) for f in sorted(folder.iterdir()) if f.is_dir())
