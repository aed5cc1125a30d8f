"""One label an image: the exercise's task, and the usual one."""

import numpy as np

from selftaught.core.errors import short_list
from selftaught.core.params import Params
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.single_label import SingleLabelEvaluation
from selftaught.evaluation.summary import (
    Figures,
    Summary,
    figure,
    percent,
    spoken,
    tested,
    why_unknown,
)
from selftaught.tasks.classification.single_label import SingleLabelTask, headline_metric
from selftaught.tasks.multiclass.fitting import features_for, fit
from selftaught.tasks.predictor import Predictor
from selftaught.tasks.task import Predictions, needs
from selftaught.tasks.training_data import Effort, FeatureData, Fitted, TrainingData

MEANINGS = {
    "accuracy": "of the pictures get the right answer",
    "balanced_accuracy": "get the right answer, counting each class equally",
}


class MulticlassTask(SingleLabelTask):
    """Sorting each image into exactly one class."""

    name = "multiclass"

    def data(self, feature_data: FeatureData, train: LabeledSet) -> TrainingData:
        return TrainingData(feature_data, train, features_for(feature_data.store, train))

    def missing_labels(self, train: LabeledSet, params: Params) -> str:
        return "" if len(train.classes) > 1 else needs("labels of two classes or more", train)

    def fit(self, data: TrainingData, effort: Effort) -> Fitted:
        return fit(data, effort)

    def evaluate(self, predictions: Predictions) -> SingleLabelEvaluation:
        probabilities = np.array([answer.probabilities for answer in predictions.answers])
        return SingleLabelEvaluation(predictions.truth, probabilities)

    def summary(self, figures: Figures) -> Summary:
        name = headline_metric(figures)
        if unknown := why_unknown(figures, name):
            return Summary(figures, name, unknown)
        remarks = []
        floor = figures["majority_accuracy"]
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
        return Summary(figures, name, "", {name: MEANINGS[name]}, lines, remarks, trivial)

    def purpose(self, predictor: Predictor) -> str:
        names = predictor.classes.tolist()
        return f"puts it in one of {len(names):,} classes: {short_list(names, 30)}."

    def first_view(self, train: LabeledSet) -> str:
        return "groups" if len(train.classes) < 2 else "label"


TASK = MulticlassTask()
