"""Scoring many draws of the labels on one run's features.

The real stages learn each seed's features. Those do not depend on the labels, so every draw of
the labels then reuses them, with the classes that `train_softmax` runs.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selftaught.classifier.softmax import SoftmaxTrainer
from selftaught.classifier.spreading import Spreader
from selftaught.core.arrays import pixel_rows
from selftaught.core.blocks import Rows
from selftaught.data.catalog import Catalog
from selftaught.data.split import split_images
from selftaught.evaluation.efficiency import Task
from selftaught.evaluation.report import pixel_trainer, untrained
from selftaught.evaluation.scores import accuracy
from selftaught.features.encoder import Encoder
from selftaught.features.inputs import Inputs
from selftaught.project import paths
from selftaught.project.params import load_params

SEEDS, DRAWS = 5, 20
HEADER = "Preset", "Labels a class", "Seeds 0–4", f"{DRAWS} draws"


class Run:
    """One seed's stages, up to the features, with every training label."""

    def __init__(self, project, seed):
        project.set(seed=seed, labels_per_class=None).stages(last="extract_features")
        self.project, self.params = project, load_params(project / paths.PARAMS)
        self.images = Rows(np.load(project / paths.IMAGES))
        self.train, self.test = project.arrays(paths.TRAIN), project.arrays(paths.TEST)
        self.encoder = Encoder.from_arrays(project.arrays(paths.ENCODER))
        params, classes = self.params, len(self.train["classes"])
        self.trainer = SoftmaxTrainer(classes, params.softmax_weight_decay, params.softmax_max_iter)

    def learned(self):
        test = self.encoder.features(self.images[self.test["rows"]])
        return self._contest(np.load(self.project / paths.FEATURES), test, self.trainer)

    def untrained(self):
        known, params = self.images[self.train["rows"]], self.params
        inputs = Inputs.from_arrays(self.project.arrays(paths.PREPROCESSING), known)
        encoder = untrained(self.encoder, inputs, params.seed)
        encoder = encoder.embedded(known, params.landmarks, params.seed)
        return self._contest(*map(encoder.features, self._sides()), self.trainer)

    def pixels(self):
        sides = (pixel_rows(side.read()) for side in self._sides())
        return self._contest(*sides, pixel_trainer(self.trainer.classes))

    def draw(self, count, seed):
        """The places among the training images of the labels that the split stage keeps."""
        params = self.params
        split = split_images(
            self.images.array,
            Catalog(**self.project.arrays(paths.CATALOG)),
            labeled_classes=params.labeled_classes,
            unlabeled_classes=params.unlabeled_classes,
            method=params.split_method,
            test_fraction=params.test_fraction,
            labels_per_class=count,
            seed=seed,
        )
        return np.searchsorted(self.train["rows"], split.train.rows)

    def _sides(self):
        return self.images[self.train["rows"]], self.images[self.test["rows"]]

    def _contest(self, train, test, trainer):
        task = Task(train, self.train["labels"], test, self.test["labels"])
        return Contest(task, trainer, self.params.seed)


@dataclass
class Contest:
    """Test accuracy from some of a task's labels, with and without spreading to the rest."""

    task: Task
    trainer: SoftmaxTrainer
    seed: int

    @cached_property
    def spreader(self):
        return Spreader(self.task.train, self.trainer, self.seed)

    def plain(self, places=slice(None)):
        return self.task.score(self.trainer, places)

    def spread(self, places):
        targets = self.spreader.targets(places, self.task.train_labels[places])
        softmax = self.trainer.fit_targets(self.task.train, targets)
        return accuracy(softmax.predict(self.task.test), self.task.test_labels)


def spread_of(scores):
    return f"{100 * np.mean(scores):.2f} ± {100 * np.std(scores, ddof=1):.2f}"


def preset_row(preset, labels, scores):
    many = spread_of(scores) if len(scores) == DRAWS else ""
    return preset, labels or "all", spread_of(scores[:SEEDS]), many
