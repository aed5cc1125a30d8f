"""From features and several labels an image to the classifier."""

import numpy as np

from selftaught.core.arrays import SATURATED, Array, Floats, sigmoid
from selftaught.heads.finder import Finder
from selftaught.heads.softmax import Softmax
from selftaught.tasks.lesson import Fitted
from selftaught.tasks.several_labels.predictor import EachClass
from selftaught.tasks.several_labels.ridges import Ridges, blend, thresholds_for


def train_each_class(
    classes: Array, ridges: Ridges, groups: Array, found: tuple[Finder, Floats] | None
) -> Fitted:
    """`found` is a finder, with its left-out levels."""
    states = ridges.states
    opinions, finder, judged = [ridges.left_out(groups)], None, states
    if found:
        finder, levels = found
        opinions.append(np.nan_to_num(levels))
        judged = np.where(np.isnan(levels) & finder.has_learned, -1, states)
    weights = blend(np.array(opinions), judged)
    says, offsets = weights[:, : len(opinions)], weights[:, len(opinions)]
    W, b = says[:, :1] * ridges.head.W, says[:, 0] * ridges.head.b + offsets
    is_blind = ~(states == 0).any(axis=0) & ~(finder.has_learned if finder else np.False_)
    b[is_blind] = -SATURATED  # a class that no image is known to lack would be found in all
    W = np.hstack([W, np.diag(says[:, 1])]) if finder else W

    probabilities = sigmoid(np.einsum("knc,ck->nc", opinions, says) + offsets)
    predictor = EachClass(classes, Softmax(W, b), finder, thresholds_for(probabilities, judged))
    held_out = np.flatnonzero((judged == states).all(axis=1))
    return Fitted(predictor, held_out, probabilities[held_out])
