"""The segmentation task: outlining each class, to measure it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import ndimage

from selftaught.core.arrays import Array, Floats
from selftaught.core.errors import short_list
from selftaught.core.params import Params
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.baselines import Baselines
from selftaught.evaluation.summary import Figures, Summary, figure, percent, tested, why_unknown
from selftaught.features.store import FeatureStore
from selftaught.io.annotations.shapes import of_mask
from selftaught.tasks.answer import Answer
from selftaught.tasks.predictor import Predictor
from selftaught.tasks.segmentation.answer import OutlineAnswer
from selftaught.tasks.segmentation.evaluation import BASELINE, HEADLINE, OutlineEvaluation
from selftaught.tasks.segmentation.examples import UNKNOWN
from selftaught.tasks.segmentation.fitting import fit_outliner
from selftaught.tasks.segmentation.predictor import OutlinePredictor
from selftaught.tasks.segmentation.truth import fully_outlined, painted
from selftaught.tasks.task import LabelIssue, Predictions, Task
from selftaught.tasks.training_data import Effort, Fitted, TrainingData

FEW_IMAGES = 4
MEANINGS = {
    HEADLINE: "is how far its areas are out (area error)",
    "iou": "is how well its outlines overlap the true ones (IoU)",
}


class SegmentationTask(Task):
    """Segmentation, which learns from masks, polygons and strokes."""

    validated = HEADLINE, "iou"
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

    def compare(
        self, data: TrainingData, test: LabeledSet, untrained: FeatureStore, headline: str
    ) -> Baselines:
        """Its baseline is among its own figures."""
        return Baselines({}, {})

    def summary(self, figures: Figures) -> Summary:
        if unknown := why_unknown(figures, HEADLINE):
            rough = []
            if figures["n_test"] and figures["n_untested_classes"] < figures["n_classes"]:
                error, iou = (percent(figures[name], figures) for name in MEANINGS)
                rough = [
                    f"On {tested(figures)} the area error is {error} and the IoU {iou}, which is "
                    "only rough."
                ]
            unknown += " Only finished outlines count."
            return Summary(figures, HEADLINE, unknown, remarks=rough, lower_is_better=True)
        trivial = (
            f"Always answering the mean area would be {percent(figures[BASELINE], figures)} out."
        )
        lines = [
            trivial,
            figure(figures, "iou"),
            f"{figure(figures, HEADLINE)} on {tested(figures)}",
        ]
        remarks = []
        if figures[HEADLINE] >= figures[BASELINE]:
            remarks.append("Its areas are no better than always answering the mean.")
        return Summary(
            figures, HEADLINE, "", MEANINGS, lines, remarks, trivial, lower_is_better=True
        )

    def purpose(self, predictor: Predictor) -> str:
        return f"outlines and measures these: {short_list(predictor.classes.tolist(), 30)}."

    def margins(self, data: TrainingData, features: Floats, *, alone: bool = False) -> None:
        """A whole image's features do not tell, so the page offers the most varied images."""

    def label_issues(self, data: TrainingData, test: LabeledSet) -> list[LabelIssue]:
        """It doubts no outline."""
        return []

    def outlines(self, answer: Answer, own: LabeledSet, params: Params) -> list[list[Any]]:
        assert isinstance(answer, OutlineAnswer)
        own = own.in_terms_of(np.array(answer.names))
        given = painted(own, 0, answer.size, UNKNOWN)
        classes = np.where(given == UNKNOWN, answer.mask, given)
        # Where things are split, each piece is a mark. All else of a class is one more.
        numbers = answer.numbers * (classes == answer.mask) * params.count
        numbers = np.where((numbers == 0) & (classes > 0), len(answer.labels) + classes, numbers)
        marks = []
        for number, span in enumerate(ndimage.find_objects(numbers), 1):
            if span:
                is_inside = numbers[span] == number
                name = str(own.classes[classes[span][is_inside][0] - 1])
                shapes = of_mask(is_inside, span[1].start, span[0].start)
                marks += [[name, *box, text] for box, text in shapes]
        return marks

    def is_unfinished(self, labeled: LabeledSet) -> Array:
        return ~fully_outlined(labeled)

    def batch_size(self, classes: int) -> int:
        """Offer few, so that the next ones are chosen by what these have taught."""
        return FEW_IMAGES

    def arranged(self, guesses: Sequence[str]) -> list[int]:
        """Keep them as they were chosen, the most useful first."""
        return list(range(len(guesses)))

    def advice(self, train: LabeledSet) -> tuple[str, str]:
        return "Paint on more images, until you seldom have to mend their outlines.", "label"


TASK = SegmentationTask()
