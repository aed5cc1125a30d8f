"""Leakage: estimating the figures for new objects, when test images repeat training images.

It is one experiment for every task. The test images are dealt into folds, and for each fold the
task is fitted again without the training images that look like that fold's. Each image is then
answered twice: by its own fold's model, which has not seen its near duplicates, and by the next
fold's, which has. The two were fitted alike, so their difference is the leakage.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from selftaught.core.arrays import Array, Integers
from selftaught.core.blocks import Rows
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.evaluation import MOST_PAIRS, Evaluation
from selftaught.evaluation.mcnemar import Errors, McNemarTest
from selftaught.evaluation.statistics import mcnemar_p_value
from selftaught.features.near_duplicates import merged_groups
from selftaught.tasks.answer import Answer
from selftaught.tasks.classification.repeated_shots import (
    CHANCE,
    MOST_ASKED,
    MOST_FITTED,
    MOST_OF_A_CLASS,
    SMALLEST_DROP,
)
from selftaught.tasks.predictor import stored_answers
from selftaught.tasks.task import Predictions, Task
from selftaught.tasks.training_data import Effort, TrainingData

FOLDS = 4


@dataclass(frozen=True)
class LeakageEstimate:
    """A model's evaluation on the test set and, if leakage flatters it, by how much."""

    evaluation: Evaluation  # of the model itself, which every mistake and picture comes from
    with_repeats: Evaluation | None = None  # these two are of the models of the folds
    without_repeats: Evaluation | None = None
    # (pairs, 2): the rows of some test images, each beside a training image that it repeats
    pairs: Integers = field(default_factory=lambda: np.empty((0, 2), int))

    @property
    def has_repeats(self) -> bool:
        """True if leakage flatters the model's own figures."""
        return self.without_repeats is not None

    @cached_property
    def figures(self) -> dict[str, float]:
        """The figures for new objects, each with the model's own as NAME_by_file."""
        own = self.evaluation.figures
        figures = own | {f"{name}_by_file": own[name] for name in own if f"{name}_low" in own}
        if not (self.with_repeats and self.without_repeats):
            return figures
        unseen = self.without_repeats.figures
        groups = {name: count for name, count in unseen.items() if name.endswith("_groups")}
        return (
            figures | groups | _estimates(own, self.with_repeats.figures, unseen) | {"repeats": 1}
        )

    def by_class(self) -> list[dict[str, object]]:
        """Return `Evaluation.by_class`, for new objects."""
        rows = self.evaluation.by_class()
        if not (self.with_repeats and self.without_repeats):
            return rows
        seen, unseen = (
            {row["class"]: _numbers(row) for row in evaluation.by_class()}
            for evaluation in (self.with_repeats, self.without_repeats)
        )
        for row in rows:
            if row["class"] in unseen:
                found = _estimates(_numbers(row), seen[row["class"]], unseen[row["class"]])
                row.update({name: round(value, 4) for name, value in found.items()})
        return rows

    def errors(self) -> Errors:
        """Return `Evaluation.errors`, for new objects."""
        errors = dict(self.evaluation.errors())
        if self.with_repeats and self.without_repeats:
            seen = self.with_repeats.errors()
            for row, (count, group) in self.without_repeats.errors().items():
                errors[row] = (errors[row][0] if count == seen[row][0] else count), group
        return errors


def estimate_leakage(task: Task, predictions: Predictions, data: TrainingData) -> LeakageEstimate:
    """Evaluate a model's predictions for stored images, and estimate the leakage from the `data`
    that it was trained on."""
    plain = LeakageEstimate(task.evaluate(predictions))
    sample = Rows(np.arange(len(predictions.truth))).sample(MOST_ASKED, 0).read()
    test, train = predictions.truth.subset(sample), data.train
    has_class = train.presence == 1
    sparing_each_class = partial(_sparing, has_class=has_class, sizes=has_class.sum(axis=0))
    candidates = data.feature_data.near_duplicates(test.rows, train.rows)
    near_duplicates = [sparing_each_class(found) for found in candidates]
    has_any = np.array([len(found) > 0 for found in near_duplicates], bool)
    if not plain.figures["n_test"] or has_any.mean() < SMALLEST_DROP:
        return plain
    if mcnemar_p_value(0, int(has_any.sum())) / 2 >= CHANCE:  # even if each of them were a repeat
        return plain

    among_test = dict(enumerate(data.feature_data.near_duplicates(test.rows, test.rows)))
    test = replace(test, groups=merged_groups(test.groups, among_test))
    fold_of = np.where(has_any, np.unique(test.groups, return_inverse=True)[1] % FOLDS, -1)
    seen = [predictions.answers[index] for index in sample.tolist()]
    unseen = list(seen)
    fitted = _fitted_sample(train, near_duplicates)
    for fold in range(FOLDS):
        own = np.flatnonzero(fold_of == fold)
        previous = np.flatnonzero(fold_of == (fold - 1) % FOLDS)
        removed = np.unique(np.concatenate([own[:0], *(near_duplicates[index] for index in own)]))
        smaller = _without(data, fitted, sparing_each_class(removed))
        if task.missing_labels(smaller.train, data.params):
            return plain
        predictor = task.fit(smaller, Effort.QUICK).predictor
        for answers, indices in ((unseen, own), (seen, previous)):
            _put(answers, indices, stored_answers(predictor, data.store, test.rows[indices]))

    with_repeats = task.evaluate(Predictions(predictions.predictor, seen, test))
    without = task.evaluate(Predictions(predictions.predictor, unseen, test))
    if not _is_flattered(task, with_repeats, without):
        return plain
    before, after = with_repeats.errors(), without.errors()
    hurt = {  # one image of each group
        after[row][1]: (row, train.rows[found[0]])
        for row, found in zip(test.rows.tolist(), near_duplicates, strict=True)
        if row in after and after[row][0] > before[row][0]
    }
    return LeakageEstimate(
        plain.evaluation, with_repeats, without, np.array([*hurt.values()][:MOST_PAIRS])
    )


def _put(answers: list[Answer], indices: Integers, new: Sequence[Answer]) -> None:
    for index, answer in zip(indices.tolist(), new, strict=True):
        answers[index] = answer


def _sparing(removed: Integers, has_class: Array, sizes: Integers) -> Integers:
    """Return these training images, but for any that are most of a class: those are its look.

    `has_class` is (images, classes), and `sizes` (classes,) are the sums of its columns."""
    is_drained = has_class[removed].sum(axis=0) > MOST_OF_A_CLASS * sizes
    return np.compress(~has_class[removed][:, is_drained].any(axis=1), removed)


def _fitted_sample(train: LabeledSet, near_duplicates: Sequence[Integers]) -> Integers:
    """Return the indices that the folds' models learn from: all, or a sample with every class."""
    sample = Rows(np.arange(len(train))).sample(MOST_FITTED, 0).read()
    first_of_each_class = (train.presence == 1).argmax(axis=0)
    return np.unique(
        np.concatenate([sample, first_of_each_class, *(f[:3] for f in near_duplicates)])
    )


def _without(data: TrainingData, fitted: Integers, removed: Integers) -> TrainingData:
    """Return the data without some images. They leave the unlabeled pool too, from which they would
    be learned again."""
    pool = data.feature_data.pool
    side = np.setdiff1d(pool.training_side, data.train.rows[removed])
    feature_data = replace(data.feature_data, pool=replace(pool, training_side=side))
    return TrainingData(feature_data, data.train.subset(np.setdiff1d(fitted, removed)), data.store)


def _is_flattered(task: Task, with_repeats: Evaluation, without: Evaluation) -> bool:
    """Return True if near duplicates help by more than chance, and by enough to matter."""
    mcnemar = McNemarTest.of(with_repeats.errors(), without.errors())
    if mcnemar.lost <= mcnemar.gained or mcnemar.p_value / 2 >= CHANCE:  # a one-sided test
        return False
    summary = task.summary(with_repeats.figures)
    gaps = (with_repeats.figures[n] - without.figures[n] for n in (summary.name, *summary.leading))
    return max(map(abs, gaps)) >= SMALLEST_DROP


def _estimates(
    own: Mapping[str, float], seen: Mapping[str, float], unseen: Mapping[str, float]
) -> dict[str, float]:
    """Return each of the model's `own` figures that has an interval, less the leakage."""
    found = {}
    for name in own:
        if f"{name}_low" not in unseen or name not in seen:
            continue
        ceiling = max(1, own[name], unseen[f"{name}_high"])  # only an error can pass 1
        for end in ("", "_low", "_high"):
            estimate = unseen[name + end] + own[name] - seen[name]
            found[name + end] = float(np.clip(estimate, 0, ceiling))
    return found


def _numbers(row: Mapping[str, object]) -> dict[str, float]:
    return {name: value for name, value in row.items() if isinstance(value, float)}
