"""From features and several labels an image to the classifier."""

import numpy as np

from selftaught.core.arrays import SATURATED, Array, Floats, sigmoid
from selftaught.heads.each_class import EachClass, Ridges, blend, thresholds_for
from selftaught.heads.finder import Finder
from selftaught.heads.learner import Trained
from selftaught.heads.softmax import Softmax


def train_each_class(ridges: Ridges, groups: Array, found: tuple[Finder, Floats] | None) -> Trained:
    """`found` is a finder, with its left-out levels."""
    states = ridges.states
    opinions, finder, judged = [ridges.left_out(groups)], None, states
    if found:
        finder, levels = found
        opinions.append(np.nan_to_num(levels))
        judged = np.where(np.isnan(levels) & finder.has_learned, -1, states)
    weights = blend(np.array(opinions), judged)
    W, b = weights[:, :1] * ridges.head.W, weights[:, 0] * ridges.head.b + weights[:, -1]
    is_blind = ~(states == 0).any(axis=0) & ~(finder.has_learned if finder else np.False_)
    b[is_blind] = -SATURATED  # a class that no image is known to lack would be found in all
    W = np.hstack([W, np.diag(weights[:, 1])]) if finder else W

    probabilities = sigmoid(np.einsum("knc,ck->nc", opinions, weights[:, :-1]) + weights[:, -1])
    head = EachClass(Softmax(W, b), thresholds_for(probabilities, judged))
    held_out = np.flatnonzero((judged == states).all(axis=1))
    return Trained(head, held_out, probabilities[held_out], finder)
