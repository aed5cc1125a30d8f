"""The figures of a model that gives an image several labels. Unknown states never count."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.evaluation import (
    COLUMNS,
    Evaluation,
    Mistake,
    errors_by_row,
    recorded_cells,
    surest_of_each,
)
from selftaught.evaluation.label_efficiency import COUNTS, CurvePoint
from selftaught.evaluation.mcnemar import Errors
from selftaught.evaluation.metrics import class_row, with_interval
from selftaught.evaluation.statistics import class_weights
from selftaught.io.annotations.label_rows import NONE
from selftaught.tasks.detection_tally import DetectionTally
from selftaught.tasks.multilabel.fitting import OneVsRestRidge

HEADLINE = "mean_average_precision"


def precisions_at(scores: Floats, states: Array) -> Floats:
    """Return, for each image that has a class, the precision among all that score as high."""
    positives = scores[states == 1]
    known = np.sort(scores[states >= 0])
    having = np.sort(positives)
    hits = len(having) - having.searchsorted(positives)
    return np.asarray(hits / (len(known) - known.searchsorted(positives)))


def mean_average_precision(scores: Floats, states: Array) -> float:
    """Return the mAP of scores (images, classes), over the classes that some image has."""
    means = [precisions_at(s, c).mean() for s, c in zip(scores.T, states.T, strict=True) if 1 in c]
    return float(np.mean(means)) if means else 0.0


@dataclass(frozen=True)
class MultilabelEvaluation(Evaluation):
    """Probabilities (images, classes) and their thresholds, beside the true states."""

    truth: LabeledSet
    probabilities: Floats  # for each of its classes
    thresholds: Floats
    tally: DetectionTally | None = None  # if the answers have positions

    @classmethod
    def of(
        cls, truth: LabeledSet, probabilities: Floats, thresholds: Floats
    ) -> "MultilabelEvaluation":
        """Evaluate against all the truth's classes. One that the model lacks is never found."""
        missing = 0, len(truth.classes) - len(thresholds)
        return cls(
            truth,
            np.pad(probabilities, [(0, 0), missing]),
            np.pad(thresholds, missing, constant_values=1),
        )

    @cached_property
    def predicted(self) -> Array:
        return self.probabilities >= self.thresholds

    @property
    def is_wrong(self) -> Array:
        return np.asarray((self.truth.states >= 0) & (self.predicted != (self.truth.states == 1)))

    @cached_property
    def figures(self) -> dict[str, float]:  # type: ignore[override]
        """Each class counts equally. `accuracy` is the share of images with every class right."""
        states, groups = self.truth.states, self.truth.groups
        found = with_interval("accuracy", self.is_wrong.sum(axis=1) == 0, groups)
        found |= {"n_test": len(states), "n_test_groups": len(np.unique(groups))}
        having = np.nonzero(states.T == 1)
        predicted = np.nonzero((self.predicted & (states >= 0)).T)
        precisions = np.concatenate(list(map(precisions_at, self.probabilities.T, states.T)))
        for name, (classes, images), values in (
            (HEADLINE, having, precisions),
            ("recall", having, self.predicted.T[having]),
            ("precision", predicted, states.T[predicted] == 1),
        ):
            if len(images):
                found |= with_interval(name, values, groups[images], class_weights(classes))
        found[f"chance_{HEADLINE}"] = mean_average_precision(0 * self.probabilities, states)
        found |= {
            "n_classes": states.shape[1],
            "n_untested_classes": int(np.sum(~(states == 1).any(axis=0))),
        }
        if self.tally and self.tally.true.any():
            found |= self.tally.f1(np.flatnonzero(self.tally.true.any(axis=0)))
        return found

    def by_class(self) -> list[dict[str, object]]:
        groups = self.truth.groups
        rows = []
        for column in np.flatnonzero((self.truth.states == 1).any(axis=0)):
            states, predicted = self.truth.states[:, column], self.predicted[:, column]
            has, is_predicted = states == 1, predicted & (states >= 0)
            row = with_interval("recall", predicted[has], groups[has])
            if is_predicted.any():
                row |= with_interval("precision", has[is_predicted], groups[is_predicted])
            row["average_precision"] = float(
                precisions_at(self.probabilities[:, column], states).mean()
            )
            row["threshold"] = float(self.thresholds[column])
            rows.append(class_row(str(self.truth.classes[column]), int(has.sum()), row))
        return rows

    def by_image(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        return COLUMNS, self._rows()

    def _rows(self) -> Iterator[tuple[str, str, str, str]]:
        """Yield a row for each class that was found or is true."""
        for name, states, predicted, shares in zip(
            self.truth.names, self.truth.states, self.predicted, self.probabilities, strict=True
        ):
            for column in np.flatnonzero(predicted | (states == 1)):
                label = self.truth.classes[column]
                truth = {1: label, 0: NONE, -1: ""}[states[column]]
                yield (
                    name.decode(),
                    label if predicted[column] else NONE,
                    f"{shares[column]:.4f}",
                    truth,
                )
            if not (predicted.any() or 1 in states):
                yield name.decode(), NONE, f"{np.prod(1 - shares):.4f}", NONE

    def worst(self, count: int) -> list[Mistake]:
        """An image's worst mistake is its most confident one."""
        confidence = self.is_wrong * np.where(
            self.predicted, self.probabilities, 1 - self.probabilities
        )

        def mistake(image: int) -> Mistake:
            column = confidence[image].argmax()
            name = self.truth.classes[column]
            truth, predicted = name, f"no {name}"
            if self.predicted[image, column]:
                truth, predicted = predicted, truth
            return Mistake(
                self.truth.rows[image],
                self.truth.names[image].decode(),
                truth,
                predicted,
                confidence[image, column],
            )

        return list(map(mistake, surest_of_each(confidence.max(axis=1), self.truth.groups, count)))

    def errors(self) -> Errors:
        return errors_by_row(self.truth, self.is_wrong.sum(axis=1))

    def recorded_errors(self, rows: Iterable[Mapping[str, str]]) -> Errors:
        predicted = np.zeros_like(self.predicted)
        is_recorded = np.zeros(len(self.predicted), bool)
        for image, label, _ in recorded_cells(rows, self.truth):
            is_recorded[image] = True
            if label is not None:
                predicted[image, label] = True
        is_wrong = (self.truth.states >= 0) & (predicted != (self.truth.states == 1))
        return errors_by_row(self.truth, is_wrong.sum(axis=1), is_recorded)

    def confidences(self) -> tuple[Floats, Array, Array]:
        found = np.nonzero(self.predicted & (self.truth.states >= 0))
        return self.probabilities[found], self.truth.states[found] == 1, self.truth.groups[found[0]]

    def draw_classes(self, path: Path, title: str) -> None:
        from selftaught.tasks.multilabel.plots import plot_findings

        plot_findings(path, self.truth, self.predicted, title)

    def draw_tradeoff(self, path: Path) -> None:
        from selftaught.tasks.multilabel.plots import plot_precisions

        plot_precisions(path, self.truth, self.probabilities, self.thresholds)


def multilabel_curve(
    train: Floats, states: Array, test: Floats, truth: Array, weight_decay: float, seed: int
) -> list[CurvePoint]:
    """Return a learning curve of the mAP. Images are drawn until each class has so many."""

    def score(rows: Integers) -> float:
        scores = OneVsRestRidge(train[rows], states[rows], weight_decay).head.scores(test)
        return mean_average_precision(scores, truth[:, : states.shape[1]])

    def drawn(order: Integers, count: int) -> Integers:
        is_among_first = has[order] & (has[order].cumsum(axis=0) <= count)
        return np.compress(is_among_first.any(axis=1), order)

    has = states == 1
    most = int(has.sum(axis=0).max())
    rng = np.random.default_rng(seed)
    orders = [rng.permutation(len(train)) for _ in range(3)]
    points = []
    for count in COUNTS:
        if count < most:
            draws = [drawn(order, count) for order in orders]
            scores = list(map(score, draws))
            mean = float(np.mean(scores))
            points.append(CurvePoint(count, len(draws[0]), mean, min(scores), max(scores)))
    return [*points, CurvePoint(most, len(train), *[score(np.arange(len(train)))] * 3)]
