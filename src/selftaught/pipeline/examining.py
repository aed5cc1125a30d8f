"""The last run's model, judged on the project's images."""

from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np

from selftaught.config import paths
from selftaught.config.params import Params
from selftaught.core.storage import load_arrays, save_csv
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.baselines import Comparison
from selftaught.evaluation.judgement import COLUMNS, Judgement
from selftaught.features.kinds import saved_brightness
from selftaught.features.store import FeatureStore
from selftaught.heads.learner import folds
from selftaught.heads.softmax import CostFunction, softmax_cost
from selftaught.pipeline.outputs import load_look_alikes, load_pool, load_source, load_store
from selftaught.tasks import saved_predictor, task_of
from selftaught.tasks.answer import Answer
from selftaught.tasks.leakage import Evaluation, evaluated
from selftaught.tasks.lesson import Lesson, Material
from selftaught.tasks.predictor import Predictor, stored_answers
from selftaught.tasks.task import Task, Trial

CURVE_COLUMNS = (
    *("labels_per_class", "labels", "accuracy", "lowest", "highest"),
    *("raw_pixel_accuracy", "raw_pixel_lowest", "raw_pixel_highest"),
)


def load_material(params: Params, cost: CostFunction = softmax_cost) -> Material:
    store, pool = load_store(load_source(), paths.LEARNED), load_pool()
    return Material(store, pool, load_look_alikes(store, pool), params, cost)


@dataclass(frozen=True)
class Examination:
    predictor: Predictor
    lesson: Lesson
    test: LabeledSet

    @classmethod
    def load(cls, params: Params) -> "Examination":
        train, test = (LabeledSet(**load_arrays(path)) for path in (paths.TRAIN, paths.TEST))
        model, material = load_arrays(paths.MODEL), load_material(params)
        store = material.store.with_brightness(saved_brightness(model))
        return cls(saved_predictor(model), Lesson(material, train, store), test)

    @property
    def task(self) -> Task:
        return task_of(self.predictor)

    @cached_property
    def answers(self) -> list[Answer]:
        return stored_answers(self.predictor, self.lesson.store, self.test.rows)

    @cached_property
    def tested(self) -> Evaluation | None:
        if not self.test:
            return None
        found = evaluated(self.task, Trial(self.predictor, self.answers, self.test), self.lesson)
        return found if found.figures["n_test"] else None  # as without marks

    @cached_property
    def held_out(self) -> Judgement | None:
        """Of the training images that were answered as if they were new."""
        saved = load_arrays(paths.HELD_OUT)
        if not (truth := self.lesson.train.part(saved["places"])):
            return None
        answers = self.predictor.worded(saved["probabilities"])
        return self.task.judge(Trial(self.predictor, answers, truth))

    @property
    def shown(self) -> Evaluation | None:
        """What the tables and pictures are of."""
        return self.tested or (Evaluation(self.held_out) if self.held_out else None)

    def figures(self) -> dict[str, float]:
        pool, held_out = self.lesson.material.pool, self.held_out.figures if self.held_out else {}
        return {
            "n_test": 0,
            **{f"cv_{name}": held_out[name] for name in self.task.validated if name in held_out},
            **(self.tested.figures if self.tested else {}),
            **self.task.promises(self.predictor, self.lesson.params),
            "n_train": len(self.lesson.train),
            "n_unlabeled": len(pool.rows),
            "n_test_unlabeled": len(np.setdiff1d(pool.test_side, self.test.rows)),
        }

    def comparison(self, untrained: FeatureStore, headline: str) -> Comparison:
        """Without test images, one fold of the training labels stands in for them in the curves."""
        lesson, train = self.lesson, self.lesson.train
        if self.test:
            return self.task.compare(lesson, self.test, untrained, headline)
        if not (is_held := folds(train.labels, lesson.params.seed, train.groups) == 0).any():
            return Comparison({}, {})
        sides = lesson.part(~is_held), train.part(is_held)
        return self.task.compare(*sides, untrained, headline)._replace(figures={})

    def save_tables(self, comparison: Comparison) -> None:
        shown = self.shown
        save_csv(paths.PREDICTIONS, *(shown.judgement.by_image() if shown else (COLUMNS, ())))
        rows = shown.by_class() if shown else []
        columns = list(dict.fromkeys(["class", "recall", "images", *(k for r in rows for k in r)]))
        save_csv(paths.PLOTS / "recall.csv", columns, (list(map(r.get, columns)) for r in rows))
        points = (
            [round(value, 4) for value in (*astuple(learned), *astuple(pixels)[2:])]
            for learned, pixels in zip(*comparison.curves.values(), strict=True)
        )
        save_csv(paths.PLOTS / "label_efficiency.csv", CURVE_COLUMNS, points)
