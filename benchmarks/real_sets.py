"""Real image sets, as projects with the settings that `init` chooses and as the peer sees them."""

import shutil
import sys
import warnings
from functools import cached_property

import numpy as np

from benchmarks import peer
from benchmarks.contest import Run
from selftaught.core.arrays import ranks_in_class
from selftaught.evaluation.metrics import balanced_accuracy
from selftaught.method.softmax import predict_labels
from tests.support.project import ROOT, Project


def kept_project(kept, name, *init_arguments):
    """All the projects in `kept` share one cache, so the backbone sees each image once."""
    (kept / "cache").mkdir(parents=True, exist_ok=True)
    if (root := kept / name).exists():
        Project(root).run("selftaught", "upgrade")
        return Project(root)
    project = Project.create(root, *init_arguments)
    shutil.rmtree(root / "data/cache", ignore_errors=True)
    (root / "data/cache").symlink_to(kept / "cache")
    return project


class RealSet(Run):
    def __init__(self, folder, kept, *init_arguments):
        self.folder, self.name, self.kept = folder, folder.name, kept
        name = "".join([folder.name, *init_arguments])
        self.project = kept_project(kept, name, "--source", folder, *init_arguments)
        super().__init__(self.project, seed=0)

    @cached_property
    def peer_features(self):
        """Of the training and of the test images."""
        if not (path := self.kept / f"{self.name}-peer.npz").exists():
            Project(ROOT).run(sys.executable, "-m", "benchmarks.peer", self.folder, path)
        with np.load(path) as saved:
            by_name = dict(zip(saved["files"], saved["features"], strict=True))
        return [np.array([by_name[n.decode()] for n in s.names]) for s in (self.train, self.test)]

    def random_labels(self, count, draw):
        """Places among the training images, `count` of each class or, if None, all."""
        return np.flatnonzero(ranks_in_class(self.train.labels, (1, draw)) < (count or np.inf))

    def score(self, said):
        return 100 * balanced_accuracy(said, self.test.labels)

    def peer_score(self, places, features=None):
        (train, test), labels = features or self.peer_features, self.train.labels[places]
        if len(set(labels)) < 2:
            return self.score(np.full(len(test), labels[0]))
        with warnings.catch_warnings(action="ignore"):  # one label a class looks like regression
            return self.score(peer.classifier(train[places], labels).predict(test))

    def our_score(self, places, **changes):
        if len(seen := np.unique(self.train.labels[places])) < 2:
            return self.score(np.full(len(self.test), seen[0]))
        softmax = self.shipped(places, **changes).fit()
        return self.score(seen[predict_labels(softmax, self.store.of(self.test.rows))])


def real_sets(sets, kept, *init_arguments):
    return [RealSet(f, kept, *init_arguments) for f in sorted(sets.iterdir()) if f.is_dir()]
