"""Everything that is measured about a trained model."""

from dataclasses import dataclass, replace

from selftaught.autoencoder.weights import Weights
from selftaught.classifier.learner import folds
from selftaught.classifier.softmax import SoftmaxTrainer
from selftaught.core.arrays import Floats, pixel_rows
from selftaught.core.blocks import Rows, Workers
from selftaught.data.sets import LabeledSet
from selftaught.evaluation.efficiency import Point, Task
from selftaught.evaluation.scores import Predictions, wilson_interval
from selftaught.features.encoder import Encoder
from selftaught.features.inputs import Inputs
from selftaught.model import Model

LEARNED, PIXELS = "learned features", "raw pixels"


@dataclass(frozen=True)
class Report:
    predictions: Predictions
    curves: dict[str, list[Point]]
    metrics: dict[str, float]


@dataclass(frozen=True)
class Examiner:
    images: Rows
    train: LabeledSet
    train_features: Floats
    trainer: SoftmaxTrainer
    seed: int
    workers: Workers

    def on_test_set(self, model: Model, untrained: Encoder, test: LabeledSet) -> Report:
        train_images, test_images = self.images[self.train.rows], self.images[test.rows]

        def task(train_rows: Floats, test_rows: Floats) -> Task:
            return Task(train_rows, self.train.labels, test_rows, test.labels)

        features = model.encoder.features(test_images, self.workers)
        predictions = Predictions(test, model.softmax.probabilities(features))
        curves = {LEARNED: task(self.train_features, features).curve(self.trainer, self.seed)}
        del features
        both = train_images, test_images
        curves[PIXELS] = self._pixel_curve(task(*(pixel_rows(side.read()) for side in both)))
        by_chance = task(*(untrained.features(side, self.workers) for side in both))

        low, high = wilson_interval(predictions.accuracy, len(test))
        metrics = {
            "accuracy": predictions.accuracy,
            "accuracy_low": low,
            "accuracy_high": high,
            "raw_pixel_accuracy": curves[PIXELS][-1].accuracy,
            "untrained_accuracy": by_chance.score(self.trainer),
        }
        return Report(predictions, curves, metrics)

    def without_test_set(self, cross_validated: Predictions) -> Report:
        """One fold of the training labels stands in for the test set in the curves."""
        held, labels = folds(self.train.labels, self.seed) == 0, self.train.labels

        def task(X: Floats) -> Task:
            return Task(X[~held], labels[~held], X[held], labels[held])

        curves = {
            LEARNED: task(self.train_features).curve(self.trainer, self.seed),
            PIXELS: self._pixel_curve(task(pixel_rows(self.images[self.train.rows].read()))),
        }
        return Report(cross_validated, curves, {})

    def _pixel_curve(self, task: Task) -> list[Point]:
        return task.curve(pixel_trainer(self.trainer.classes), self.seed)


def pixel_trainer(classes: int) -> SoftmaxTrainer:
    """The exercise's softmax. A penalty tuned for some features would handicap the baseline."""
    return SoftmaxTrainer(classes, weight_decay=1e-4, max_iter=100)


def untrained(encoder: Encoder, inputs: Inputs, seed: int) -> Encoder:
    """The same encoder with the exercise's random starting weights, and no embedding yet."""
    weights = Weights.random(inputs.rows[:1].read().size, len(encoder.b), seed)
    W, b = inputs.preprocessing.fold(weights.W1, weights.b1)
    return replace(encoder, W=W, b=b, embedding=None)
