"""Muting helps where the nuisance is no class, and steps back where it is."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from selftaught.core.arrays import ranks_in_class, unit_length
from selftaught.core.blocks import Rows
from selftaught.core.params import Params
from selftaught.dataset.sets import Pool
from selftaught.features.autoencoder_inputs import fit_inputs, training_settings
from selftaught.features.backbone.weights import DEFAULT
from selftaught.features.fitting import fit_features
from selftaught.features.invariance import Nuisance
from selftaught.features.store import StoredImages
from selftaught.method.autoencoder_training import train
from selftaught.method.ridge import RidgeTrainer
from selftaught.method.softmax import predict_labels
from selftaught.pipeline.presets import TOKEN_FEATURES
from selftaught.tasks.classification.cross_validation import ClassifierFitter
from selftaught.tasks.classification.invariant_training import InvariantTrainer

RIDGE = RidgeTrainer(2, 3e-4)


def trainers(X, nuisance):
    """The plain way to fit some rows' labels, and the invariant one."""

    def fit_on(features):
        return lambda indices, labels: RIDGE.fit(features[indices], labels)

    return fit_on(X), InvariantTrainer(X, nuisance, 2, fit_on)


def accuracies(X, labels, nuisance, count):
    plain, invariant = trainers(X, nuisance)
    scores = []
    for draw in range(30):
        is_given = ranks_in_class(labels, draw) < count
        heads = (fit(np.flatnonzero(is_given), labels[is_given]) for fit in (plain, invariant.fit))
        scores.append([np.mean((predict_labels(h, X) == labels)[~is_given]) for h in heads])
    return np.mean(scores, axis=0)


def drawn_points(class_axis):
    """The first ten of 60 directions vary widely, in the images as in their copies."""
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    spreads = np.where(np.arange(60) < 10, 3, 0.3)
    X = rng.normal(size=(400, 60)) * spreads
    X[:, class_axis] = (labels - 0.5) * 12 * spreads[class_axis] / 3 + X[:, class_axis] / 3
    X = (X / np.linalg.norm(X, axis=1).mean()).astype("f")
    changes = rng.normal(size=(50, 60)) * (spreads - 0.29)
    return X, labels, Nuisance.fit(unit_length(changes).astype("f"), X)


def test_it_gains_where_the_class_is_not_in_the_nuisance_and_keeps_up_where_it_is():
    plain, invariant = accuracies(*drawn_points(class_axis=30), count=5)
    assert invariant > plain + 0.1
    plain, invariant = accuracies(*drawn_points(class_axis=3), count=5)
    assert invariant > plain - 0.02


def test_cross_validation_is_not_flattered_by_the_choice():
    X, _, nuisance = drawn_points(class_axis=30)
    invariant, rights = trainers(X, nuisance)[1], []
    for seed in range(40):
        rows, labels = np.arange(10) + 10 * seed, np.random.default_rng(seed).permutation(10) % 2
        trained = ClassifierFitter(X, rows, labels, RIDGE, rows, invariant).train(seed)
        rights += list(trained.probabilities.argmax(axis=1) == labels[trained.held_out])
    assert np.mean(rights) < 0.56


def bracket(rng, colour=(200, 60, 50), size=1.0):
    """A part shaped like an F, which has no symmetry, on a belt."""
    picture = Image.fromarray(rng.integers(70, 110, (112, 112, 3), dtype=np.uint8))
    centre, side = 56 + rng.uniform(-8, 8, 2), size * rng.uniform(34, 40)
    corners = [
        (-2, -4),
        (3, -4),
        (3, -2),
        (0, -2),
        (0, -1),
        (2, -1),
        (2, 1),
        (0, 1),
        (0, 4),
        (-2, 4),
    ]
    ImageDraw.Draw(picture).polygon(
        (centre + side / 4 * np.array(corners)).ravel().tolist(), colour
    )
    return np.asarray(picture.rotate(rng.uniform(-10, 10), fillcolor=(90, 90, 90)))


TWINS = {
    "mirrored": lambda rng: bracket(rng)[:, ::-1],
    "upside down": lambda rng: bracket(rng)[::-1, ::-1],
    "another colour": lambda rng: bracket(rng, colour=(200, 130, 50)),
    "smaller": lambda rng: bracket(rng, size=0.75),
}


@pytest.mark.slow
@pytest.mark.parametrize("twin", TWINS)
def test_a_part_is_still_told_from_its_twin(real_weights, tmp_path, twin):
    rng, rows = np.random.default_rng(0), np.arange(40)
    pixels = Rows(np.stack([(bracket, TWINS[twin])[row % 2](rng) for row in rows]))
    small = {"hidden_size": 64, "warmup_steps": 60, "patch_count": 5000}
    params = Params(**TOKEN_FEATURES | small | {"backbone": DEFAULT, "invariance": True})
    inputs = fit_inputs(pixels, pixels, params, tmp_path)
    weights = train(inputs.rows, training_settings(params, inputs.need_linear_decoder)).weights
    images, pool = StoredImages(pixels, rows.astype("u8")), Pool(*[rows] * 5)
    store = fit_features(images, pool, inputs, weights, params)
    plain, invariant = accuracies(store.of(rows), rows % 2, store.nuisance, count=5)
    assert invariant > max(0.7, plain - 0.02)
