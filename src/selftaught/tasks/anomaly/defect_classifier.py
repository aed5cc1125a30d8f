"""Naming a defect, by its spot and the image's other features."""

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.method.ridge import RidgeTrainer
from selftaught.method.softmax import Softmax
from selftaught.tasks.anomaly.predictor import NEVER

TELLING, LEAST_SPREAD = 3, 0.01  # of a class's cast from the good parts', in their spreads


def fit_with_casts(
    X: Floats, casts: Floats, labels: Integers, things: Array, normal: int, trainer: RidgeTrainer
) -> tuple[Softmax, Floats]:
    """The features hardly show how light or pale a part is, so the casts follow them. They count
    only where all of a class stands apart: else a change of exposure would look like that class."""
    usual = casts[labels == normal]
    centre, spread = np.median(usual, axis=0), usual.std(axis=0) + LEAST_SPREAD
    levels, others = (casts - centre) / spread, np.setdiff1d(labels, normal)
    sides = [np.quantile(levels[labels == label], (0.1, 0.9), axis=0) for label in others]
    gaps = np.max([0 * centre, *(np.maximum(low, -high) for low, high in sides)], axis=0)
    scale = (gaps > TELLING) * (len(usual) > TELLING) / (gaps + 1e-6) / spread / len(gaps) ** 0.5
    head, scores = fit_defect_classifier(
        np.hstack([X, (casts - centre) * scale], dtype="f"), labels, things, trainer
    )
    of_features, of_casts = np.split(head.W, [X.shape[1]], axis=1)
    W, b = np.hstack([of_features, of_casts * scale]), head.b - of_casts @ (scale * centre)
    return Softmax(W.astype(np.float32), b.astype(np.float32)), scores


def fit_defect_classifier(
    X: Floats, labels: Integers, things: Array, trainer: RidgeTrainer
) -> tuple[Softmax, Floats]:
    """And each row's scores without its own thing, unless that is the only one of its class. The
    last class may have no label."""
    solution = trainer.solve(X, labels)
    left_out, head = solution.left_out(things), solution.head
    counts = np.array([len(set(things[labels == label])) for label in range(trainer.classes)])
    has_witness, absent = counts[labels] > 1, np.float32(NEVER) * (counts == 0)
    scores = np.where(has_witness[:, None], left_out, head.scores(X)) - absent
    return Softmax(head.W, head.b - absent), scores
