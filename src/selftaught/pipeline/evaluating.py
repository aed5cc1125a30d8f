"""Evaluating a trained model: on the test set, in cross-validation, and against baselines."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selftaught.core import paths
from selftaught.core.params import Params
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.baselines import Baselines
from selftaught.evaluation.evaluation import Evaluation
from selftaught.features.sources import saved_brightness
from selftaught.pipeline.outputs import Outputs, outputs
from selftaught.tasks import saved_predictor, task_of
from selftaught.tasks.answer import Answer
from selftaught.tasks.classification.cross_validation import group_folds
from selftaught.tasks.leakage import LeakageEstimate, estimate_leakage
from selftaught.tasks.predictor import Predictor, stored_answers
from selftaught.tasks.task import Predictions, Task
from selftaught.tasks.training_data import TrainingData


@dataclass(frozen=True)
class TrainedRun:
    """A trained predictor, with its training data, its test set, and the files of its run."""

    predictor: Predictor
    data: TrainingData
    test: LabeledSet
    outputs: Outputs = outputs

    @classmethod
    def load(cls, params: Params) -> "TrainedRun":
        """Return the last run of the project in the working folder."""
        model = outputs.load_arrays(paths.MODEL)
        feature_data = outputs.load_feature_data(params)
        store = feature_data.store.with_brightness(saved_brightness(model))
        data = TrainingData(feature_data, outputs.load_labeled(paths.TRAIN), store)
        return cls(saved_predictor(model), data, outputs.load_labeled(paths.TEST))

    @property
    def task(self) -> Task:
        """The task that made the predictor."""
        return task_of(self.predictor)

    @cached_property
    def answers(self) -> list[Answer]:
        """The predictor's answer for each test image."""
        return stored_answers(self.predictor, self.data.store, self.test.rows)

    @cached_property
    def tested(self) -> LeakageEstimate | None:
        """The evaluation on the test set, corrected for leakage. None if nothing can be tested."""
        if not self.test:
            return None
        predictions = Predictions(self.predictor, self.answers, self.test)
        estimate = estimate_leakage(self.task, predictions, self.data)
        return estimate if estimate.figures["n_test"] else None  # as in counting without marks

    @cached_property
    def held_out(self) -> Evaluation | None:
        """The evaluation of the training images that cross-validation answered as if new."""
        saved = self.outputs.load_arrays(paths.HELD_OUT)
        truth = self.data.train.subset(saved["places"])
        if not truth:
            return None
        answers = self.predictor.answers_from(saved["probabilities"])
        return self.task.evaluate(Predictions(self.predictor, answers, truth))

    @property
    def shown(self) -> LeakageEstimate | None:
        """The evaluation that the tables and pictures show: the test's, or cross-validation's."""
        return self.tested or (LeakageEstimate(self.held_out) if self.held_out else None)

    def figures(self) -> dict[str, float]:
        """Return the model's own figures, by their names in figures.json."""
        pool = self.data.feature_data.pool
        held_out = self.held_out.figures if self.held_out else {}
        return {
            "n_test": 0,
            **{f"cv_{name}": held_out[name] for name in self.task.validated if name in held_out},
            **(self.tested.figures if self.tested else {}),
            **self.task.promises(self.predictor, self.data.params),
            "n_train": len(self.data.train),
            "n_unlabeled": len(pool.rows),
            "n_test_unlabeled": len(np.setdiff1d(pool.test_side, self.test.rows)),
        }

    def baselines(self, figures: dict[str, float]) -> Baselines:
        """Train and test the baselines, by the headline metric of the model's own `figures`.

        Without test images, one fold of the training labels stands in for them in the curves.
        """
        data = self.data
        train = data.train
        headline = self.task.summary(figures).name
        untrained = self.outputs.load_store(data.store.encoder.source, paths.UNTRAINED)
        if self.test:
            return self.task.compare(data, self.test, untrained, headline)
        is_held = group_folds(train.labels, data.params.seed, train.groups) == 0
        if not is_held.any():
            return Baselines({}, {})
        sides = data.subset(~is_held), train.subset(is_held)
        return self.task.compare(*sides, untrained, headline)._replace(figures={})


def with_baselines(figures: dict[str, float], baselines: Baselines) -> dict[str, float]:
    """Return the model's figures and the baselines', rounded as they are reported."""
    return {name: round(value, 6) for name, value in (figures | baselines.figures).items()}
