"""Everything that is measured about a trained classifier."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from selftaught.classifier.learner import Trainer, folds
from selftaught.classifier.softmax import Softmax, SoftmaxTrainer
from selftaught.core.arrays import Floats, Integers, pixel_rows
from selftaught.core.blocks import Rows, gather
from selftaught.evaluation.efficiency import Point, Task
from selftaught.evaluation.scores import Predictions, accuracy, balanced_accuracy, wilson_interval
from selftaught.features.embedding import unit_length
from selftaught.features.store import FeatureStore
from selftaught.features.tokens import Tokens
from selftaught.labels.sets import LabeledSet

LEARNED, PIXELS = "learned features", "raw pixels"
LARGEST_BASELINE = 64  # larger images are averaged down for the raw-pixel baseline, to half this

Features = Callable[[Integers], Floats]  # of some rows of the images


@dataclass(frozen=True)
class Report:
    predictions: Predictions  # of the test images or, without any, the held-out training ones
    curves: dict[str, list[Point]]
    metrics: dict[str, float]


@dataclass(frozen=True)
class Examiner:
    """The curves and the `baselines` learn from the labels alone, never from unlabeled images."""

    images: Rows
    learned: Features
    baselines: Mapping[str, Features]
    trainer: Trainer
    seed: int

    def report(
        self, softmax: Softmax, train: LabeledSet, test: LabeledSet, held_out: Predictions
    ) -> Report:
        metrics = {"cv_accuracy": held_out.accuracy} if held_out.truth else {}
        if not test:  # one fold of the training labels stands in for it in the curves
            is_held = folds(train.labels, self.seed) == 0
            return Report(
                held_out, self._curves(train.part(~is_held), train.part(is_held)), metrics
            )

        predictions = Predictions(test, softmax.probabilities(self.learned(test.rows)))
        curves = self._curves(train, test)
        low, high = wilson_interval(predictions.accuracy, len(test))
        tested = {
            "accuracy": predictions.accuracy,
            "accuracy_low": low,
            "accuracy_high": high,
            "balanced_accuracy": balanced_accuracy(predictions.labels, test.labels),
            "raw_pixel_accuracy": curves[PIXELS][-1].accuracy,
        }
        for name, features in self.baselines.items():
            said = _task(features, train, test).predictions(self.trainer)
            tested[f"{name}_accuracy"] = accuracy(said, test.labels)
            tested[f"{name}_balanced_accuracy"] = balanced_accuracy(said, test.labels)
        return Report(predictions, curves, tested | metrics)

    def _curves(self, train: LabeledSet, test: LabeledSet) -> dict[str, list[Point]]:
        if not test:
            return {LEARNED: [], PIXELS: []}
        plain = pixel_trainer(self.trainer.classes)
        return {
            LEARNED: _task(self.learned, train, test).curve(self.trainer, self.seed),
            PIXELS: _task(self._pixels, train, test).curve(plain, self.seed),
        }

    def _pixels(self, rows: Integers) -> Floats:
        _, height, width, channels = self.images.array.shape
        step = 1
        if min(height, width) > LARGEST_BASELINE:
            step = 2 * min(height, width) // LARGEST_BASELINE

        def shrunk(block: Rows) -> Floats:
            images = block.read()[:, : height // step * step, : width // step * step]
            if step == 1:
                return pixel_rows(images)
            strips = images.reshape(len(images), -1, step, width // step * step, channels).sum(
                2, "u2"
            )
            cells = strips.reshape(len(images), -1, step, channels).sum(axis=2, dtype="f4")
            return pixel_rows(cells / (255 * step**2))

        return gather(map(shrunk, self.images[rows].blocks()), len(rows))


def baselines(learned: FeatureStore, untrained: FeatureStore) -> dict[str, Features]:
    """By their names in the metrics."""
    found: dict[str, Features] = {"untrained": untrained.of}
    if isinstance(source := learned.encoder.source, Tokens):  # its class token, on its own
        found["backbone"] = lambda rows: unit_length(learned.of(rows)[:, : source.gist])
    return found


def _task(features: Features, train: LabeledSet, test: LabeledSet) -> Task:
    return Task(features(train.rows), train.labels, features(test.rows), test.labels)


def pixel_trainer(classes: int) -> SoftmaxTrainer:
    """The exercise's softmax. A penalty tuned for some features would handicap the baseline."""
    return SoftmaxTrainer(classes, weight_decay=1e-4, max_iter=100)
