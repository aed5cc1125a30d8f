"""Baselines: what raw pixels, an untrained encoder and the bare backbone make of the labels."""

import json
from collections.abc import Callable
from dataclasses import astuple, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import Array, Integers, pixel_values, unit_length
from selftaught.core.blocks import LOCAL, Rows, gather
from selftaught.core.cache import Cache
from selftaught.core.code_version import code_digest
from selftaught.core.hashing import arrays_sha256
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.label_efficiency import CurvePoint, TrainTestFeatures
from selftaught.evaluation.metrics import accuracy, balanced_accuracy
from selftaught.features.store import FeatureStore
from selftaught.features.token_source import TokenSource
from selftaught.io.images.packing import as_squares
from selftaught.method.softmax import SoftmaxTrainer, Trainer

LEARNED, PIXELS = "learned features", "raw pixels"
LARGEST_BASELINE = 64  # larger images are averaged down for the raw-pixel baseline, to half this

Features = Callable[[Integers], Array]  # of some rows of the images


class Baselines(NamedTuple):
    """The figures and learning curves of models that learn from the labels alone."""

    figures: dict[str, float]
    curves: dict[str, list[CurvePoint]]  # LEARNED and PIXELS, or none


def single_label_baselines(
    learned: FeatureStore,
    untrained: FeatureStore,
    sides: tuple[LabeledSet, LabeledSet],
    trainer: Trainer,
    headline: str,
    seed: int,
) -> Baselines:
    """Train and test the baselines for one label an image. The curves are of the `headline`."""
    measure = balanced_accuracy if headline == "balanced_accuracy" else accuracy
    train, test = sides
    on_pixels = pixel_trainer(trainer.classes)

    def represented(features: Features) -> TrainTestFeatures:
        return TrainTestFeatures(
            features(train.rows), train.labels, features(test.rows), test.labels, measure
        )

    pixels = represented(partial(small_pixels, learned.images.pixels))
    found = {"raw_pixel": _cached_results(pixels, on_pixels, seed)}
    for name, features in baselines(learned, untrained).items():
        found[name] = _cached_results(represented(features), trainer, None)
    figures: dict[str, float] = {}
    for name, (own, _) in found.items():
        figures |= {f"{name}_{metric}": value for metric, value in own.items()}
    curves = {LEARNED: represented(learned.of).curve(trainer, seed), PIXELS: found["raw_pixel"][1]}
    return Baselines(figures, curves)


def _cached_results(
    sides: TrainTestFeatures, trainer: Trainer, curve_seed: int | None
) -> tuple[dict[str, float], list[CurvePoint]]:
    """Return a baseline's accuracies and, with a seed, its curve. They are cached, since few
    experiments change what it sees."""
    cache = Cache(paths.cache(), "baselines", code_digest() + np.__version__, "")
    key = arrays_sha256(sides.train, sides.train_labels, sides.test, sides.test_labels)
    key += f"{trainer} {curve_seed} {sides.measure.__name__}".encode()

    def work() -> bytes:
        floats = replace(sides, train=pixel_values(sides.train), test=pixel_values(sides.test))
        predicted = floats.predictions(trainer)
        figures = {
            f.__name__: f(predicted, sides.test_labels) for f in (accuracy, balanced_accuracy)
        }
        curve = [] if curve_seed is None else floats.curve(trainer, curve_seed, predicted)
        return json.dumps([figures, [astuple(point) for point in curve]]).encode()

    figures, points = json.loads(cache.remembered(key, work))
    return figures, [CurvePoint(*point) for point in points]


def small_pixels(stored: Rows, rows: Integers) -> Array:
    """Return the raw pixels (rows, pixels), for `pixel_values`. Large images are averaged down."""
    _, height, width, channels = as_squares(stored[:1].read()).shape
    step = 1
    if min(height, width) > LARGEST_BASELINE:
        step = 2 * min(height, width) // LARGEST_BASELINE

    def shrunk(block: Rows) -> Array:
        images = as_squares(block.read())[:, : height // step * step, : width // step * step]
        if step == 1:
            return images.reshape(len(images), -1)  # as bytes, which are quicker to hash
        strips = images.reshape(len(images), -1, step, width // step * step, channels).sum(2, "u2")
        cells = strips.reshape(len(images), -1, step, channels).sum(axis=2, dtype="f4")
        return np.asarray(cells / (255 * step**2)).reshape(len(images), -1)

    return gather(LOCAL.map(shrunk, stored[rows].blocks()), len(rows))


def baselines(learned: FeatureStore, untrained: FeatureStore) -> dict[str, Features]:
    """Return the features of the baselines other than raw pixels, by their names in the metrics."""
    found: dict[str, Features] = {"untrained": untrained.of}
    source = learned.encoder.source
    if isinstance(source, TokenSource):  # its class token, on its own
        found["backbone"] = lambda rows: unit_length(
            learned.of(rows)[:, : source.class_token_width]
        )
    return found


def pixel_trainer(classes: int) -> SoftmaxTrainer:
    """Return the exercise's softmax. A penalty tuned for other features would handicap it."""
    return SoftmaxTrainer(classes, weight_decay=1e-4, max_iter=100)
