"""The last run's model, judged on the project's images."""

from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np

from selftaught.core import paths
from selftaught.core.params import Params
from selftaught.core.storage import load_arrays, save_csv
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.baselines import Baselines
from selftaught.evaluation.evaluation import COLUMNS, Evaluation
from selftaught.features.sources import saved_brightness
from selftaught.features.store import FeatureStore
from selftaught.method.softmax import CostFunction, softmax_cost
from selftaught.project.stages.outputs import load_look_alikes, load_pool, load_source, load_store
from selftaught.tasks import saved_predictor, task_of
from selftaught.tasks.answer import Answer
from selftaught.tasks.classification.cross_validation import group_folds
from selftaught.tasks.leakage import LeakageEstimate, estimate_leakage
from selftaught.tasks.predictor import Predictor, stored_answers
from selftaught.tasks.task import Predictions, Task
from selftaught.tasks.training_data import FeatureData, TrainingData

CURVE_COLUMNS = (
    *("labels_per_class", "labels", "accuracy", "lowest", "highest"),
    *("raw_pixel_accuracy", "raw_pixel_lowest", "raw_pixel_highest"),
)


def load_feature_data(params: Params, cost: CostFunction = softmax_cost) -> FeatureData:
    store, pool = load_store(load_source(), paths.LEARNED), load_pool()
    return FeatureData(store, pool, load_look_alikes(store, pool), params, cost)


@dataclass(frozen=True)
class TrainedRun:
    predictor: Predictor
    data: TrainingData
    test: LabeledSet

    @classmethod
    def load(cls, params: Params) -> "TrainedRun":
        train, test = (LabeledSet(**load_arrays(path)) for path in (paths.TRAIN, paths.TEST))
        model, feature_data = load_arrays(paths.MODEL), load_feature_data(params)
        store = feature_data.store.with_brightness(saved_brightness(model))
        return cls(saved_predictor(model), TrainingData(feature_data, train, store), test)

    @property
    def task(self) -> Task:
        return task_of(self.predictor)

    @cached_property
    def answers(self) -> list[Answer]:
        return stored_answers(self.predictor, self.data.store, self.test.rows)

    @cached_property
    def tested(self) -> LeakageEstimate | None:
        if not self.test:
            return None
        found = estimate_leakage(
            self.task, Predictions(self.predictor, self.answers, self.test), self.data
        )
        return found if found.figures["n_test"] else None  # as without marks

    @cached_property
    def held_out(self) -> Evaluation | None:
        """Of the training images that were answered as if they were new."""
        saved = load_arrays(paths.HELD_OUT)
        if not (truth := self.data.train.subset(saved["places"])):
            return None
        answers = self.predictor.answers_from(saved["probabilities"])
        return self.task.evaluate(Predictions(self.predictor, answers, truth))

    @property
    def shown(self) -> LeakageEstimate | None:
        """What the tables and pictures are of."""
        return self.tested or (LeakageEstimate(self.held_out) if self.held_out else None)

    def figures(self) -> dict[str, float]:
        pool, held_out = self.data.feature_data.pool, self.held_out.figures if self.held_out else {}
        return {
            "n_test": 0,
            **{f"cv_{name}": held_out[name] for name in self.task.validated if name in held_out},
            **(self.tested.figures if self.tested else {}),
            **self.task.promises(self.predictor, self.data.params),
            "n_train": len(self.data.train),
            "n_unlabeled": len(pool.rows),
            "n_test_unlabeled": len(np.setdiff1d(pool.test_side, self.test.rows)),
        }

    def comparison(self, untrained: FeatureStore, headline: str) -> Baselines:
        """Without test images, one fold of the training labels stands in for them in the curves."""
        data, train = self.data, self.data.train
        if self.test:
            return self.task.compare(data, self.test, untrained, headline)
        if not (is_held := group_folds(train.labels, data.params.seed, train.groups) == 0).any():
            return Baselines({}, {})
        sides = data.subset(~is_held), train.subset(is_held)
        return self.task.compare(*sides, untrained, headline)._replace(figures={})

    def save_tables(self, comparison: Baselines) -> None:
        shown = self.shown
        save_csv(paths.PREDICTIONS, *(shown.evaluation.by_image() if shown else (COLUMNS, ())))
        rows = shown.by_class() if shown else []
        columns = list(dict.fromkeys(["class", "recall", "images", *(k for r in rows for k in r)]))
        save_csv(paths.PLOTS / "recall.csv", columns, (list(map(r.get, columns)) for r in rows))
        points = (
            [round(value, 4) for value in (*astuple(learned), *astuple(pixels)[2:])]
            for learned, pixels in zip(*comparison.curves.values(), strict=True)
        )
        save_csv(paths.PLOTS / "label_efficiency.csv", CURVE_COLUMNS, points)
