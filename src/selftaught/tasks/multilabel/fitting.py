"""A regression, a probability and a threshold for each class on its own.

*States* have a row an image and a column a class: 1 if it has it, 0 if not, and −1 if unknown.

From features and several labels an image to the classifier.
"""

import numpy as np

from selftaught.core.arrays import SATURATED, Array, Floats, Integers, sigmoid
from selftaught.method.ridge import RidgeFit
from selftaught.method.softmax import Softmax
from selftaught.tasks.classification.localiser import Localiser
from selftaught.tasks.multilabel.predictor import MultilabelPredictor
from selftaught.tasks.training_data import Fitted

THRESHOLDS = 0.2, 0.5  # the lowest and the highest


class OneVsRestRidge:
    """A ridge regression for each class, from the images in which it is known. A score of 0 says
    nothing beyond how common the class is."""

    def __init__(self, X: Floats, states: Array, weight_decay: float) -> None:
        self.states, self.parts = states, list[tuple[Integers, Integers, RidgeFit]]()
        W, b = np.zeros((states.shape[1], X.shape[1]), np.float32), np.zeros(states.shape[1], "f")
        patterns, pattern_of = np.unique(states.T >= 0, axis=0, return_inverse=True)
        for number, rows in enumerate(map(np.flatnonzero, patterns)):
            if len(rows):
                columns = np.flatnonzero(pattern_of == number)
                known = states[np.ix_(rows, columns)].astype(np.float32)
                solution = RidgeFit(
                    X[rows], known - known.mean(0), np.ones(len(rows)), weight_decay
                )
                W[columns], b[columns] = solution.head.W, solution.head.b
                self.parts.append((rows, columns, solution))
        self.head = Softmax(W, b)

    def left_out(self, groups: Array) -> Floats:
        """For the fitted rows, each without its group."""
        scores = np.zeros(self.states.shape, np.float32)
        for rows, columns, solution in self.parts:
            scores[np.ix_(rows, columns)] = solution.left_out(groups[rows])
        return scores


def blend(opinions: Floats, states: Array) -> Floats:
    """How to turn some left-out `opinions`, (kinds, images, classes), into log-odds: for each
    class, a weight for each kind and then an offset.

    All classes learn the weights together, and each departs from them as far as its labels say.
    """
    share = ((states == 1).sum(axis=0) + 0.5) / ((states >= 0).sum(axis=0) + 1)
    # Labels that are all present, as marks alone are, say nothing of how common a class is.
    common = np.where((states == 0).any(axis=0), np.log(share / (1 - share)), 0)
    terms = np.stack([*opinions, np.ones_like(opinions[0])], axis=2).swapaxes(0, 1)
    is_telling = (states == 0).any(axis=0) & (states == 1).any(axis=0)
    targets = np.where(is_telling, states, -1).T

    guess = np.append(np.ones(len(opinions)), 0)[None]
    pooled = terms.reshape(1, -1, terms.shape[2]), targets.reshape(1, -1)
    shared = _logistic(*pooled, common.repeat(len(states))[None], guess, 0.5)
    weights = _logistic(terms, targets, common[:, None], shared.repeat(len(terms), axis=0), 8)
    weights[:, -1] += common
    return weights.astype(np.float32)


def _logistic(terms: Floats, targets: Array, base: Floats, prior: Floats, pull: float) -> Floats:
    """Many small regressions at once, by Newton's method. No opinion may count against itself."""
    weights, is_known, size = prior.astype(float), targets >= 0, prior.shape[1]
    floor = np.append(np.full(size - 1, 0.02), -np.inf)
    for _ in range(40):
        P = sigmoid(np.einsum("cnk,ck->cn", terms, weights) + base)
        slope = np.einsum("cnk,cn->ck", terms, is_known * (P - targets)) + pull * (weights - prior)
        spread = is_known * np.maximum(P * (1 - P), 0.02)  # which keeps the steps short
        curvature = (terms * spread[..., None]).swapaxes(1, 2) @ terms + pull * np.eye(size)
        is_free = (weights > floor) | (slope < 0)
        curvature = np.where(is_free[:, None] & is_free[..., None], curvature, np.eye(size))
        weights -= np.linalg.solve(curvature, (slope * is_free)[..., None])[..., 0]
        weights = np.maximum(weights, floor)
    return weights


def thresholds_for(probabilities: Floats, states: Array) -> Floats:
    """Calibrated probabilities give the best F1 at half of that F1 (Lipton et al., 2014)."""

    def best_f1(shares: Floats, column: Array) -> float:
        hits = np.cumsum(column[column >= 0][np.argsort(-shares[column >= 0], kind="stable")])
        return float(np.max(2 * hits / (np.arange(len(hits)) + 1 + hits[-1:]), initial=0))

    halves = np.array(list(map(best_f1, probabilities.T, states.T)), np.float32) / 2
    return halves.clip(*THRESHOLDS)


def fit_multilabel(
    classes: Array, ridges: OneVsRestRidge, groups: Array, found: tuple[Localiser, Floats] | None
) -> Fitted:
    """`found` is a finder, with its left-out levels."""
    states = ridges.states
    opinions, localiser, judged = [ridges.left_out(groups)], None, states
    if found:
        localiser, levels = found
        opinions.append(np.nan_to_num(levels))
        judged = np.where(np.isnan(levels) & localiser.has_learned, -1, states)
    weights = blend(np.array(opinions), judged)
    says, offsets = weights[:, : len(opinions)], weights[:, len(opinions)]
    W, b = says[:, :1] * ridges.head.W, says[:, 0] * ridges.head.b + offsets
    is_blind = ~(states == 0).any(axis=0) & ~(localiser.has_learned if localiser else np.False_)
    b[is_blind] = -SATURATED  # a class that no image is known to lack would be found in all
    W = np.hstack([W, np.diag(says[:, 1])]) if localiser else W

    probabilities = sigmoid(np.einsum("knc,ck->nc", opinions, says) + offsets)
    predictor = MultilabelPredictor(
        classes, Softmax(W, b), localiser, thresholds_for(probabilities, judged)
    )
    held_out = np.flatnonzero((judged == states).all(axis=1))
    return Fitted(predictor, held_out, probabilities[held_out])
