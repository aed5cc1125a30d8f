"""Labels that the other labels contradict."""

import numpy as np

from selftaught.classifier.ridge import RidgeTrainer
from selftaught.core.arrays import Floats, Integers

WEIGHT_DECAY = 2e-3  # more than the classifier's, so that wrong labels cannot vouch for each other
BALANCE = 0.5  # at full weight, a few wrong labels take over a rare class


def doubts(train: Floats, test: Floats, labels: Integers) -> tuple[Floats, Integers]:
    """For each of the `labels` of `train` and then `test`: how far the likeliest other class is
    ahead of it, and that class. A training label is left out to judge it. Test labels judge none.
    """
    known, classes = labels[: len(train)], int(labels.max()) + 1
    mean = train.mean(axis=0)
    scale = 1 / (np.sqrt(np.square(train - mean).sum(axis=1).mean()) + 1e-12)
    softmax, left_out = RidgeTrainer(classes, WEIGHT_DECAY, BALANCE).fit_and_leave_out(
        scale * (train - mean), known
    )
    scores = np.vstack([left_out, softmax.scores(scale * (test.reshape(-1, len(mean)) - mean))])

    rows = np.arange(len(labels))
    own, scores[rows, labels] = scores[rows, labels], -np.inf
    witnesses = np.bincount(known, minlength=classes)[labels] - (rows < len(train))
    return np.where(witnesses > 0, scores.max(axis=1) - own, -np.inf), scores.argmax(axis=1)
