"""Measured amounts beside the true ones: numbers of objects, or of pixels."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.detection import ratio_with_interval
from selftaught.evaluation.evaluation import (
    Evaluation,
    Mistake,
    errors_by_row,
    recorded_cells,
    surest_of_each,
)
from selftaught.evaluation.mcnemar import Errors
from selftaught.evaluation.metrics import class_row


class Amount(NamedTuple):
    """The words for what a task measures."""

    name: str
    verb: str  # for a plot's axis
    column: str  # of predictions.csv
    unit: str = ""  # with a space before it

    @property
    def headline(self) -> str:
        """The figure for how far the amounts are out."""
        return f"{self.name}_error"

    @property
    def baseline(self) -> str:
        """The same figure for always answering the training images' mean."""
        return f"mean_{self.headline}"


@dataclass(frozen=True)
class AmountEvaluation(Evaluation):
    """Its tables are (images, classes), and 0 where the truth is not known."""

    amount: ClassVar[Amount]
    truth: LabeledSet
    true: Integers
    predicted: Integers
    trivial: Floats  # the baseline's amounts
    is_known: Array

    @abstractmethod
    def place_figures(self, classes: Integers) -> dict[str, float]:
        """Return the figures for whether it finds these classes in the right places."""

    @abstractmethod
    def confidence(self, image: int, label: int) -> float:
        """Return what stands for the confidence in an amount, in the list of mistakes."""

    def further_figures(self) -> dict[str, float]:
        """Return the figures that are not given for each class."""
        return {}

    def further_columns(self) -> dict[str, Integers]:
        """Return any more tables for predictions.csv."""
        return {}

    @cached_property
    def misses(self) -> Integers:
        return np.asarray(np.abs(self.predicted - self.true))

    @cached_property
    def figures(self) -> dict[str, float]:  # type: ignore[override]
        """In the headline, each object or pixel counts equally."""
        groups, count = self.truth.groups, len(self.truth.classes)
        found: dict[str, float] = {"n_test": len(groups), "n_test_groups": len(np.unique(groups))}
        if not len(groups):
            return found
        found |= self.further_figures() | self._figures_of(np.arange(count))
        untested = int(np.sum(~self.true.any(axis=0)))
        return found | {"n_classes": count, "n_untested_classes": untested}

    def ratio(self, name: str, parts: Array, wholes: Array, classes: Array) -> dict[str, float]:
        """Return Σ parts / Σ wholes over these classes, with its interval."""
        parts, wholes = (table[:, classes].sum(axis=1) for table in (parts, wholes))
        return ratio_with_interval(name, parts, wholes, self.truth.groups)

    def _figures_of(self, classes: Integers) -> dict[str, float]:
        found = self.ratio(self.amount.headline, self.misses, self.true, classes)
        trivial = np.abs(self.trivial - self.true)[:, classes].sum()
        baseline = float(trivial / max(1, self.true[:, classes].sum()))
        return found | self.place_figures(classes) | {self.amount.baseline: baseline}

    def by_class(self) -> list[dict[str, object]]:
        classes, images = self.truth.classes.tolist(), self.is_known.sum(axis=0).tolist()
        return [
            class_row(classes[label], images[label], self._figures_of(np.array([label])))
            for label in np.flatnonzero(self.true.any(axis=0))
        ]

    def by_image(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        truth, column = self.truth, self.amount.column
        tables = {column: self.predicted, f"true_{column}": self.true} | self.further_columns()
        rows = (
            (truth.names[i].decode(), truth.classes[n], *(table[i, n] for table in tables.values()))
            for i, n in np.argwhere(self.is_known)
        )
        return ("file", "label", *tables), rows

    def worst(self, count: int) -> list[Mistake]:
        """Mistakes are ranked by how far the amount is out."""
        truth = self.truth

        def mistake(image: int) -> Mistake:
            label = int(self.misses[image].argmax())
            true, predicted = (
                f"{table[image, label]:,}{self.amount.unit} {truth.classes[label]}"
                for table in (self.true, self.predicted)
            )
            file = truth.names[image].decode()
            return Mistake(truth.rows[image], file, true, predicted, self.confidence(image, label))

        errors = self.misses.max(axis=1, initial=0).astype(float)
        return list(map(mistake, surest_of_each(errors, truth.groups, count)))

    def errors(self) -> Errors:
        return errors_by_row(self.truth, self.misses.sum(axis=1))

    def recorded_errors(self, rows: Iterable[Mapping[str, str]]) -> Errors:
        predicted = self.predicted.copy()
        is_recorded = np.zeros(len(predicted), bool)
        for image, label, row in recorded_cells(rows, self.truth):
            if label is not None and self.is_known[image, label]:
                predicted[image, label] = int(row[self.amount.column])
                is_recorded[image] = True
        return errors_by_row(self.truth, np.abs(predicted - self.true).sum(axis=1), is_recorded)

    def confidences(self) -> tuple[Floats, Array, Array]:
        """An amount has no confidence, so these are empty."""
        return np.empty(0), np.empty(0, bool), np.empty(0, int)

    def draw_classes(self, path: Path, title: str) -> None:
        self._plot(path, self.predicted, 1, title=title, ylabel=self.amount.verb)

    def draw_tradeoff(self, path: Path) -> None:
        title, ylabel = f"How far each {self.amount.name} is out", f"{self.amount.verb} − true"
        self._plot(path, self.predicted - self.true, 0, title=title, ylabel=ylabel)

    def _plot(self, path: Path, shown: Integers, slope: int, **texts: str) -> None:
        from selftaught.tasks.measuring.plots import plot_amounts

        name, _, _, unit = self.amount
        texts["xlabel"] = f"true {name},{unit}" if unit else f"true {name}"
        plot_amounts(path, self.true, shown, self.is_known, self.truth.classes, slope, **texts)
