"""An inspection's figures: good and bad parts are counted separately."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from selftaught.compute.blocks import LOCAL, Rows
from selftaught.compute.statistics import auroc, wilson_interval
from selftaught.core.arrays import Array, Floats, Integers
from selftaught.evaluation.contest import Contest
from selftaught.evaluation.naming import Named
from selftaught.evaluation.scores import class_row, with_interval
from selftaught.heads.repeats import MOST_ASKED, has_dropped
from selftaught.tasks.inspection.predictor import Inspector, Look
from selftaught.tasks.lesson import Lesson
from selftaught.tasks.task import Trial


class Inspected(Named):
    """For a defect that the model was taught no name for, the right answer is odd."""

    def __init__(self, trial: Trial) -> None:
        inspector, answers, given, lesson = trial
        assert isinstance(inspector, Inspector)
        self.inspector, truth = inspector, given.in_terms_of(inspector.classes)
        labels = np.where(truth.labels < len(inspector.classes), truth.labels, inspector.odd)
        test = replace(truth, classes=inspector.classes, labels=labels)
        probabilities = np.array([answer.probabilities for answer in answers])
        super().__init__(test, probabilities, lesson.repeats if lesson else None)

        places = self.outlook.places
        self.all_oddness = np.array([answer.oddness or 0 for answer in answers])
        self.kinds, self.oddness = truth.classes[truth.labels[places]], self.all_oddness[places]
        self.is_bad = self.truth.labels != inspector.normal
        if lesson:
            self._discount_other_shots(lesson)
        self.is_rejected = self.said != inspector.normal
        self.figures |= inspection_figures(
            self.oddness, self.is_rejected, self.is_bad, self.truth.groups
        )
        caught = set(self.kinds[self.is_rejected].tolist())
        self.figures["n_kinds_never_caught"] = len(set(self.kinds[self.is_bad].tolist()) - caught)

    def _discount_other_shots(self, lesson: Lesson) -> None:
        """Another shot of a good test part in the bank would hide its false alarm."""
        inspector = self.inspector
        asked = Rows(np.flatnonzero(~self.is_bad)).sample(MOST_ASKED, 0).read()
        wary = self.oddness.copy()
        wary[asked] = _without_look_alikes(inspector, lesson, self.truth.rows[asked], wary[asked])
        passes = self.said == inspector.normal
        passed = passes[asked], passes[asked] & (wary[asked] <= inspector.limit)
        is_worse = Contest.of(*passed, self.truth.groups[asked]).direction == "worse"
        if is_worse and has_dropped(np.ones(len(asked), int), *passed):
            self.figures["false_alarms_by_file"] = float(np.mean(~passes[~self.is_bad]))
            self.oddness = wary
            self.said = np.where(passes & (wary > inspector.limit), inspector.odd, self.said)
            self.is_right = self.said == self.truth.labels

    def by_class(self) -> list[dict[str, object]]:
        """`recall` is the share of good parts that pass, and of each defect that is caught."""
        rows, is_handled = [], self.is_rejected == self.is_bad
        for kind in dict.fromkeys(self.kinds[np.argsort(self.is_bad, kind="stable")].tolist()):
            own = self.kinds == kind
            row = with_interval("recall", is_handled[own], self.truth.groups[own])
            rows.append(
                class_row(kind, int(own.sum()), row | {"named": float(self.is_right[own].mean())})
            )
        return rows

    def by_image(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        header, rows = super().by_image()
        pairs = zip(rows, self.all_oddness.tolist(), strict=True)
        return (*header, "oddness"), ((*row, f"{oddness:.4f}") for row, oddness in pairs)

    def _are_right(self, said: Integers) -> Array:
        """Two models are compared by what they pass, since they may know different names."""
        return np.asarray((said != self.inspector.normal) == self.is_bad)

    def draw_tradeoff(self, path: Path) -> None:
        from selftaught.tasks.inspection.plots import plot_alarms

        if "auroc" not in self.figures or not self.oddness.any():
            return super().draw_tradeoff(path)
        plot_alarms(path, self.oddness, self.is_bad, self.is_rejected)


def inspection_figures(
    oddness: Floats, is_rejected: Array, is_bad: Array, groups: Array
) -> dict[str, float]:
    figures = dict[str, float]()
    for side, name, own in ("bad", "missed", is_bad), ("good", "false_alarms", ~is_bad):
        figures |= {
            f"n_test_{side}": int(own.sum()),
            f"n_test_{side}_groups": len(set(groups[own])),
        }
        if own.any():
            figures |= with_interval(name, (is_rejected != is_bad)[own], groups[own])
    if things := min(figures["n_test_bad_groups"], figures["n_test_good_groups"]):
        # It varies at most as much as a share of the smaller side (Birnbaum and Klose, 1957).
        low, high = wilson_interval(share := auroc(oddness, is_bad), things)
        figures |= {"auroc": share, "auroc_low": low, "auroc_high": high}
    return figures


def _without_look_alikes(
    inspector: Inspector, lesson: Lesson, rows: Integers, plain: Floats
) -> list[float]:
    images, train = lesson.store.images.pixels, lesson.train

    def oddness(job: tuple[int, Integers, float]) -> float:
        row, alikes, usual = job
        if not len(alikes):
            return usual
        local = lesson.store.encoder.local(image := images.array[row])
        without = list(images[train.rows[alikes]].read())
        return float(inspector.judged(Look.at(inspector.banks, local, image, without))[1].max())

    found = lesson.material.look_alikes(rows, train.rows) if len(rows) else []
    return list(LOCAL.map(oddness, zip(rows.tolist(), found, plain.tolist(), strict=True)))
