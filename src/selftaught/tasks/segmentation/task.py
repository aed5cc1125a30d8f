"""The segmentation task: outlining each class, to measure it."""

from typing import Any, ClassVar

import numpy as np

from selftaught.core.arrays import Array
from selftaught.core.errors import short_list
from selftaught.core.params import Params
from selftaught.dataset.sets import LabeledSet
from selftaught.tasks.answer import Answer
from selftaught.tasks.measuring.task import MeasuringTask
from selftaught.tasks.predictor import Predictor
from selftaught.tasks.segmentation.answer import OutlineAnswer
from selftaught.tasks.segmentation.evaluation import AREA, OutlineEvaluation
from selftaught.tasks.segmentation.examples import UNKNOWN
from selftaught.tasks.segmentation.fitting import fit_outliner
from selftaught.tasks.segmentation.pieces import marks_of, repainted, split
from selftaught.tasks.segmentation.predictor import OutlinePredictor
from selftaught.tasks.segmentation.truth import clicks_of, fully_outlined, numbered_clicks, painted
from selftaught.tasks.task import LabelIssue, Predictions
from selftaught.tasks.training_data import Effort, Fitted, TrainingData


class SegmentationTask(MeasuringTask):
    """Segmentation, which learns from masks, polygons and strokes."""

    amount = AREA
    meanings: ClassVar = {"iou": "is how well its outlines overlap the true ones (IoU)"}
    tested_images = "finished outlines"
    validated = AREA.headline, "iou"
    name = "segmentation"

    def missing_labels(self, train: LabeledSet, params: Params) -> str:
        if np.any(train.outlines[:, 1] >= 0):
            return ""
        return "needs a mask, a polygon or a stroke of a class. Labels and boxes show no outline"

    def fit(self, data: TrainingData, effort: Effort) -> Fitted:
        return fit_outliner(data, effort)

    def evaluate(self, predictions: Predictions) -> OutlineEvaluation:
        predictor, answers, truth = predictions
        assert isinstance(predictor, OutlinePredictor)
        indices = np.flatnonzero(fully_outlined(truth))
        means = np.pad(predictor.means, (0, len(truth.classes) - len(predictor.means)))
        own = [answers[index] for index in indices.tolist()]
        return OutlineEvaluation.of(truth.subset(indices), own, predictor.regions, means)

    def purpose(self, predictor: Predictor) -> str:
        return f"outlines and measures these: {short_list(predictor.classes.tolist(), 30)}."

    def label_issues(self, data: TrainingData, test: LabeledSet) -> list[LabelIssue]:
        """It doubts no outline."""
        return []

    def outlines(self, answer: Answer, own: LabeledSet, params: Params) -> list[list[Any]]:
        assert isinstance(answer, OutlineAnswer)
        own = own.in_terms_of(np.array(answer.names))
        given = painted(own, 0, answer.size, UNKNOWN)
        classes = np.where(given == UNKNOWN, answer.mask, given)
        numbers = classes  # one mark for each class, unless things are counted
        if params.count:
            clicks = numbered_clicks(clicks_of(own, 0), answer.size)
            numbers = split(repainted(answer.numbers, answer.mask, classes), clicks)
        marks = marks_of(numbers, classes, own.classes.tolist())
        return [[name, *box, shape] for name, box, shape in marks]

    def is_unfinished(self, labeled: LabeledSet) -> Array:
        return ~fully_outlined(labeled)

    def advice(self, train: LabeledSet) -> tuple[str, str]:
        return "Paint on more images, until you seldom have to mend their outlines.", "label"


TASK = SegmentationTask()
