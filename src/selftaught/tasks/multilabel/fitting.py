"""Fitting a multilabel classifier: a one-vs-rest ridge regression, a calibration and a threshold
for each class.

*States* (images, classes) are 1 if an image has a class, 0 if not, and −1 if unknown.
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
        self.states = states
        self.parts: list[tuple[Integers, Integers, RidgeFit]] = []  # with their rows and columns
        W = np.zeros((states.shape[1], X.shape[1]), np.float32)
        b = np.zeros(states.shape[1], np.float32)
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

    def leave_out_scores(self, groups: Array) -> Floats:
        """Return the leave-one-group-out scores (images, classes) of the training images."""
        scores = np.zeros(self.states.shape, np.float32)
        for rows, columns, solution in self.parts:
            scores[np.ix_(rows, columns)] = solution.leave_out_scores(groups[rows])
        return scores


def fit_stacking(scores: Floats, states: Array) -> Floats:
    """Fit the weights (classes, scorers + 1) that stack left-out `scores` (scorers, images,
    classes) into log-odds. Each class's last is an offset.

    All classes learn the weights together, and each departs from them as far as its labels say.
    """
    share = ((states == 1).sum(axis=0) + 0.5) / ((states >= 0).sum(axis=0) + 1)
    # Labels that are all present, as marks alone are, say nothing of how common a class is.
    prior_log_odds = np.where((states == 0).any(axis=0), np.log(share / (1 - share)), 0)
    terms = np.stack([*scores, np.ones_like(scores[0])], axis=2).swapaxes(0, 1)
    is_telling = (states == 0).any(axis=0) & (states == 1).any(axis=0)
    targets = np.where(is_telling, states, -1).T

    guess = np.append(np.ones(len(scores)), 0)[None]
    pooled = terms.reshape(1, -1, terms.shape[2]), targets.reshape(1, -1)
    shared = _logistic(*pooled, prior_log_odds.repeat(len(states))[None], guess, 0.5)
    weights = _logistic(
        terms, targets, prior_log_odds[:, None], shared.repeat(len(terms), axis=0), 8
    )
    weights[:, -1] += prior_log_odds
    return weights.astype(np.float32)


def _logistic(terms: Floats, targets: Array, base: Floats, prior: Floats, pull: float) -> Floats:
    """Solve many small logistic regressions at once, by Newton's method. No scorer's weight may be
    negative."""
    weights = prior.astype(float)
    is_known = targets >= 0
    size = prior.shape[1]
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
    """Return each class's threshold. Calibrated probabilities give the best F1 at half of that F1
    (Lipton et al., 2014)."""

    def best_f1(shares: Floats, column: Array) -> float:
        hits = np.cumsum(column[column >= 0][np.argsort(-shares[column >= 0], kind="stable")])
        return float(np.max(2 * hits / (np.arange(len(hits)) + 1 + hits[-1:]), initial=0))

    halves = np.array(list(map(best_f1, probabilities.T, states.T)), np.float32) / 2
    return halves.clip(*THRESHOLDS)


def fit_multilabel(
    classes: Array,
    ridges: OneVsRestRidge,
    groups: Array,
    localised: tuple[Localiser, Floats] | None,
) -> Fitted:
    """Calibrate the ridges' scores, and choose thresholds. `localised` is a localiser, with its
    left-out levels (images, classes)."""
    states = ridges.states
    scores = [ridges.leave_out_scores(groups)]
    localiser = None
    usable_states = states
    if localised:
        localiser, levels = localised
        scores.append(np.nan_to_num(levels))
        usable_states = np.where(np.isnan(levels) & localiser.has_learned, -1, states)
    weights = fit_stacking(np.array(scores), usable_states)
    gains = weights[:, : len(scores)]
    offsets = weights[:, len(scores)]
    W, b = gains[:, :1] * ridges.head.W, gains[:, 0] * ridges.head.b + offsets
    is_blind = ~(states == 0).any(axis=0) & ~(localiser.has_learned if localiser else np.False_)
    b[is_blind] = -SATURATED  # a class that no image is known to lack would be found in all
    W = np.hstack([W, np.diag(gains[:, 1])]) if localiser else W

    probabilities = sigmoid(np.einsum("knc,ck->nc", scores, gains) + offsets)
    predictor = MultilabelPredictor(
        classes, Softmax(W, b), localiser, thresholds_for(probabilities, usable_states)
    )
    held_out = np.flatnonzero((usable_states == states).all(axis=1))
    return Fitted(predictor, held_out, probabilities[held_out])
