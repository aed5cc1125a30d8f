import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from examples import exercise as textbook
from selftaught import check_gradient
from selftaught.core.arrays import sigmoid
from selftaught.core.blocks import Rows
from selftaught.method import autoencoder_blocks
from selftaught.method.autoencoder import Objective
from selftaught.method.autoencoder_blocks import BlockedRows
from selftaught.method.autoencoder_weights import Centring, Weights
from selftaught.method.softmax import softmax_cost

# From PyTorch's autograd in float64: J, then the norms of the gradients of W1, W2, b1 and b2.
REFERENCE = {
    False: (144.2863273180, 44.1759658315, 10.9821594821, 7.1710395939, 2.8848931111),
    True: (96.7196451639, 44.3316117438, 23.4776381398, 7.1963144040, 6.1671401106),
}
seeds = st.integers(0, 10**6)


def cost_of(X, theta, hidden, rho=0.1, beta=3.0, linear=False):
    objective = Objective(rho, beta, 3e-3, linear)
    return objective.cost(Weights(theta, hidden), BlockedRows(objective, Rows(X), hidden))


@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize(("dtype", "precision"), [(np.float64, 1e-9), (np.float32, 1e-5)])
def test_matches_the_reference_values(mnist, linear, dtype, precision):
    X = mnist[0][mnist[1] > 4][:1000].reshape(1000, 784) / 255
    k = np.arange(200 * 784)
    theta = textbook.pack(0.05 * np.sin(k), np.full(200, -1.0), 0.05 * np.cos(k), np.zeros(784))

    cost = cost_of(X.astype(dtype), theta.astype(dtype), 200, linear=linear)

    gradient = cost.gradient.arrays()
    norms = [np.linalg.norm(gradient[name].astype(float)) for name in ("W1", "W2", "b1", "b2")]
    assert (cost.J, *norms) == pytest.approx(REFERENCE[linear], rel=precision)
    assert (cost.decay, cost.sparsity) == pytest.approx((0.588, 53.0307371245), rel=1e-5)


@given(seeds, st.integers(1, 5000), st.floats(0.01, 0.9), st.floats(0, 10), st.booleans())
def test_blocks_give_the_textbook_cost(seed, rows, rho, beta, linear):
    rng = np.random.default_rng(seed)
    X, theta = rng.random((rows, 6)), rng.normal(0, 0.5, 2 * 6 * 4 + 10)
    J, gradient = textbook.cost(theta, X, 4, rho, beta, linear=linear)
    cost = cost_of(X, theta, 4, rho, beta, linear)
    np.testing.assert_allclose([cost.J, *cost.gradient.theta], [J, *gradient], atol=1e-9)


@given(st.floats(width=32, allow_nan=False))
def test_the_sigmoid_is_accurate_and_never_denormal(z):
    (value,) = sigmoid(np.array([z], np.float32))
    assert value == pytest.approx(expit(z), rel=1e-6, abs=3e-9)
    assert 1e-9 < value <= 1


def test_streaming_from_disk_gives_the_same_bytes(monkeypatch):
    X = np.random.default_rng(0).random((5000, 30), np.float32)
    theta = Weights.random(30, 8, 0).theta
    in_memory = cost_of(X, theta, 8)
    monkeypatch.setattr(autoencoder_blocks, "FLOAT_BUDGET", 0)
    assert np.array_equal(cost_of(X, theta, 8).gradient.theta, in_memory.gradient.theta)


@given(seeds, st.booleans())
def test_the_gradients_pass_the_numerical_check(seed, linear):
    rng = np.random.default_rng(seed)
    X, theta = rng.random((7, 3)), rng.normal(0, 0.5, 2 * 3 * 2 + 5)
    centring = Centring(X.mean(axis=0), 0.1)

    def in_centred_variables(centred):
        cost = cost_of(X, centring.weights(centred, 2).theta, 2, linear=linear)
        return cost.J, centring.gradient(cost.gradient)

    assert check_gradient(in_centred_variables, theta) < 1e-7
    assert check_gradient(lambda t: textbook.cost(t, X, 2, linear=linear), theta) < 1e-7


@given(seeds)
def test_the_softmax_gradient_passes_the_numerical_check(seed):
    rng = np.random.default_rng(seed)
    X, T = rng.normal(size=(9, 4)), rng.dirichlet(np.ones(3), 9)
    assert check_gradient(lambda t: softmax_cost(t, X, T, 0.1), rng.normal(size=15)) < 1e-7


def test_the_check_catches_a_wrong_gradient():
    assert check_gradient(lambda t: (t @ t, 2.01 * t), [1.0, 2.0]) > 1e-4
    with pytest.raises(ValueError, match="shape"):
        check_gradient(lambda t: (t @ t, t[:1]), [1.0, 2.0])


@pytest.mark.parametrize("weight", [-1e4, 1e4])
def test_saturated_units_stay_finite(weight):
    cost = cost_of(np.ones((5, 3), np.float32), np.full(17, weight, np.float32), 2)
    assert np.isfinite([cost.J, *cost.gradient.theta]).all()
