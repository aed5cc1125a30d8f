import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression

from selftaught.classifier.graph import EXACT_UP_TO, Graph
from selftaught.classifier.learner import Learner, folds
from selftaught.classifier.softmax import SoftmaxTrainer
from selftaught.classifier.spreading import Spreader
from selftaught.evaluation.efficiency import Task
from selftaught.evaluation.scores import wilson_interval


def clusters(sizes, seed=0):
    labels = np.repeat(range(len(sizes)), sizes)
    points = np.random.default_rng(seed).normal(size=(len(labels), 8)) + 6 * np.eye(8)[labels]
    return points.astype(np.float32), labels


def test_the_softmax_finds_scikit_learns_optimum():
    X, y = clusters([30, 20, 10])
    ours = SoftmaxTrainer(3, 0.1, 200).fit(X, y)
    theirs = LogisticRegression(C=1 / (0.1 * len(X)), tol=1e-8).fit(X.astype(float), y)
    np.testing.assert_allclose(ours.probabilities(X), theirs.predict_proba(X), atol=2e-3)


def test_diffusion_solves_its_equation():
    graph = Graph(make_moons(200, noise=0.1, random_state=0)[0])
    sources = np.eye(200, 2, dtype=np.float32)
    exact = np.linalg.solve(np.eye(200) - 0.9 * graph.S.toarray(), sources)
    np.testing.assert_allclose(graph.diffuse(sources, 0.9, 40), exact, atol=1e-4)


def test_the_approximate_graph_is_repeatable():
    points, _ = clusters([EXACT_UP_TO, 500])
    assert (Graph(points).S != Graph(points).S).nnz == 0


def test_spreading_does_not_assume_equal_classes():
    X, y = clusters([1000, 300, 100])
    rows = np.array([0, 1000, 1300])
    targets = Spreader(X, SoftmaxTrainer(3, 1e-4, 50), 0).targets(rows, y[rows])
    assert np.mean(targets.argmax(axis=1) == y) > 0.97


def test_spreading_helps_on_digits(mnist):
    X, y = (mnist[0][:3000].reshape(-1, 784) / np.float32(255)), mnist[1].astype(int)
    X_test, trainer = mnist[0][-2000:].reshape(-1, 784) / 255, SoftmaxTrainer(10, 1e-4, 50)
    plain, spread = (
        np.mean(Learner(rows, y[:50], trainer, 0).fit().predict(X_test) == y[-2000:])
        for rows in (X[:50], X)
    )
    assert spread > plain + 0.05


@pytest.mark.parametrize("unlabeled", [0, 100])
def test_cross_validation_cannot_see_the_label_that_it_predicts(unlabeled):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100 + unlabeled, 200)).astype(np.float32), np.arange(100) % 4
    places, probabilities = Learner(X, y, SoftmaxTrainer(4, 1e-4, 50), 0).cross_validate()
    assert len(places) == 100
    assert np.mean(probabilities.argmax(axis=1) == y) < 0.45


@given(st.lists(st.integers(1, 12), min_size=2, max_size=5))
def test_every_fold_leaves_every_class_a_label(sizes):
    labels = np.repeat(range(len(sizes)), sizes)
    fold_of = folds(labels, 0)
    assert all(set(labels[fold_of != fold]) == set(labels) for fold in range(5))


def test_the_efficiency_curve_stays_within_the_labels():
    task = Task(*clusters([12, 12]), *clusters([50, 50], seed=1))
    curve = task.curve(SoftmaxTrainer(2, 1e-4, 50), 0)
    assert [point.labels_per_class for point in curve] == [1, 2, 5, 10, 12]


@given(st.integers(1, 500), st.floats(0, 1))
def test_the_interval_is_wilsons(count, share):
    right = round(share * count)
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert wilson_interval(right / count, count) == pytest.approx(tuple(expected), abs=1e-6)
