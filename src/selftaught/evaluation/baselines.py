"""What simpler models make of the same labels."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from selftaught.compute.blocks import LOCAL, Rows, gather
from selftaught.core.arrays import Floats, Integers, pixel_rows
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.efficiency import Point, Sides
from selftaught.evaluation.scores import accuracy, balanced_accuracy
from selftaught.features.embedding import unit_length
from selftaught.features.store import FeatureStore
from selftaught.features.tokens import Tokens
from selftaught.heads.head import Trainer
from selftaught.heads.softmax import SoftmaxTrainer
from selftaught.pixels.packing import as_squares

LEARNED, PIXELS = "learned features", "raw pixels"
LARGEST_BASELINE = 64  # larger images are averaged down for the raw-pixel baseline, to half this

Features = Callable[[Integers], Floats]  # of some rows of the images


class Comparison(NamedTuple):
    """Its models learn from the labels alone, never from unlabeled images."""

    figures: dict[str, float]
    curves: dict[str, list[Point]]  # LEARNED and PIXELS, or none


def named_by_baselines(
    learned: FeatureStore,
    untrained: FeatureStore,
    sides: tuple[LabeledSet, LabeledSet],
    trainer: Trainer,
    headline: str,
    seed: int,
) -> Comparison:
    """With one label an image. The curves are of the figure that is the `headline`."""
    measure = balanced_accuracy if headline == "balanced_accuracy" else accuracy
    (train, test), on_pixels = sides, pixel_trainer(trainer.classes)

    def as_seen(features: Features) -> Sides:
        return Sides(features(train.rows), train.labels, features(test.rows), test.labels, measure)

    pixels, figures = as_seen(partial(small_pixels, learned.images.pixels)), {}
    said = {"raw_pixel": pixels.predictions(on_pixels)}
    for name, features in baselines(learned, untrained).items():
        said[name] = as_seen(features).predictions(trainer)
    for name, answers in said.items():
        figures[f"{name}_accuracy"] = accuracy(answers, test.labels)
        figures[f"{name}_balanced_accuracy"] = balanced_accuracy(answers, test.labels)
    curves = {
        LEARNED: as_seen(learned.of).curve(trainer, seed),
        PIXELS: pixels.curve(on_pixels, seed, said["raw_pixel"]),
    }
    return Comparison(figures, curves)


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


def pixel_trainer(classes: int) -> SoftmaxTrainer:
    """The exercise's softmax. A penalty tuned for some features would handicap the baseline."""
    return SoftmaxTrainer(classes, weight_decay=1e-4, max_iter=100)
