"""An inspection's figures: good and bad parts are counted separately."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.evaluation.metrics import class_row, with_interval
from selftaught.evaluation.single_label import SingleLabelEvaluation
from selftaught.evaluation.statistics import auroc, wilson_interval
from selftaught.tasks.anomaly.predictor import AnomalyDetector
from selftaught.tasks.task import Predictions


class AnomalyEvaluation(SingleLabelEvaluation):
    """Misses, false alarms and AUROC. For a defect that the model was taught no name for, the right
    answer is `_odd`."""

    def __init__(self, predictions: Predictions) -> None:
        detector, answers, given = predictions
        assert isinstance(detector, AnomalyDetector)
        self.detector = detector
        truth = given.in_terms_of(detector.classes)
        labels = np.where(truth.labels < len(detector.classes), truth.labels, detector.odd)
        test = replace(truth, classes=detector.classes, labels=labels)
        probabilities = np.array([answer.probabilities for answer in answers])
        super().__init__(test, probabilities)

        self.scores = np.array([answer.oddness or 0 for answer in answers])
        self.kinds = truth.classes[truth.labels]
        self.is_bad = self.truth.labels != detector.normal
        self.is_rejected = self.predicted != detector.normal
        self.figures |= inspection_figures(
            self.scores, self.is_rejected, self.is_bad, self.truth.groups
        )
        caught = set(self.kinds[self.is_rejected].tolist())
        self.figures["n_kinds_never_caught"] = len(set(self.kinds[self.is_bad].tolist()) - caught)

    def by_class(self) -> list[dict[str, object]]:
        """`recall` is the share of good parts that pass, and of each defect that is caught."""
        rows = []
        is_handled = self.is_rejected == self.is_bad
        for kind in dict.fromkeys(self.kinds[np.argsort(self.is_bad, kind="stable")].tolist()):
            own = self.kinds == kind
            row = with_interval("recall", is_handled[own], self.truth.groups[own])
            rows.append(
                class_row(kind, int(own.sum()), row | {"named": float(self.is_right[own].mean())})
            )
        return rows

    def by_image(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        header, rows = super().by_image()
        pairs = zip(rows, self.scores.tolist(), strict=True)
        return (*header, "oddness"), ((*row, f"{score:.4f}") for row, score in pairs)

    def _are_right(self, predicted: Integers) -> Array:
        """Two models are compared by what they pass, since they may know different names."""
        return np.asarray((predicted != self.detector.normal) == self.is_bad)

    def draw_tradeoff(self, path: Path) -> None:
        from selftaught.tasks.anomaly.plots import plot_alarms

        if "auroc" not in self.figures or not self.scores.any():
            return super().draw_tradeoff(path)
        plot_alarms(path, self.scores, self.is_bad, self.is_rejected)


def inspection_figures(
    scores: Floats, is_rejected: Array, is_bad: Array, groups: Array
) -> dict[str, float]:
    """Return the rates of misses and false alarms, and the AUROC, from arrays (images,)."""
    figures = dict[str, float]()
    for side, name, own in ("bad", "missed", is_bad), ("good", "false_alarms", ~is_bad):
        figures |= {
            f"n_test_{side}": int(own.sum()),
            f"n_test_{side}_groups": len(set(groups[own])),
        }
        if own.any():
            figures |= with_interval(name, (is_rejected != is_bad)[own], groups[own])
    n_groups = min(figures["n_test_bad_groups"], figures["n_test_good_groups"])
    if n_groups:
        area = auroc(scores, is_bad)
        # It varies at most as much as a share of the smaller side (Birnbaum and Klose, 1957).
        low, high = wilson_interval(area, n_groups)
        figures |= {"auroc": area, "auroc_low": low, "auroc_high": high}
    return figures
