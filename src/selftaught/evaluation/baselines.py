"""What simpler models make of the same labels."""

import json
from collections.abc import Callable
from dataclasses import astuple
from functools import partial
from hashlib import sha256
from typing import NamedTuple

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import Floats, Integers, pixel_rows, unit_length
from selftaught.core.blocks import LOCAL, Rows, gather
from selftaught.core.cache import Cache
from selftaught.core.code_version import code_digest
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.label_efficiency import CurvePoint, TrainTestFeatures
from selftaught.evaluation.metrics import accuracy, balanced_accuracy
from selftaught.features.store import FeatureStore
from selftaught.features.token_source import TokenSource
from selftaught.io.images.packing import as_squares
from selftaught.method.softmax import SoftmaxTrainer, Trainer

LEARNED, PIXELS = "learned features", "raw pixels"
LARGEST_BASELINE = 64  # larger images are averaged down for the raw-pixel baseline, to half this

Features = Callable[[Integers], Floats]  # of some rows of the images


class Baselines(NamedTuple):
    """Its models learn from the labels alone, never from unlabeled images."""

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
    """With one label an image. The curves are of the figure that is the `headline`."""
    measure = balanced_accuracy if headline == "balanced_accuracy" else accuracy
    (train, test), on_pixels = sides, pixel_trainer(trainer.classes)

    def as_seen(features: Features) -> TrainTestFeatures:
        return TrainTestFeatures(
            features(train.rows), train.labels, features(test.rows), test.labels, measure
        )

    pixels = as_seen(partial(small_pixels, learned.images.pixels))
    found = {"raw_pixel": _remembered(pixels, on_pixels, seed)}
    for name, features in baselines(learned, untrained).items():
        found[name] = _remembered(as_seen(features), trainer, None)
    figures = {f"{name}_{k}": v for name, (own, _) in found.items() for k, v in own.items()}
    curves = {LEARNED: as_seen(learned.of).curve(trainer, seed), PIXELS: found["raw_pixel"][1]}
    return Baselines(figures, curves)


def _remembered(
    sides: TrainTestFeatures, trainer: Trainer, curve_seed: int | None
) -> tuple[dict[str, float], list[CurvePoint]]:
    """A baseline's accuracies and, with a seed, its curve. Few experiments change what it sees."""
    cache = Cache(paths.cache(), "baselines", code_digest() + np.__version__, "")
    key = sha256(f"{trainer} {curve_seed} {sides.measure.__name__}".encode())
    for array in (sides.train, sides.train_labels, sides.test, sides.test_labels):
        key.update(f"{array.shape} {array.dtype}".encode())
        key.update(np.ascontiguousarray(array).data)
    if not (saved := cache.get(key.digest())):
        said = sides.predictions(trainer)
        figures = {f.__name__: f(said, sides.test_labels) for f in (accuracy, balanced_accuracy)}
        curve = [] if curve_seed is None else sides.curve(trainer, curve_seed, said)
        cache.put([(key.digest(), saved := json.dumps([figures, [*map(astuple, curve)]]).encode())])
    figures, points = json.loads(saved)
    return figures, [CurvePoint(*point) for point in points]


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
    if isinstance(source := learned.encoder.source, TokenSource):  # its class token, on its own
        found["backbone"] = lambda rows: unit_length(learned.of(rows)[:, : source.gist])
    return found


def pixel_trainer(classes: int) -> SoftmaxTrainer:
    """The exercise's softmax. A penalty tuned for some features would handicap the baseline."""
    return SoftmaxTrainer(classes, weight_decay=1e-4, max_iter=100)
