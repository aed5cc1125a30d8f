"""Measuring each kind of model, and writing its tables and pictures."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from selftaught.compute.blocks import LOCAL, Rows
from selftaught.config import paths
from selftaught.config.params import Params
from selftaught.core.arrays import Array, Floats, Integers
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.contest import Contest
from selftaught.evaluation.efficiency import Point, tagging_curve
from selftaught.evaluation.inspection import inspection_metrics
from selftaught.evaluation.outlook import MOST_PAIRS
from selftaught.evaluation.plots.report import plot_report, plot_tagged
from selftaught.evaluation.plots.tradeoff import plot_alarms
from selftaught.evaluation.report import (
    LEARNED,
    PIXELS,
    Examiner,
    Features,
    Report,
    baselines,
    small_pixels,
)
from selftaught.evaluation.results import save_tables, save_tagged
from selftaught.evaluation.scores import Predictions
from selftaught.evaluation.tagging import HEADLINE, Tagged, mean_average_precision
from selftaught.features.bank import image_oddness
from selftaught.features.look_alikes import LookAlikes
from selftaught.features.store import FeatureStore
from selftaught.heads.each_class import EachClass, Ridges
from selftaught.heads.head import Head, Mapper
from selftaught.heads.inspection import GoodParts, Inspection, mean_oddness, things_needed
from selftaught.heads.repeats import MOST_ASKED, RepeatFinder, has_dropped
from selftaught.pipeline.classifier import trainer_for
from selftaught.pipeline.history import warn_if_worse
from selftaught.pipeline.inspection import as_inspected
from selftaught.pipeline.training import head_rows

PIXEL_WEIGHT_DECAY = 1.0


@dataclass(frozen=True)
class Examination:
    learned: FeatureStore
    untrained: FeatureStore
    look_alikes: LookAlikes
    train: LabeledSet
    test: LabeledSet
    held_out: dict[str, Array]  # cross-validation's places and probabilities
    params: Params

    def of(self, head: Head, mapper: Mapper | None) -> dict[str, float]:
        """The metrics."""
        X = head_rows(self.learned, mapper, self.test.rows) if self.test else None
        if isinstance(head, EachClass):
            return self._tagging(head, X)
        if isinstance(head, Inspection) and isinstance(mapper, GoodParts):
            return self._inspection(head, mapper, X)
        return self._report(self.train, self.test, head, X).metrics

    def _report(self, train: LabeledSet, test: LabeledSet, head: Head, X: Floats | None) -> Report:
        learned, params = self.learned, self.params
        examiner = Examiner(
            learned.images.pixels,
            learned.of,
            baselines(learned, self.untrained),
            RepeatFinder(learned.of, self.look_alikes, train),
            trainer_for(params, len(self.train.classes)),
            params.seed,
        )
        report = examiner.report(
            Predictions(test, np.empty(0) if X is None else head.probabilities(X)),
            Predictions(train.part(self.held_out["places"]), self.held_out["probabilities"]),
        )
        oddness = X[:, -1] if X is not None and isinstance(head, Inspection) else None
        save_tables(report, paths.PREDICTIONS, paths.PLOTS, oddness)
        plot_report(paths.PLOTS, report, learned.images.pixels, params.spread_labels)
        if report.outlook:
            warn_if_worse(report.outlook)
        return report

    def _inspection(self, head: Inspection, good: GoodParts, X: Floats | None) -> dict[str, float]:
        train, test = as_inspected(self.train, self.test)
        report = self._report(train, test, head, X)
        metrics = report.metrics | {"limit": head.limit, "false_alarms_promised": head.promised}
        if head.promised > self.params.false_alarms + 1e-9:
            metrics["n_good_parts"] = head.things
            has_defects = len(self.train.classes) > 1
            metrics["n_good_needed"] = things_needed(self.params.false_alarms / (1 + has_defects))
        if X is None or not (outlook := report.outlook):
            return metrics
        is_bad, oddness = test.labels != head.normal, X[:, -1]
        is_rejected, groups = outlook.by_file != head.normal, test.groups.copy()
        is_rejected[outlook.places] = outlook.answers != head.normal
        if len(outlook.places) == len(test):
            groups = outlook.groups

        # Another shot of a good test part in the bank would hide its false alarm.
        asked = Rows(np.flatnonzero(~is_bad)).sample(MOST_ASKED, 0).read()
        wary = oddness.copy()
        wary[asked] = self._without_look_alikes(good, test.rows[asked], oddness[asked])
        passed = ~is_rejected[asked], ~is_rejected[asked] & (wary[asked] <= head.limit)
        is_worse = Contest.of(*passed, groups[asked]).direction == "worse"
        if is_worse and has_dropped(np.ones(len(asked), int), *passed):
            metrics["false_alarms_by_file"] = float(
                np.mean(outlook.by_file[~is_bad] != head.normal)
            )
            oddness, is_rejected = wary, is_rejected | (wary > head.limit)
        if is_bad.any() and not is_bad.all():
            plot_alarms(paths.PLOTS / "tradeoff.png", oddness, is_bad, is_rejected)
        return metrics | inspection_metrics(oddness, is_rejected, is_bad, groups)

    def _without_look_alikes(self, good: GoodParts, rows: Integers, plain: Floats) -> list[float]:
        images = self.learned.images.pixels

        def oddness(job: tuple[int, Integers, float]) -> float:
            row, alikes, usual = job
            if not len(alikes):
                return usual
            local = self.learned.encoder.local(image := images.array[row])
            without = list(images[self.train.rows[alikes]].read())
            return image_oddness(mean_oddness(good.banks, local, image, without))

        found = self.look_alikes(rows, self.train.rows) if len(rows) else []
        return list(LOCAL.map(oddness, zip(rows.tolist(), found, plain.tolist(), strict=True)))

    def _tagging(self, head: EachClass, X: Floats | None) -> dict[str, float]:
        train, test, learned = self.train, self.test, self.learned
        decay, pairs = self.params.softmax_weight_decay, np.empty((0, 2), int)
        shown = Tagged(
            train.part(self.held_out["places"]), self.held_out["probabilities"], head.thresholds
        )
        metrics = {
            "n_test": 0,
            f"cv_{HEADLINE}": mean_average_precision(shown.probabilities, shown.truth.states),
        }
        curves: dict[str, list[Point]] = {LEARNED: [], PIXELS: []}
        if X is not None:
            shown = Tagged.of(test, head.probabilities(X), head.thresholds)
            alikes = self.look_alikes(test.rows, train.rows)
            ridges = Ridges(learned.of(train.rows), train.states, decay)
            wary = shown.for_new_things(ridges, learned.of(test.rows), alikes)
            metrics |= wary.metrics()
            metrics |= {
                f"{k}_by_file": v for k, v in shown.metrics().items() if k in (HEADLINE, "accuracy")
            }
            flattered = np.flatnonzero((wary.is_wrong & ~shown.is_wrong).any(axis=1))[:MOST_PAIRS]
            pairs = np.array([(test.rows[i], train.rows[alikes[i][0]]) for i in flattered])
            shown = wary

            features: Features
            pixels = partial(small_pixels, learned.images.pixels)
            for name, features, own in (
                (LEARNED, learned.of, decay),
                (PIXELS, pixels, PIXEL_WEIGHT_DECAY),
            ):
                sides = features(train.rows), train.states, features(test.rows), test.states
                curves[name] = tagging_curve(*sides, own, self.params.seed)
            metrics[f"raw_pixel_{HEADLINE}"] = curves[PIXELS][-1].accuracy
            for name, features in baselines(learned, self.untrained).items():
                scores = Ridges(features(train.rows), train.states, decay).head.scores(
                    features(test.rows)
                )
                metrics[f"{name}_{HEADLINE}"] = mean_average_precision(
                    scores, test.states[:, : len(train.classes)]
                )
        save_tagged(shown, curves, paths.PREDICTIONS, paths.PLOTS)
        side = "held-out training" if X is None else "test"
        plot_tagged(paths.PLOTS, shown, curves, pairs, learned.images.pixels, side)
        return metrics
