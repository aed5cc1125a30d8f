"""Scoring many draws of the labels on one run's features.

The real stages learn each seed's features. Those do not depend on the labels, so every draw of
the labels then reuses them, with the classes that `train_softmax` runs.
"""

from contextlib import chdir
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import pixel_rows
from selftaught.core.params import load_params
from selftaught.dataset.sets import LabeledSet
from selftaught.dataset.user_rows import UserRows, split_images
from selftaught.evaluation.baselines import pixel_trainer
from selftaught.evaluation.label_efficiency import TrainTestFeatures
from selftaught.evaluation.metrics import accuracy
from selftaught.method.softmax import Trainer, predict_labels
from selftaught.pipeline.outputs import Outputs
from selftaught.project.stages.running import load_collection
from selftaught.tasks.classification.cross_validation import trainer_for
from selftaught.tasks.classification.label_spreading import LabelSpreader
from selftaught.tasks.classification.single_label import classifier_fitter
from selftaught.tasks.training_data import Effort, FeatureData, TrainingData

SEEDS, DRAWS = 5, 20
HEADER = "Preset", "Labels a class", "Seeds 0–4", f"{DRAWS} draws"


class Run:
    """One seed's stages, up to the features, with every training label."""

    def __init__(self, project, seed):
        project.set(seed=seed, labels_per_class=None).stages(last="extract_features")
        self.params = load_params(project / paths.PARAMS)
        outputs = Outputs(project.root)  # some are read later, from another working folder
        with chdir(project.root):
            source, self.pool = outputs.load_source(), outputs.load_pool()
            self.collection = load_collection()
            self.store = outputs.load_store(source, paths.LEARNED)
            self.near_duplicates = outputs.load_near_duplicates(self.store, self.pool)
            self.untrained_store = outputs.load_store(source, paths.UNTRAINED)
        self.train, self.test = (LabeledSet(**project.arrays(p)) for p in (paths.TRAIN, paths.TEST))
        self.trainer = trainer_for(self.params, len(self.train.classes))

    def learned(self):
        return self._contest(self.store.of, self.trainer)

    def untrained(self):
        return self._contest(self.untrained_store.of, self.trainer)

    def pixels(self):
        images = self.store.images.pixels
        trainer = pixel_trainer(self.trainer.classes)
        return self._contest(lambda rows: pixel_rows(images[rows].read()), trainer)

    def shipped(self, places, **changes):
        """The learner that `train_softmax` makes of the labels at these places."""
        labels, params = self.train.subset(places), self.params.model_copy(update=changes)
        renumbered = np.unique(labels.labels, return_inverse=True)[1]
        return classifier_fitter(
            self.data(replace(labels, labels=renumbered), params=params), Effort.THOROUGH
        )

    def feature_data(self, **changes):
        return replace(
            FeatureData(self.store, self.pool, self.near_duplicates, self.params), **changes
        )

    def data(self, train, **changes):
        return TrainingData(self.feature_data(**changes), train, self.store)

    def draw(self, count, seed):
        """The places among the training images of the labels that the split stage keeps."""
        params = self.params.model_copy(update={"labels_per_class": count, "seed": seed})
        kept = split_images(self.collection, UserRows(), params).labeled_sets()[0]
        return np.searchsorted(self.train.rows, kept.rows)

    def _contest(self, features, trainer):
        train, test = self.train, self.test
        task = TrainTestFeatures(
            features(train.rows), train.labels, features(test.rows), test.labels
        )
        return Contest(task, trainer, self.params.seed)


@dataclass
class Contest:
    """Test accuracy from some of a task's labels, with and without spreading to the rest."""

    task: TrainTestFeatures
    trainer: Trainer
    seed: int

    @cached_property
    def spreader(self):
        return LabelSpreader(self.task.train, self.trainer, self.seed)

    def plain(self, places=slice(None)):
        return self.task.score(self.trainer, places)

    def spread(self, places):
        softmax = self.spreader.fit(places, self.task.train_labels[places])
        return accuracy(predict_labels(softmax, self.task.test), self.task.test_labels)


def spread_of(scores):
    return f"{100 * np.mean(scores):.2f} ± {100 * np.std(scores, ddof=1):.2f}"


def preset_row(preset, labels, scores):
    many = spread_of(scores) if len(scores) == DRAWS else ""
    return preset, labels or "all", spread_of(scores[:SEEDS]), many
