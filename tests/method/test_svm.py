import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import LinearSVC

from selftaught import check_gradient
from selftaught.core.params import Params
from selftaught.tasks.classification.cross_validation import trainer_for
from selftaught.tasks.classification.label_spreading import LabelSpreader
from tests.helpers import clusters


def svm(weight_decay):
    return trainer_for(Params(classifier="svm", softmax_weight_decay=weight_decay), 3)


@given(st.integers(0, 10**6))
def test_its_gradient_passes_the_numerical_check(seed):
    rng = np.random.default_rng(seed)
    X, T = rng.normal(size=(9, 4)), rng.dirichlet(np.ones(3), 9)
    assert check_gradient(lambda t: svm(0.1).cost(t, X, T, 0.1), rng.normal(size=15), 1e-6) < 1e-6


def test_it_finds_the_weights_that_liblinear_finds():
    X, labels = clusters([60, 40, 50], apart=2, width=10)
    other = LinearSVC(C=1 / (0.01 * len(X)), intercept_scaling=100, tol=1e-8).fit(X, labels)
    head = svm(0.01).fit(X, labels)
    np.testing.assert_allclose(head.scores(X), other.decision_function(X), atol=0.02)


def test_it_learns_from_spread_labels():
    X, labels = clusters([60, 60, 60])
    indices = np.array([0, 60, 120])
    head = LabelSpreader(X, svm(1e-4), 0).fit(indices, labels[indices])
    assert np.mean(head.scores(X).argmax(axis=1) == labels) > 0.95
