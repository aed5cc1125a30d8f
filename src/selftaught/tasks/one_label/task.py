"""One label an image: the exercise's task, and the usual one."""

import numpy as np

from selftaught.config.params import Params
from selftaught.core.errors import listing
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.naming import Named
from selftaught.evaluation.verdict import (
    Figures,
    Verdict,
    figure,
    percent,
    spoken,
    tested,
    why_unknown,
)
from selftaught.tasks.lesson import Effort, Fitted, Lesson, Material
from selftaught.tasks.naming import Naming, accuracy_to_go_by
from selftaught.tasks.one_label.fitting import features_for, fit
from selftaught.tasks.predictor import Predictor
from selftaught.tasks.task import Trial, needs

MEANINGS = {
    "accuracy": "of the pictures get the right answer",
    "balanced_accuracy": "get the right answer, counting each class equally",
}


class OneLabel(Naming):
    name = "multiclass"

    def lesson(self, material: Material, train: LabeledSet) -> Lesson:
        return Lesson(material, train, features_for(material.store, train))

    def lacking(self, train: LabeledSet, params: Params) -> str:
        return "" if len(train.classes) > 1 else needs("labels of two classes or more", train)

    def fit(self, lesson: Lesson, effort: Effort) -> Fitted:
        return fit(lesson, effort)

    def judge(self, trial: Trial) -> Named:
        probabilities = np.array([answer.probabilities for answer in trial.answers])
        return Named(trial.truth, probabilities)

    def verdict(self, figures: Figures) -> Verdict:
        name = accuracy_to_go_by(figures)
        if unknown := why_unknown(figures, name):
            return Verdict(figures, name, unknown)
        remarks, floor = [], figures["majority_accuracy"]
        if name == "balanced_accuracy":
            remarks.append("Balanced accuracy counts every class equally, however rare it is.")
            floor = 1 / figures["n_test_classes"]
        if figures[f"{name}_low"] <= floor:
            verb = "is" if figures[name] <= floor else "may be"
            remarks.append(f"The model {verb} no better than always answering the commonest class.")
        lines = [f"{figure(figures, name)} on {tested(figures)}"]
        trivial = (
            f"Always answering the commonest class would get {percent(floor, figures)} "
            f"{spoken(name)}."
        )
        return Verdict(figures, name, "", {name: MEANINGS[name]}, lines, remarks, trivial)

    def purpose(self, predictor: Predictor) -> str:
        names = predictor.classes.tolist()
        return f"puts it in one of {len(names):,} classes: {listing(names, 30)}."

    def first_view(self, train: LabeledSet) -> str:
        return "groups" if len(train.classes) < 2 else "label"


TASK = OneLabel()
