"""Everything that is measured about a trained classifier."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from selftaught.compute.blocks import LOCAL, Rows, gather
from selftaught.core.arrays import Floats, Integers, pixel_rows
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.efficiency import Point, Task
from selftaught.evaluation.outlook import Outlook
from selftaught.evaluation.scores import Predictions, accuracy, balanced_accuracy
from selftaught.evaluation.verdict import leading
from selftaught.features.embedding import unit_length
from selftaught.features.store import FeatureStore
from selftaught.features.tokens import Tokens
from selftaught.heads.head import Trainer
from selftaught.heads.learner import folds
from selftaught.heads.repeats import RepeatFinder
from selftaught.heads.softmax import SoftmaxTrainer
from selftaught.pixels.packing import as_squares

LEARNED, PIXELS = "learned features", "raw pixels"
NO_CURVES: dict[str, list[Point]] = {LEARNED: [], PIXELS: []}
LARGEST_BASELINE = 64  # larger images are averaged down for the raw-pixel baseline, to half this

Features = Callable[[Integers], Floats]  # of some rows of the images


@dataclass(frozen=True)
class Report:
    predictions: Predictions  # of the test images or, without any, the held-out training ones
    outlook: Outlook | None
    curves: dict[str, list[Point]]
    metrics: dict[str, float]


@dataclass(frozen=True)
class Examiner:
    """The curves and the `baselines` learn from the labels alone, never from unlabeled images."""

    images: Rows
    learned: Features
    baselines: Mapping[str, Features]
    finder: RepeatFinder
    trainer: Trainer
    seed: int

    def report(self, predictions: Predictions, held_out: Predictions) -> Report:
        train, test = self.finder.train, predictions.truth
        metrics = dict[str, float](n_test=len(test))
        if held_out.truth:
            metrics["cv_accuracy"] = held_out.accuracy
            metrics["cv_balanced_accuracy"] = balanced_accuracy(
                held_out.labels, held_out.truth.labels
            )
        if not test:  # one fold of the training labels stands in for it in the curves
            is_held = folds(train.labels, self.seed, train.groups) == 0
            if not is_held.any() or self.trainer.classes < 2:
                return Report(held_out, None, NO_CURVES, metrics)
            sides = train.part(~is_held), train.part(is_held)
            curves = self._curves(_task(self.learned, *sides), _task(self._pixels, *sides))
            return Report(held_out, None, curves, metrics)

        outlook = Outlook.of(predictions.labels, test, self.finder)
        tested = outlook.metrics()
        if self.trainer.classes < 2:  # good parts alone teach no baseline anything
            return Report(predictions, outlook, NO_CURVES, metrics | tested)
        pixels = _task(self._pixels, train, test)
        said = {"raw_pixel": pixels.predictions(pixel_trainer(self.trainer.classes))}
        for name, features in self.baselines.items():
            said[name] = _task(features, train, test).predictions(self.trainer)
        for name, answers in said.items():
            tested[f"{name}_accuracy"] = accuracy(answers, test.labels)
            tested[f"{name}_balanced_accuracy"] = balanced_accuracy(answers, test.labels)
        curves = self._curves(
            _task(self.learned, train, test), pixels, leading(tested), said["raw_pixel"]
        )
        return Report(predictions, outlook, curves, metrics | tested)

    def _curves(
        self,
        learned: Task,
        pixels: Task,
        name: str = "accuracy",
        on_pixels: Integers | None = None,
    ) -> dict[str, list[Point]]:
        measure = accuracy if name == "accuracy" else balanced_accuracy
        learned, pixels = (replace(task, measure=measure) for task in (learned, pixels))
        return {
            LEARNED: learned.curve(self.trainer, self.seed),
            PIXELS: pixels.curve(pixel_trainer(self.trainer.classes), self.seed, on_pixels),
        }

    def _pixels(self, rows: Integers) -> Floats:
        return small_pixels(self.images, rows)


def small_pixels(stored: Rows, rows: Integers) -> Floats:
    _, height, width, channels = as_squares(stored[:1].read()).shape
    step = 1
    if min(height, width) > LARGEST_BASELINE:
        step = 2 * min(height, width) // LARGEST_BASELINE

    def shrunk(block: Rows) -> Floats:
        images = as_squares(block.read())[:, : height // step * step, : width // step * step]
        if step == 1:
            return pixel_rows(images)
        strips = images.reshape(len(images), -1, step, width // step * step, channels).sum(2, "u2")
        cells = strips.reshape(len(images), -1, step, channels).sum(axis=2, dtype="f4")
        return pixel_rows(cells / (255 * step**2))

    return gather(LOCAL.map(shrunk, stored[rows].blocks()), len(rows))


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
