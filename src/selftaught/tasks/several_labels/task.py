"""Several labels an image."""

from dataclasses import replace
from functools import partial

import numpy as np

from selftaught.config.params import Params
from selftaught.core.arrays import Floats
from selftaught.core.errors import listing
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.baselines import LEARNED, PIXELS, Comparison, baselines, small_pixels
from selftaught.evaluation.verdict import (
    Figures,
    Verdict,
    figure,
    percent,
    tested,
    why_unknown,
)
from selftaught.features.store import FeatureStore
from selftaught.features.tokens import Tokens
from selftaught.heads.ridge import SHARPNESS
from selftaught.labels.rows import NONE
from selftaught.tasks.lesson import Effort, Fitted, Lesson
from selftaught.tasks.marks import finder_for
from selftaught.tasks.predictor import Predictor
from selftaught.tasks.several_labels.fitting import train_each_class
from selftaught.tasks.several_labels.judging import (
    HEADLINE,
    Tagged,
    mean_average_precision,
    tagging_curve,
)
from selftaught.tasks.several_labels.predictor import EachClass
from selftaught.tasks.several_labels.ridges import Ridges
from selftaught.tasks.tally import Tally
from selftaught.tasks.task import Doubt, Task, Trial, needs, worst_first

PIXEL_WEIGHT_DECAY = 1.0
CONTRADICTED = 0.75  # how far from a label, on a scale from 0 to 1, the other labels must put it
MEANINGS = {
    HEADLINE: "is its overall score (mean average precision)",
    "recall": "of what is there is found, for the average class",
    "precision": "of what it finds is really there",
}


class SeveralLabels(Task):
    name = "multilabel"
    validated = (HEADLINE,)

    def lacking(self, train: LabeledSet, params: Params) -> str:
        if not len(train.classes):
            return needs("labels of a class", train)
        if not (np.any(train.states == 0) or len(train.marks)):
            return "needs images that lack a class, and every label says that its image has it"
        return ""

    def fit(self, lesson: Lesson, effort: Effort) -> Fitted:
        can_find = len(lesson.train.marks) or isinstance(lesson.store.encoder.source, Tokens)
        found = finder_for(lesson, effort) if can_find else None
        return train_each_class(lesson.train.classes, _ridges(lesson), lesson.things, found)

    def judge(self, trial: Trial) -> Tagged:
        predictor, answers, truth = trial
        assert isinstance(predictor, EachClass)
        plain = Tagged.of(truth, np.array([a.probabilities for a in answers]), predictor.thresholds)
        has_places = predictor.says_where and all(all(answer.size) for answer in answers)
        return replace(plain, tally=Tally(truth, answers) if has_places else None)

    def compare(
        self, lesson: Lesson, test: LabeledSet, untrained: FeatureStore, headline: str
    ) -> Comparison:
        train, store, decay = lesson.train, lesson.store, lesson.params.softmax_weight_decay
        curves, pixels = {}, partial(small_pixels, store.images.pixels)
        for name, features, own in (LEARNED, store.of, decay), (PIXELS, pixels, PIXEL_WEIGHT_DECAY):
            sides = features(train.rows), train.states, features(test.rows), test.states
            curves[name] = tagging_curve(*sides, own, lesson.params.seed)
        figures = {f"raw_pixel_{HEADLINE}": curves[PIXELS][-1].accuracy}
        for name, baseline in baselines(store, untrained).items():
            scores = Ridges(baseline(train.rows), train.states, decay).head.scores(
                baseline(test.rows)
            )
            truth = test.states[:, : len(train.classes)]
            figures[f"{name}_{HEADLINE}"] = mean_average_precision(scores, truth)
        return Comparison(figures, curves)

    def verdict(self, figures: Figures) -> Verdict:
        if unknown := why_unknown(figures, HEADLINE):
            return Verdict(figures, HEADLINE, unknown)
        remarks, chance = [], figures[f"chance_{HEADLINE}"]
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
        return Verdict(figures, HEADLINE, "", leading, lines, remarks, trivial)

    def purpose(self, predictor: Predictor) -> str:
        return f"says which of these it shows, if any: {listing(predictor.classes.tolist(), 30)}."

    def leads(self, lesson: Lesson, features: Floats, *, alone: bool = False) -> Floats | None:
        plain = train_each_class(lesson.train.classes, _ridges(lesson), lesson.train.groups, None)
        each = plain.predictor
        assert isinstance(each, EachClass)
        return each.head.scores(features) - np.log(each.thresholds / (1 - each.thresholds))

    def doubts(self, lesson: Lesson, test: LabeledSet) -> list[Doubt]:
        train, ridges, classes = lesson.train, _ridges(lesson), lesson.train.classes
        scores = ridges.left_out(train.groups)
        if test:
            scores = np.vstack([scores, ridges.head.scores(lesson.store.of(test.rows))])
        states = np.vstack([train.states, test.states[:, : len(classes)]])
        having = np.sum(train.states == 1, axis=0)
        shares = scores / SHARPNESS + having / np.sum(train.states >= 0, axis=0)
        # A rare class is seldom guessed at all, so its few labels would all be doubted.
        usual = np.sum(shares[: len(train)] * (train.states == 1), axis=0) / having
        excess = np.where(states == 1, (1 - CONTRADICTED) * usual - shares, shares - CONTRADICTED)
        excess[(states < 0) | (having < 2)] = -1
        mended = (states == 1) ^ (excess > 0)
        return worst_first(excess.max(axis=1), [classes[row].tolist() or [NONE] for row in mended])

    def advice(self, train: LabeledSet) -> tuple[str, str]:
        return "For a class that it often misses, label more images, and mark the thing.", "label"


def _ridges(lesson: Lesson) -> Ridges:
    X = lesson.store.of(lesson.train.rows)
    return Ridges(X, lesson.train.states, lesson.params.softmax_weight_decay)


TASK = SeveralLabels()
