"""Calibrating confidence by temperature scaling: one factor on the scores, which changes no
prediction."""

import numpy as np

from selftaught.core.arrays import Floats, Integers
from selftaught.method.softmax import softmax_rows

WIDEST = 30  # the inverse temperature lies between this and its inverse


def fit_inverse_temperature(scores: Floats, labels: Integers) -> float:
    """Return the factor at which the mean confidence on held-out `scores` is their accuracy.

    That accuracy is (right + 1) / (n + 2), so that a few lucky labels cannot claim certainty.
    """
    if not len(labels):
        return 1.0
    accuracy = (np.sum(scores.argmax(axis=1) == labels) + 1) / (len(labels) + 2)
    low, high = -np.log(WIDEST), np.log(WIDEST)
    for _ in range(16):
        middle = (low + high) / 2
        is_too_sure = softmax_rows(np.exp(middle) * scores).max(axis=1).mean() > accuracy
        low, high = (low, middle) if is_too_sure else (middle, high)
    return float(np.exp((low + high) / 2))
