"""Several labels an image."""

from dataclasses import replace

import numpy as np

from selftaught.core.arrays import Floats, Integers, pixel_values
from selftaught.core.errors import short_list
from selftaught.core.params import Params
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.baselines import LEARNED, PIXELS, Baselines, baselines, small_pixels
from selftaught.evaluation.summary import Figures, Summary, figure, percent, tested, why_unknown
from selftaught.features.store import FeatureStore
from selftaught.features.token_source import TokenSource
from selftaught.io.annotations.label_rows import NONE
from selftaught.method.ridge import INVERSE_TEMPERATURE
from selftaught.tasks.classification.localiser_fitting import cross_validated_localiser
from selftaught.tasks.detection_tally import DetectionTally
from selftaught.tasks.multilabel.evaluation import (
    HEADLINE,
    MultilabelEvaluation,
    mean_average_precision,
    multilabel_curve,
)
from selftaught.tasks.multilabel.fitting import OneVsRestRidge, fit_multilabel
from selftaught.tasks.multilabel.predictor import MultilabelPredictor
from selftaught.tasks.predictor import Predictor
from selftaught.tasks.task import LabelIssue, Predictions, Task, needs, worst_first
from selftaught.tasks.training_data import Effort, Fitted, TrainingData

PIXEL_WEIGHT_DECAY = 1.0
CONTRADICTED = 0.75  # how far from a label, on a scale from 0 to 1, the other labels must put it
MEANINGS = {
    HEADLINE: "is its overall score (mean average precision)",
    "recall": "of what is there is found, for the average class",
    "precision": "of what it finds is really there",
}


class MultilabelTask(Task):
    """Finding every class that an image shows."""

    name = "multilabel"
    validated = (HEADLINE,)

    def missing_labels(self, train: LabeledSet, params: Params) -> str:
        if not len(train.classes):
            return needs("labels of a class", train)
        if not (np.any(train.states == 0) or len(train.marks)):
            return "needs images that lack a class, and every label says that its image has it"
        return ""

    def fit(self, data: TrainingData, effort: Effort) -> Fitted:
        can_localise = len(data.train.marks) or isinstance(data.store.encoder.source, TokenSource)
        found = cross_validated_localiser(data, effort) if can_localise else None
        return fit_multilabel(data.train.classes, _ridges(data), data.groups, found)

    def evaluate(self, predictions: Predictions) -> MultilabelEvaluation:
        predictor, answers, truth = predictions
        assert isinstance(predictor, MultilabelPredictor)
        plain = MultilabelEvaluation.of(
            truth, np.array([a.probabilities for a in answers]), predictor.thresholds
        )
        has_positions = predictor.localises and all(all(answer.size) for answer in answers)
        return replace(plain, tally=DetectionTally(truth, answers) if has_positions else None)

    def compare(
        self, data: TrainingData, test: LabeledSet, untrained: FeatureStore, headline: str
    ) -> Baselines:
        train, store, decay = data.train, data.store, data.params.softmax_weight_decay

        def pixels(rows: Integers) -> Floats:
            return pixel_values(small_pixels(store.images.pixels, rows))

        curves = {}
        for name, features, own in (LEARNED, store.of, decay), (PIXELS, pixels, PIXEL_WEIGHT_DECAY):
            sides = features(train.rows), train.states, features(test.rows), test.states
            curves[name] = multilabel_curve(*sides, own, data.params.seed)
        figures = {f"raw_pixel_{HEADLINE}": curves[PIXELS][-1].accuracy}
        for name, baseline in baselines(store, untrained).items():
            scores = OneVsRestRidge(baseline(train.rows), train.states, decay).head.scores(
                baseline(test.rows)
            )
            truth = test.states[:, : len(train.classes)]
            figures[f"{name}_{HEADLINE}"] = mean_average_precision(scores, truth)
        return Baselines(figures, curves)

    def summary(self, figures: Figures) -> Summary:
        if unknown := why_unknown(figures, HEADLINE):
            return Summary(figures, HEADLINE, unknown)
        remarks = []
        chance = figures[f"chance_{HEADLINE}"]
        if "precision" in figures:
            found, right = (percent(figures[key], figures) for key in ("recall", "precision"))
            remarks.append(
                f"For the average class, it finds {found} of the images (recall), and {right} of "
                "its finds are right (precision)."
            )
        if "f1" in figures:
            remarks.append(
                f"Against the marks, its one place a class gives {figure(figures, 'f1')}."
            )
        if figures[HEADLINE] <= chance:
            remarks.append("That is no better than guessing.")
        leading = {name: meaning for name, meaning in MEANINGS.items() if name in figures}
        lines = [f"{figure(figures, HEADLINE)} on {tested(figures)}"]
        trivial = f"Guessing would score {percent(chance, figures)}."
        return Summary(figures, HEADLINE, "", leading, lines, remarks, trivial)

    def purpose(self, predictor: Predictor) -> str:
        return (
            f"says which of these it shows, if any: {short_list(predictor.classes.tolist(), 30)}."
        )

    def margins(
        self, data: TrainingData, features: Floats, *, alone: bool = False
    ) -> Floats | None:
        plain = fit_multilabel(data.train.classes, _ridges(data), data.train.groups, None)
        each = plain.predictor
        assert isinstance(each, MultilabelPredictor)
        return each.head.scores(features) - np.log(each.thresholds / (1 - each.thresholds))

    def label_issues(self, data: TrainingData, test: LabeledSet) -> list[LabelIssue]:
        train = data.train
        ridges = _ridges(data)
        classes = data.train.classes
        scores = ridges.leave_out_scores(train.groups)
        if test:
            scores = np.vstack([scores, ridges.head.scores(data.store.of(test.rows))])
        states = np.vstack([train.states, test.states[:, : len(classes)]])
        having = np.sum(train.states == 1, axis=0)
        shares = scores / INVERSE_TEMPERATURE + having / np.sum(train.states >= 0, axis=0)
        # A rare class is seldom guessed at all, so its few labels would all be doubted.
        usual = np.sum(shares[: len(train)] * (train.states == 1), axis=0) / having
        excess = np.where(states == 1, (1 - CONTRADICTED) * usual - shares, shares - CONTRADICTED)
        excess[(states < 0) | (having < 2)] = -1
        mended = (states == 1) ^ (excess > 0)
        return worst_first(excess.max(axis=1), [classes[row].tolist() or [NONE] for row in mended])

    def advice(self, train: LabeledSet) -> tuple[str, str]:
        return "For a class that it often misses, label more images, and mark the thing.", "label"


def _ridges(data: TrainingData) -> OneVsRestRidge:
    X = data.store.of(data.train.rows)
    return OneVsRestRidge(X, data.train.states, data.params.softmax_weight_decay)


TASK = MultilabelTask()
