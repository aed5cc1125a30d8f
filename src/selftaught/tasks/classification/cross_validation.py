"""Training the classifier with grouped cross-validation, which also calibrates it."""

from dataclasses import dataclass

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, ranks_in_class
from selftaught.core.blocks import LOCAL
from selftaught.core.params import Params
from selftaught.features.near_duplicates import merged_groups
from selftaught.method.ridge import RidgeTrainer
from selftaught.method.softmax import (
    CostFunction,
    SemiSupervisedTrainer,
    Softmax,
    SoftmaxTrainer,
    Trainer,
    softmax_cost,
    softmax_rows,
)
from selftaught.method.svm import svm_cost
from selftaught.tasks.classification.calibration import fit_inverse_temperature
from selftaught.tasks.classification.repeated_shots import ProbePredictions

FOLDS = 5


def trainer_for(
    params: Params, classes: int, cost: CostFunction = softmax_cost
) -> SoftmaxTrainer | RidgeTrainer:
    """Return the supervised trainer that `classifier` names. `cost` is the softmax's J."""
    if params.classifier == "ridge":
        return RidgeTrainer(classes, params.softmax_weight_decay)
    cost = svm_cost if params.classifier == "svm" else cost
    return SoftmaxTrainer(classes, params.softmax_weight_decay, params.softmax_max_iter, cost)


@dataclass(frozen=True)
class CrossValidated:
    """A calibrated classifier, with its out-of-fold probabilities."""

    head: Softmax
    held_out: Integers  # which of the labels were cross-validated
    probabilities: Floats  # for those, as found without their own fold's labels


@dataclass(frozen=True)
class ClassifierFitter:
    """Features (images, features), the labels of some of them, and how to train on those."""

    features: Floats
    indices: Integers  # of the labeled rows in `features`
    labels: Integers
    trainer: Trainer
    groups: Array  # of each label: images of one object, which are held out together
    semi_supervised: SemiSupervisedTrainer | None = None

    def fit(self, which: Integers | slice = slice(None)) -> Softmax:
        """Train on some or all of the labels, without calibration."""
        return self.fit_labels(self.indices[which], self.labels[which])

    def fit_labels(self, indices: Integers, labels: Integers) -> Softmax:
        """Train on the rows of `features` at `indices`, which have these labels."""
        if self.semi_supervised:
            return self.semi_supervised.fit(indices, labels)
        return self.trainer.fit(self.features[indices], labels)

    def train(self, seed: int, repeats: ProbePredictions | None = None) -> CrossValidated:
        """Train, cross-validate and calibrate. With `repeats`, only their images are held out, each
        without its near duplicates."""
        near_duplicates: dict[int, Integers] = {}
        if repeats:
            near_duplicates = dict(
                zip(repeats.indices.tolist(), repeats.near_duplicates, strict=True)
            )
        fold_of = group_folds(self.labels, seed, merged_groups(self.groups, near_duplicates))
        held = []
        kept = [np.arange(len(fold_of))]
        for fold in np.unique(fold_of[fold_of >= 0]):
            is_held, is_kept = fold_of == fold, fold_of != fold
            if repeats:
                is_held &= np.isin(np.arange(len(fold_of)), repeats.indices)
                for index in np.flatnonzero(is_held).tolist():
                    is_kept[near_duplicates[index]] = False
            if is_held.any() and is_kept.any():
                held.append(is_held)
                kept.append(np.flatnonzero(is_kept))
        shipped, *others = LOCAL.map(self.fit, kept)
        scores = np.zeros((len(self.labels), self.trainer.classes), np.float32)
        for head, is_held in zip(others, held, strict=True):
            scores[is_held] = head.scores(self.features[self.indices[is_held]])
        held_out = np.flatnonzero(np.any(held, axis=0))
        factor = fit_inverse_temperature(scores[held_out], self.labels[held_out])
        return CrossValidated(
            shipped.times(factor), held_out, softmax_rows(factor * scores[held_out])
        )


def group_folds(labels: Integers, seed: int, groups: Array) -> Integers:
    """Return each label's fold. Folds are stratified and hold whole groups, each of which counts as
    its rarest class. A class's only group is never held out, and gets −1."""
    order = np.argsort(np.bincount(labels)[labels], kind="stable")
    _, firsts, members = np.unique(groups[order], return_index=True, return_inverse=True)
    leader_of = np.empty(len(labels), int)
    leader_of[order] = order[firsts][members]
    leaders = np.unique(leader_of)
    own = labels[leaders]
    fold_of = np.where(np.bincount(own)[own] > 1, ranks_in_class(own, seed) % FOLDS, -1)
    return np.asarray(fold_of[leaders.searchsorted(leader_of)])
