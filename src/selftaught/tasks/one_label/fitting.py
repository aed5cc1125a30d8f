"""From features, labels and marks to the classifier."""

from dataclasses import replace

import numpy as np

from selftaught.compute.blocks import Rows
from selftaught.compute.statistics import class_weights
from selftaught.core.arrays import Floats, Integers
from selftaught.dataset.sets import LabeledSet
from selftaught.features.brightness import Brightness
from selftaught.features.pixel_sources import Patches
from selftaught.features.store import FeatureStore
from selftaught.heads.calibration import sharpness
from selftaught.heads.finder import Finder
from selftaught.heads.learner import Trained
from selftaught.heads.repeats import are_repeats
from selftaught.heads.ridge import SHARPNESS, RidgeTrainer, probe
from selftaught.heads.softmax import Softmax, normalised, one_hot
from selftaught.tasks.lesson import Effort, Fitted, Lesson
from selftaught.tasks.marks import finder_for
from selftaught.tasks.naming import learner_for
from selftaught.tasks.one_label.predictor import Likeliest

BRIGHTNESS_LABELS, CLEARLY_LOWER = 600, 0.8
WEIGHTS, OFFSETS = (0.25, 0.5, 1, 2, 4), np.linspace(-4, 4, 9)  # of the finder's say


def fit(lesson: Lesson, effort: Effort) -> Fitted:
    train, seed, learner = lesson.train, lesson.params.seed, learner_for(lesson, effort)
    if effort is Effort.THOROUGH:
        opinions = lesson.repeats.in_training
        trained, head = learner.train(seed, opinions if are_repeats(opinions) else None), None
    else:  # only marks need the folds, and then the labels alone fill them
        trained = Trained(head := learner.fit(), np.empty(0, int), np.empty(0))
        trained = replace(learner, teacher=None).train(seed) if len(train.marks) else trained
    finder = None
    if len(train.marks):
        finder, levels = finder_for(lesson, effort)
        trained = with_marks(trained, train.labels, finder, levels, otherwise=head)
    predictor = Likeliest(train.classes, trained.head, finder)
    return Fitted(predictor, trained.held_out, trained.probabilities)


def with_marks(
    trained: Trained,
    labels: Integers,
    finder: Finder,
    left_out: Floats,
    otherwise: Softmax | None = None,
) -> Trained:
    """The finder gets a say only if the left-out labels show clearly that
    it helps. If not it only shows where, and `otherwise` may replace the head."""
    head = trained.head
    levels, truth = left_out[trained.held_out], labels[trained.held_out]
    scores, is_known = np.log(trained.probabilities + 1e-9), ~np.isnan(levels)

    def blended(weight: float, offset: float) -> Floats:
        return np.asarray(scores + weight * np.where(is_known, levels + offset, 0))

    def losses(choice: tuple[float, float]) -> Floats:
        """Brier's, which one very wrong answer cannot dominate."""
        shares = normalised(sharpness(own := blended(*choice), truth) * own)
        return np.asarray(np.square(shares - one_hot(truth, shares.shape[1])).sum(axis=1))

    weight = offset = 0.0
    if len(truth) > 1:
        best = min(((w, o) for w in WEIGHTS for o in OFFSETS), key=lambda c: losses(c).sum())
        gains = losses((0, 0)) - losses(best)
        if gains.mean() > 2 * gains.std() / len(gains) ** 0.5:
            weight, offset = best
    factor, says = (
        sharpness(blended(weight, offset), truth) if weight else 1,
        weight * finder.has_learned,
    )
    head = head if weight else otherwise or head
    W, b = np.hstack([head.W, np.diag(says)], dtype="f"), (head.b + says * offset).astype("f")
    probabilities = normalised(factor * blended(weight, offset))
    return replace(trained, head=Softmax(W, b).times(factor), probabilities=probabilities)


def features_for(store: FeatureStore, train: LabeledSet) -> FeatureStore:
    """Patch features get their brightness back, if that predicts left-out labels clearly better."""
    if not (isinstance(store.encoder.source, Patches) and len(train.classes) > 1):
        return store
    some = train.part(Rows(np.arange(len(train))).sample(BRIGHTNESS_LABELS, 0).read())
    bright = store.with_brightness(Brightness.fit(store.images.pixels[some.rows].read()))

    def error(candidate: FeatureStore) -> float:
        solution, _ = probe(
            candidate.of(some.rows), some.labels, RidgeTrainer(len(train.classes), 3e-4)
        )
        misses = solution.left_out(some.groups) / SHARPNESS - solution.targets
        return float(class_weights(some.labels) @ np.square(misses).sum(axis=1))

    return bright if error(bright) < CLEARLY_LOWER * error(store) else store
