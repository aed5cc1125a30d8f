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
    """For each image that has a class, the share that do among all that score as high."""
    known, having = np.sort(scores[states >= 0]), np.sort(own := scores[states == 1])
    return np.asarray(
        (len(having) - having.searchsorted(own)) / (len(known) - known.searchsorted(own))
    )


def mean_average_precision(scores: Floats, states: Array) -> float:
    means = [precisions_at(s, c).mean() for s, c in zip(scores.T, states.T, strict=True) if 1 in c]
    return float(np.mean(means)) if means else 0.0


@dataclass(frozen=True)
class MultilabelEvaluation(Evaluation):
    truth: LabeledSet
    probabilities: Floats  # for each of its classes
    thresholds: Floats
    tally: DetectionTally | None = None  # if the answers have places

    @classmethod
    def of(
        cls, truth: LabeledSet, probabilities: Floats, thresholds: Floats
    ) -> "MultilabelEvaluation":
        """A class that the model lacks is never found."""
        missing = 0, len(truth.classes) - len(thresholds)
        return cls(
            truth,
            np.pad(probabilities, [(0, 0), missing]),
            np.pad(thresholds, missing, constant_values=1),
        )

    @cached_property
    def said(self) -> Array:
        return self.probabilities >= self.thresholds

    @property
    def is_wrong(self) -> Array:
        return np.asarray((self.truth.states >= 0) & (self.said != (self.truth.states == 1)))

    @cached_property
    def figures(self) -> dict[str, float]:  # type: ignore[override]
        """Each class counts equally. `accuracy` is the share of images with every class right."""
        states, groups = self.truth.states, self.truth.groups
        found = with_interval("accuracy", self.is_wrong.sum(axis=1) == 0, groups)
        found |= {"n_test": len(states), "n_test_groups": len(np.unique(groups))}
        having, said = np.nonzero(states.T == 1), np.nonzero((self.said & (states >= 0)).T)
        precisions = np.concatenate(list(map(precisions_at, self.probabilities.T, states.T)))
        for name, (classes, images), values in (
            (HEADLINE, having, precisions),
            ("recall", having, self.said.T[having]),
            ("precision", said, states.T[said] == 1),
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
        groups, rows = self.truth.groups, []
        for place in np.flatnonzero((self.truth.states == 1).any(axis=0)):
            states, said = self.truth.states[:, place], self.said[:, place]
            has, is_said = states == 1, said & (states >= 0)
            row = with_interval("recall", said[has], groups[has])
            row |= (
                with_interval("precision", has[is_said], groups[is_said]) if is_said.any() else {}
            )
            row["average_precision"] = float(
                precisions_at(self.probabilities[:, place], states).mean()
            )
            row["threshold"] = float(self.thresholds[place])
            rows.append(class_row(str(self.truth.classes[place]), int(has.sum()), row))
        return rows

    def by_image(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        return COLUMNS, self._rows()

    def _rows(self) -> Iterator[tuple[str, str, str, str]]:
        """One for each class that was found or is true."""
        for name, states, said, shares in zip(
            self.truth.names, self.truth.states, self.said, self.probabilities, strict=True
        ):
            for place in np.flatnonzero(said | (states == 1)):
                label = self.truth.classes[place]
                truth = {1: label, 0: NONE, -1: ""}[states[place]]
                yield name.decode(), label if said[place] else NONE, f"{shares[place]:.4f}", truth
            if not (said.any() or 1 in states):
                yield name.decode(), NONE, f"{np.prod(1 - shares):.4f}", NONE

    def worst(self, count: int) -> list[Mistake]:
        """Each image's most confident one."""
        sureness = self.is_wrong * np.where(self.said, self.probabilities, 1 - self.probabilities)

        def mistake(image: int) -> Mistake:
            names = (name := self.truth.classes[place := sureness[image].argmax()]), f"no {name}"
            truth, said = names[::-1] if self.said[image, place] else names
            return Mistake(
                self.truth.rows[image],
                self.truth.names[image].decode(),
                truth,
                said,
                sureness[image, place],
            )

        return list(map(mistake, surest_of_each(sureness.max(axis=1), self.truth.groups, count)))

    def errors(self) -> Errors:
        return errors_by_row(self.truth, self.is_wrong.sum(axis=1))

    def recorded_errors(self, rows: Iterable[Mapping[str, str]]) -> Errors:
        said, is_recorded = np.zeros_like(self.said), np.zeros(len(self.said), bool)
        for image, label, _ in recorded_cells(rows, self.truth):
            is_recorded[image] = True
            if label is not None:
                said[image, label] = True
        is_wrong = (self.truth.states >= 0) & (said != (self.truth.states == 1))
        return errors_by_row(self.truth, is_wrong.sum(axis=1), is_recorded)

    def confidences(self) -> tuple[Floats, Array, Array]:
        found = np.nonzero(self.said & (self.truth.states >= 0))
        return self.probabilities[found], self.truth.states[found] == 1, self.truth.groups[found[0]]

    def draw_classes(self, path: Path, title: str) -> None:
        from selftaught.tasks.multilabel.plots import plot_findings

        plot_findings(path, self, title)

    def draw_tradeoff(self, path: Path) -> None:
        from selftaught.tasks.multilabel.plots import plot_precisions

        plot_precisions(path, self)


def multilabel_curve(
    train: Floats, states: Array, test: Floats, truth: Array, weight_decay: float, seed: int
) -> list[CurvePoint]:
    """Mean average precision with several labels, from images drawn until each class has so
    many."""

    def score(rows: Integers) -> float:
        scores = OneVsRestRidge(train[rows], states[rows], weight_decay).head.scores(test)
        return mean_average_precision(scores, truth[:, : states.shape[1]])

    rng, has, points = np.random.default_rng(seed), states == 1, []
    most, orders = int(has.sum(axis=0).max()), [rng.permutation(len(train)) for _ in range(3)]
    for count in (count for count in COUNTS if count < most):
        draws = [order[(has[order] & (has[order].cumsum(0) <= count)).any(1)] for order in orders]
        scores = list(map(score, draws))
        points.append(
            CurvePoint(count, len(draws[0]), float(np.mean(scores)), min(scores), max(scores))
        )
    return [*points, CurvePoint(most, len(train), *[score(np.arange(len(train)))] * 3)]
