"""Whether cross-validation is flattered by other shots of the same things among the labels.

A ridge regression answers each image twice: with and without the labels of its look-alikes. It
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
MOST_OF_A_CLASS = 0.75  # look-alikes that are more than this are the class, not a repeat
WEIGHT_DECAY = 3e-4


@dataclass(frozen=True)
class ProbePredictions:
    """Of some images of a labeled set."""

    places: Integers
    truth: Integers
    near_duplicates: list[Integers]  # for each, places among the training images
    plain: Integers  # its answer by the ridge regression
    wary: Integers  # the same without its look-alikes


def has_dropped(truth: Integers, before: Integers, after: Integers) -> bool:
    """Whether the accuracy, plain or balanced, is lower by enough to matter."""
    losses = (before == truth).astype(int) - (after == truth)
    return bool(len(truth) and max(losses.mean(), losses @ class_weights(truth)) >= SMALLEST_DROP)


def are_repeats(opinions: ProbePredictions) -> bool:
    truth, plain, wary = opinions.truth, opinions.plain, opinions.wary
    lost, gained = (
        np.sum((plain == truth) & (wary != truth)),
        np.sum((plain != truth) & (wary == truth)),
    )
    is_beyond_chance = lost > gained and mcnemar_p_value(int(gained), int(lost)) / 2 < CHANCE
    return is_beyond_chance and has_dropped(truth, plain, wary)


@dataclass(frozen=True)
class RepeatDetector:
    features: Callable[[Integers], Floats]  # of rows
    near_duplicates: NearDuplicates
    train: LabeledSet

    @cached_property
    def in_training(self) -> ProbePredictions:
        """Each training image is answered without its own group's labels, too."""
        places, groups = _sample(len(self.train), MOST_ASKED), self.train.groups
        train, rows, truth = self.train, self.train.rows[places], self.train.labels[places]
        own = [np.flatnonzero(groups == groups[place]) for place in places]
        sizes = np.bincount(train.labels, minlength=len(train.classes))
        alikes = [
            found[~np.isin(found, mine)]
            if np.sum(train.labels[np.union1d(found, mine)] == label)
            <= MOST_OF_A_CLASS * sizes[label]
            else found[:0]
            for found, mine, label in zip(
                self.near_duplicates(rows, train.rows), own, truth, strict=True
            )
        ]
        if not any(map(len, alikes)):
            return ProbePredictions(places, truth, alikes, truth, truth)

        nearest = np.concatenate([found[:3] for found in alikes])
        fitted = np.union1d(_sample(len(train), MOST_FITTED), nearest)
        trainer = RidgeTrainer(len(train.classes), WEIGHT_DECAY)
        solution, scaled = linear_probe(
            self.features(train.rows[fitted]), train.labels[fitted], trainer
        )
        place_of = np.full(len(train), -1)
        place_of[fitted] = range(len(fitted))

        def answers(X: Floats, removed: Sequence[Integers]) -> Integers:
            sets = [found[found >= 0] for found in (place_of[rows] for rows in removed)]
            return np.asarray(solution.without(X, sets).argmax(axis=1))

        X = scaled(self.features(rows))
        both = [np.append(mine, found) for mine, found in zip(own, alikes, strict=True)]
        return ProbePredictions(places, truth, alikes, answers(X, own), answers(X, both))


def _sample(count: int, most: int) -> Integers:
    return Rows(np.arange(count)).sample(most, 0).read()
