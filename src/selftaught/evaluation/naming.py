"""Judging a model that gives each image one name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.storage import as_text
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.judgement import COLUMNS, Judgement, Mistake, Outcomes, surest_of_each
from selftaught.evaluation.outlook import Outlook
from selftaught.evaluation.scores import class_row, with_interval
from selftaught.heads.repeats import RepeatFinder

WARY_COLUMN = "label_without_look_alikes"


class Named(Judgement):
    """`truth`, `said` and `confidence` are those behind the figures: for new things."""

    def __init__(self, test: LabeledSet, probabilities: Floats, finder: RepeatFinder | None):
        self.outlook = outlook = Outlook.of(probabilities.argmax(axis=1), test, finder)
        self.truth = replace(test.part(outlook.places), groups=outlook.groups)
        self.probabilities, self.said, self.pairs = probabilities, outlook.answers, outlook.pairs
        self.confidence = probabilities.max(axis=1)[outlook.places]
        self.is_right = self.said == self.truth.labels
        taught = probabilities.shape[1]
        untested = len(np.setdiff1d(np.arange(taught), self.truth.labels))
        self.figures = outlook.metrics() | {"n_classes": taught, "n_untested_classes": untested}

    def compared(self) -> tuple[Array, Array]:
        return self.outlook.answers, self.outlook.truth

    def by_class(self) -> list[dict[str, object]]:
        truth, rows = self.truth, []
        for label in np.unique(truth.labels):
            own = truth.labels == label
            recall = with_interval("recall", self.is_right[own], truth.groups[own])
            rows.append(class_row(str(truth.classes[label]), int(own.sum()), recall))
        return rows

    def by_image(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        test = self.outlook.test
        columns: list[Iterable[object]] = [
            (name.decode() for name in test.names.tolist()),
            test.classes[self.outlook.by_file].tolist(),
            (f"{share:.4f}" for share in self.probabilities.max(axis=1).tolist()),
            test.classes[test.labels].tolist(),
        ]
        if not len(self.pairs):
            return COLUMNS, zip(*columns, strict=True)
        wary = np.zeros(len(test), test.classes.dtype)
        wary[self.outlook.places] = test.classes[self.said]
        return (*COLUMNS, WARY_COLUMN), zip(*columns, wary.tolist(), strict=True)

    def worst(self, count: int) -> list[Mistake]:
        truth, names = self.truth, self.truth.classes
        return [
            Mistake(
                truth.rows[i],
                truth.names[i].decode(),
                names[truth.labels[i]],
                names[self.said[i]],
                self.confidence[i],
            )
            for i in surest_of_each(self.confidence * ~self.is_right, truth.groups, count)
        ]

    def outcomes(self) -> Outcomes:
        return self._outcomes(self.said, np.ones(len(self.said), bool))

    def recorded(self, rows: Iterable[Mapping[str, str]]) -> Outcomes:
        places = {as_text(name): place for place, name in enumerate(self.truth.classes.tolist())}
        said = {row["file"]: places.get(row.get(WARY_COLUMN, row["label"]), -1) for row in rows}
        earlier = np.array([said.get(as_text(n.decode()), -1) for n in self.truth.names.tolist()])
        return self._outcomes(earlier, earlier >= 0)  # a class may have been renamed

    def _outcomes(self, said: Integers, counts: Array) -> Outcomes:
        columns = (x[counts].tolist() for x in (self._are_right(said), self.truth.groups))
        return dict(zip(self.truth.rows[counts].tolist(), zip(*columns, strict=True), strict=True))

    def _are_right(self, said: Integers) -> Array:
        return np.asarray(said == self.truth.labels)

    def confidences(self) -> tuple[Floats, Array]:
        return self.confidence, self.is_right

    def draw_classes(self, path: Path, title: str) -> None:
        from selftaught.evaluation.plots.classifier import plot_confusion

        size = len(self.truth.classes)
        counts = np.bincount(self.truth.labels * size + self.said, minlength=size**2)
        plot_confusion(path, counts.reshape(size, size), self.truth.classes, title)

    def draw_tradeoff(self, path: Path) -> None:
        from selftaught.evaluation.plots.classifier import plot_sorting

        plot_sorting(path, *self.confidences())
