"""Image sets that come as `images/` and a `truth.csv` of file,label,set,group."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.contest import Run
from benchmarks.real_sets import kept_project
from selftaught.pipeline.training import head_rows, train_head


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
        """What `train_softmax` makes of these labels, and its head's inputs for the test images."""
        pool = self.pool if pile is None else replace(self.pool, rows=pile, training_side=pile)
        trained = train_head(self.store, pool, train, self.look_alikes, self.params)
        return trained, head_rows(self.store, trained.mapper, self.test.rows)

    def drawn(self, places, count, draw):
        """So many of the places, from different groups as far as there are any."""
        order = np.random.default_rng([draw, 5]).permutation(places)
        is_first = np.isin(np.arange(len(order)), np.unique(self.train.groups[order], True)[1])
        return np.sort(np.append(order[is_first], order[~is_first])[:count])


def tabled_sets(folder, kept, *options):
    return (TabledSet(f, kept, *options) for f in sorted(folder.iterdir()) if f.is_dir())
