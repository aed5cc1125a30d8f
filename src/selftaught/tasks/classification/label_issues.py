"""Label issues: labels that a probe on the other labels contradicts."""

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, duplicate_indices
from selftaught.method.ridge import RidgeTrainer, linear_probe

WEIGHT_DECAY = 2e-3  # more than the classifier's, so that wrong labels cannot vouch for each other
BALANCE = 0.5  # at full weight, a few wrong labels take over a rare class


def label_issue_scores(
    train: Floats, test: Floats, labels: Integers, groups: Array | None = None
) -> tuple[Floats, Integers]:
    """Return, for each of the `labels` of `train` and then `test` (images, features), how far the
    likeliest other class is ahead of it, and that class.

    A training label is scored leave-one-group-out. Test labels never train the probe.
    """
    known = labels[: len(train)]
    classes = int(labels.max()) + 1
    solution, scaled = linear_probe(train, known, RidgeTrainer(classes, WEIGHT_DECAY, BALANCE))
    scores = np.vstack([solution.leave_out_scores(groups), solution.head.scores(scaled(test))])

    rows = np.arange(len(labels))
    own = scores[rows, labels]
    scores[rows, labels] = -np.inf
    witnesses = np.bincount(known, minlength=classes)[labels] - (rows < len(train))
    for members in duplicate_indices(groups) if groups is not None else ():
        witnesses[members] -= np.bincount(known[members])[known[members]] - 1
    return np.where(witnesses > 0, scores.max(axis=1) - own, -np.inf), scores.argmax(axis=1)
