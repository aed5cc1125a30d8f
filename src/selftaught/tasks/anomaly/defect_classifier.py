"""Naming a defect, by its spot and the image's other features."""

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.method.ridge import RidgeTrainer
from selftaught.method.softmax import Softmax
from selftaught.tasks.anomaly.predictor import NEVER

TELLING, LEAST_SPREAD = 3, 0.01  # of a class's cast from the good parts', in their spreads


def fit_with_casts(
    X: Floats, casts: Floats, labels: Integers, groups: Array, normal: int, trainer: RidgeTrainer
) -> tuple[Softmax, Floats]:
    """Do as `fit_defect_classifier`, on the features followed by the colour `casts`.

    The features hardly show how light or pale a part is. The casts count only where all of a class
    stands apart: otherwise a change of exposure would look like that class.
    """
    normal_casts = casts[labels == normal]
    centre = np.median(normal_casts, axis=0)
    spread = normal_casts.std(axis=0) + LEAST_SPREAD
    levels = (casts - centre) / spread
    others = np.setdiff1d(labels, normal)
    sides = [np.quantile(levels[labels == label], (0.1, 0.9), axis=0) for label in others]
    gaps = np.max([0 * centre, *(np.maximum(low, -high) for low, high in sides)], axis=0)
    is_telling = (gaps > TELLING) & (len(normal_casts) > TELLING)
    scale = is_telling / (gaps + 1e-6) / spread / len(gaps) ** 0.5
    head, scores = fit_defect_classifier(
        np.hstack([X, (casts - centre) * scale], dtype="f"), labels, groups, trainer
    )
    of_features, of_casts = np.split(head.W, [X.shape[1]], axis=1)
    W = np.hstack([of_features, of_casts * scale])
    b = head.b - of_casts @ (scale * centre)
    return Softmax(W.astype(np.float32), b.astype(np.float32)), scores


def fit_defect_classifier(
    X: Floats, labels: Integers, groups: Array, trainer: RidgeTrainer
) -> tuple[Softmax, Floats]:
    """Fit a ridge classifier to X (images, features), and return it with its leave-one-group-out
    scores (images, classes).

    A class with a single group cannot be left out, so its rows get their in-sample scores. The last
    class may have no label.
    """
    solution = trainer.solve(X, labels)
    left_out = solution.leave_out_scores(groups)
    head = solution.head
    counts = np.array([len(set(groups[labels == label])) for label in range(trainer.classes)])
    can_be_left_out = counts[labels] > 1
    absent = np.float32(NEVER) * (counts == 0)
    scores = np.where(can_be_left_out[:, None], left_out, head.scores(X)) - absent
    return Softmax(head.W, head.b - absent), scores
