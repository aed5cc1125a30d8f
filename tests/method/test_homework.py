"""The changes that a student makes, and the mistakes that go with them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from examples import exercise
from selftaught import check_gradient
from selftaught.core.blocks import Rows
from selftaught.core.errors import UserError
from selftaught.features.patches import patch_rows, pooled_activations, pooling_windows
from selftaught.features.pixel_sources import WholeImageSource
from selftaught.method import autoencoder
from selftaught.method.autoencoder import Objective
from selftaught.method.autoencoder_blocks import BlockedRows, require_right_gradient
from selftaught.method.autoencoder_training import train
from selftaught.method.autoencoder_weights import Weights
from tests.helpers import training_settings

DEFAULTS = 0.1, 3.0, 3e-3, False


def softsign(Z):
    return 0.5 + Z / (2 + 2 * np.abs(Z))


def through_softsign(delta, A):
    delta *= 2 * np.minimum(A, 1 - A) ** 2


class Denoising(Objective):
    def inputs(self, T):
        return T * (np.random.default_rng(0).random(T.shape) > 0.25)


class Unseeded(Objective):
    noise = np.random.default_rng(0)

    def inputs(self, T):
        return T * (self.noise.random(T.shape) > 0.25)


class ForgottenSlope(Objective):
    def decay(self, weights, gradient):
        return super().decay(weights, gradient) + 1e-4 * float(np.abs(weights.W1).sum())


weights_of_terms = st.sampled_from([0, 1e-9, 3e-3, 3, 1e3, 1e6])


@given(st.floats(1e-9, 1 - 1e-9), weights_of_terms, weights_of_terms, st.booleans())
def test_no_allowed_setting_fails_the_check(rho, beta, weight_decay, linear):
    require_right_gradient(Objective(rho, beta, weight_decay, linear))


@pytest.mark.parametrize("kind", [Unseeded, ForgottenSlope])
def test_training_stops_at_a_wrong_gradient(kind):
    settings = replace(training_settings(), objective=kind(*DEFAULTS))
    with pytest.raises(UserError, match="gradient is wrong"):
        train(Rows(np.ones((9, 4), np.float32)), settings)


def test_noise_reaches_the_inputs_and_not_the_targets():
    T, weights, denoising = np.full((1, 40), 0.8), Weights.random(40, 3, 0), Denoising(*DEFAULTS)
    require_right_gradient(denoising)
    A = exercise.sigmoid(denoising.inputs(T) @ weights.W1.T)
    expected = np.sum((exercise.sigmoid(A @ weights.W2.T) - T) ** 2) / 2
    found = denoising.cost(weights, BlockedRows(denoising, Rows(T), 3))
    assert found.reconstruction == pytest.approx(expected)


def test_another_activation_needs_its_own_slope(monkeypatch):
    monkeypatch.setattr(autoencoder, "activate", softsign)
    with pytest.raises(UserError, match="gradient is wrong"):
        require_right_gradient(Objective(*DEFAULTS))
    monkeypatch.setattr(autoencoder, "through_activation", through_softsign)
    require_right_gradient(Objective(*DEFAULTS))


@pytest.mark.parametrize("f", [autoencoder.activate, softsign])
def test_the_features_follow_the_hidden_layer(monkeypatch, mnist, f):
    monkeypatch.setattr(autoencoder, "activate", f)
    rng, image = np.random.default_rng(0), mnist[0][0]
    W, b = rng.normal(0, 0.2, (4, 784)).astype("f"), rng.normal(size=4).astype("f")
    whole = WholeImageSource().pooled(image[None, :, :, None], W, b, 1)
    np.testing.assert_allclose(whole[0], f(W @ image.ravel() / 255 + b), atol=1e-5)

    patches = np.lib.stride_tricks.sliding_window_view(np.pad(image, 1, "edge"), (3, 3))
    A = f(patch_rows(patches.reshape(-1, 3, 3, 1)) @ W[:, :9].T + b)
    pooled = pooled_activations(image[None, :, :, None], W[:, :9], b, 3, 2)
    np.testing.assert_allclose(pooled[0], (A.T @ pooling_windows((28, 28), 2)).ravel(), atol=1e-5)


def test_the_example_runs_from_the_split_to_the_accuracy(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = exercise.load_mnist()
    assert (X.shape, np.sum(y >= 5)) == ((60_000, 784), 29_404)
    exercise.main(X[:800], y[:800], hidden=80, iterations=60)
    assert float(capsys.readouterr().out.split()[-1].strip("%")) > 80
    assert Image.open("filters.png").size == (20 * 29, 4 * 29)
    A, labels = X[:9, 400:404], y[:9] % 3
    assert check_gradient(lambda t: exercise.softmax_cost(t, A, labels), np.arange(12) / 9) < 1e-7
