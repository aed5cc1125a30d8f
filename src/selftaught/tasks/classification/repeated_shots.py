"""Leakage within the training labels: whether near duplicates flatter cross-validation.

A ridge probe predicts each image twice: with and without the labels of its near duplicates. It
stands in for any head, since it alone can leave labels out for the price of one small solve.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selftaught.core.arrays import Floats, Integers
from selftaught.core.blocks import Rows
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.statistics import class_weights, mcnemar_p_value
from selftaught.features.near_duplicates import NearDuplicates
from selftaught.method.ridge import RidgeTrainer, linear_probe

SMALLEST_DROP, CHANCE = 0.03, 0.05
MOST_ASKED, MOST_FITTED = 1500, 4000  # images; beyond these, samples stand for the rest
MOST_OF_A_CLASS = 0.75  # near duplicates that are more than this are the class, not a repeat
WEIGHT_DECAY = 3e-4


@dataclass(frozen=True)
class ProbePredictions:
    """The probe's two predicted labels for some images of a labeled set."""

    indices: Integers
    truth: Integers
    near_duplicates: list[Integers]  # for each, indices among the training images
    plain: Integers  # its answer by the ridge regression
    without_duplicates: Integers  # the same without its near duplicates


def has_dropped(truth: Integers, before: Integers, after: Integers) -> bool:
    """Return True if the accuracy, plain or balanced, is lower by enough to matter."""
    losses = (before == truth).astype(int) - (after == truth)
    return bool(len(truth) and max(losses.mean(), losses @ class_weights(truth)) >= SMALLEST_DROP)


def are_repeats(probe: ProbePredictions) -> bool:
    """Return True if leaving near duplicates out costs accuracy, by more than chance."""
    truth, plain, without_duplicates = probe.truth, probe.plain, probe.without_duplicates
    lost = np.sum((plain == truth) & (without_duplicates != truth))
    gained = np.sum((plain != truth) & (without_duplicates == truth))
    is_beyond_chance = lost > gained and mcnemar_p_value(int(gained), int(lost)) / 2 < CHANCE
    return is_beyond_chance and has_dropped(truth, plain, without_duplicates)


@dataclass(frozen=True)
class RepeatDetector:
    """Runs the probe on a training set."""

    features: Callable[[Integers], Floats]  # of rows
    near_duplicates: NearDuplicates
    train: LabeledSet

    @cached_property
    def in_training(self) -> ProbePredictions:
        """The predictions for a sample of the training images, each also without its own group."""
        indices = _sample(len(self.train), MOST_ASKED)
        groups = self.train.groups
        train, rows, truth = self.train, self.train.rows[indices], self.train.labels[indices]
        own = [np.flatnonzero(groups == groups[index]) for index in indices]
        sizes = np.bincount(train.labels, minlength=len(train.classes))
        duplicates = []
        candidates = self.near_duplicates(rows, train.rows)
        for found, mine, label in zip(candidates, own, truth, strict=True):
            in_class = np.sum(train.labels[np.union1d(found, mine)] == label)
            is_most_of_class = in_class > MOST_OF_A_CLASS * sizes[label]
            duplicates.append(found[:0] if is_most_of_class else found[~np.isin(found, mine)])
        if not any(map(len, duplicates)):
            return ProbePredictions(indices, truth, duplicates, truth, truth)

        nearest = np.concatenate([found[:3] for found in duplicates])
        fitted = np.union1d(_sample(len(train), MOST_FITTED), nearest)
        trainer = RidgeTrainer(len(train.classes), WEIGHT_DECAY)
        solution, scaled = linear_probe(
            self.features(train.rows[fitted]), train.labels[fitted], trainer
        )
        index_of = np.full(len(train), -1)
        index_of[fitted] = range(len(fitted))

        def answers(X: Floats, removed: Sequence[Integers]) -> Integers:
            sets = [found[found >= 0] for found in (index_of[rows] for rows in removed)]
            return np.asarray(solution.scores_without(X, sets).argmax(axis=1))

        X = scaled(self.features(rows))
        both = [np.append(mine, found) for mine, found in zip(own, duplicates, strict=True)]
        return ProbePredictions(indices, truth, duplicates, answers(X, own), answers(X, both))


def _sample(count: int, most: int) -> Integers:
    return Rows(np.arange(count)).sample(most, 0).read()
