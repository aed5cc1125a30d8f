import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import NearestNeighbors

from selftaught.evaluation.label_efficiency import TrainTestFeatures
from selftaught.evaluation.metrics import accuracies, balanced_accuracy
from selftaught.evaluation.statistics import wilson_interval
from selftaught.method.neighbours import EXACT_UP_TO, nearest, neighbours, take_highest
from selftaught.method.softmax import SoftmaxTrainer, predict_labels
from selftaught.tasks.classification import label_spreading as spreading
from selftaught.tasks.classification.cross_validation import ClassifierFitter, group_folds
from selftaught.tasks.classification.label_spreading import LabelSpreader, NeighbourGraph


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
    graph = NeighbourGraph(make_moons(200, noise=0.1, random_state=0)[0])
    sources = np.eye(200, 2, dtype=np.float32)
    exact = np.linalg.solve(np.eye(200) - 0.9 * graph.S.toarray(), sources)
    np.testing.assert_allclose(graph.diffuse(sources, 0.9, 40), exact, atol=1e-4)


@given(st.integers(0, 99), st.integers(1, 16), st.integers(16, 2000))
def test_the_highest_of_short_and_long_rows_are_those_of_a_sort(seed, count, columns):
    scores = np.random.default_rng(seed).normal(size=(5, columns))
    scores[0, -count:] += 9  # past the last whole group
    indices, values = take_highest(scores.copy(), count)
    np.testing.assert_array_equal(indices, np.argsort(-scores)[:, :count])
    np.testing.assert_array_equal(values, np.take_along_axis(scores, indices, axis=1))


@given(st.integers(0, 99), st.integers(1, 8))
def test_the_nearest_are_scikit_learns(seed, count):
    points, _ = clusters([30, 30], seed)
    distances, indices = NearestNeighbors().fit(points[20:]).kneighbors(points[:20], count)
    squares, found = nearest(points[:20], points[20:], count)
    assert np.array_equal(found, indices)
    np.testing.assert_allclose(squares, distances**2, rtol=1e-3)


def test_the_approximate_search_finds_most_neighbours_and_repeats():
    points, _ = clusters([EXACT_UP_TO, 500])
    found = neighbours(points, 8)[1]
    assert np.array_equal(found, neighbours(points, 8)[1])
    assert np.mean(found[::50, :, None] == nearest(points[::50], points, 8)[1][:, None]) > 0.9 / 8


def learner(X, labels, trainer):
    """The first rows have the labels, which are spread to any others."""
    spreader = LabelSpreader(X, trainer, 0) if len(X) > len(labels) else None
    return ClassifierFitter(
        X, np.arange(len(labels)), labels, trainer, np.arange(len(labels)), spreader
    )


def test_spreading_does_not_assume_equal_classes():
    X, y = clusters([1000, 300, 100])
    rows = np.array([0, 1000, 1300])
    targets = LabelSpreader(X, SoftmaxTrainer(3, 1e-4, 50), 0).targets(rows, y[rows])
    assert np.mean(targets.argmax(axis=1) == y) > 0.97


def test_uncertain_pseudo_labels_shape_the_boundary(monkeypatch):
    X, y = clusters([400] * 5)
    X[:, :5] += np.random.default_rng(1).normal(0, 1.5, (2000, 5))  # so that the classes overlap
    spreader, rows = LabelSpreader(X, SoftmaxTrainer(5, 1e-4, 50), 0), np.arange(0, 2000, 400)
    from_all, differences = predict_labels(spreader.fit(rows, y[rows]), X), []
    for typical, doubtful in ((10, 300), (310, 0)):
        monkeypatch.setattr(spreading, "TYPICAL_ROWS", typical)
        monkeypatch.setattr(spreading, "DOUBTFUL_ROWS", doubtful)
        differences.append(np.sum(predict_labels(spreader.fit(rows, y[rows]), X) != from_all))
    assert differences[0] < differences[1] / 2


def test_spreading_helps_on_digits(mnist):
    X, y = (mnist[0][:3000].reshape(-1, 784) / np.float32(255)), mnist[1].astype(int)
    X_test, trainer = mnist[0][-2000:].reshape(-1, 784) / 255, SoftmaxTrainer(10, 1e-4, 50)
    plain, spread = (
        np.mean(predict_labels(learner(rows, y[:50], trainer).fit(), X_test) == y[-2000:])
        for rows in (X[:50], X)
    )
    assert spread > plain + 0.05


@pytest.mark.parametrize("unlabeled", [0, 100])
def test_cross_validation_cannot_see_the_label_that_it_predicts(unlabeled):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100 + unlabeled, 200)).astype(np.float32), np.arange(100) % 4
    trained = learner(X, y, SoftmaxTrainer(4, 1e-4, 50)).train(seed=0)
    assert len(trained.held_out) == 100
    assert np.mean(trained.probabilities.argmax(axis=1) == y) < 0.45


def test_cross_validation_scores_the_softmax_that_would_ship():
    X, y = (part[np.random.default_rng(0).permutation(400)] for part in make_moons(400, noise=0.05))
    X, trainer = X.astype(np.float32), SoftmaxTrainer(2, 1e-4, 50)
    trained, is_held = (
        learner(X, y[:100], trainer).train(seed=0),
        group_folds(y[:100], 0, np.arange(100)) == 0,
    )
    softmax = LabelSpreader(X, trainer, 0).fit(np.flatnonzero(~is_held), y[:100][~is_held])
    predicted = trained.probabilities.argmax(axis=1)
    assert np.array_equal(predicted[is_held], predict_labels(softmax, X[:100][is_held]))
    assert np.mean(predicted == y[:100]) < 0.95  # no line parts two moons, though the graph does


def test_confidence_means_what_it_says():
    (X, y), (X_test, y_test) = clusters([100] * 4), clusters([2000] * 4, seed=1)
    noise = np.random.default_rng(2).normal(0, 3, (8400, 8)).astype(np.float32)
    for weight_decay in (1e-6, 3):  # too sure, and too shy
        softmax = learner(X + noise[:400], y, SoftmaxTrainer(4, weight_decay, 50)).train(0).head
        probabilities = softmax.probabilities(X_test + noise[400:])
        right = np.mean(probabilities.argmax(axis=1) == y_test)
        assert probabilities.max(axis=1).mean() == pytest.approx(right, abs=0.05)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_balanced_accuracy_is_scikit_learns(pairs):
    predicted, truth = np.array(pairs).T
    assert balanced_accuracy(predicted, truth) == pytest.approx(
        balanced_accuracy_score(truth, predicted)
    )


def test_intervals_count_groups_and_not_their_shots():
    truth = np.arange(120) % 2
    lows = [accuracies(truth, truth, np.arange(120) // shots)["accuracy_low"] for shots in (1, 10)]
    assert lows == pytest.approx([wilson_interval(1, 120)[0], wilson_interval(1, 12)[0]])


@given(st.integers(0, 99))
def test_a_group_stays_in_one_fold(seed):
    labels, groups = np.random.default_rng(seed).integers([[3], [15]], size=(2, 60))
    assert len(set(zip(groups, group_folds(labels, seed, groups), strict=True))) == len(set(groups))


@given(st.lists(st.integers(1, 12), min_size=2, max_size=5))
def test_every_fold_leaves_every_class_a_label(sizes):
    labels = np.repeat(range(len(sizes)), sizes)
    fold_of = group_folds(labels, 0, np.arange(len(labels)))
    assert all(set(labels[fold_of != fold]) == set(labels) for fold in range(5))


def test_the_efficiency_curve_stays_within_the_labels():
    task = TrainTestFeatures(*clusters([12, 12]), *clusters([50, 50], seed=1))
    curve = task.curve(SoftmaxTrainer(2, 1e-4, 50), 0)
    assert [point.labels_per_class for point in curve] == [1, 2, 5, 10, 12]


@given(st.integers(1, 500), st.floats(0, 1))
def test_the_interval_is_wilsons(count, share):
    right = round(share * count)
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert wilson_interval(right / count, count) == pytest.approx(tuple(expected), abs=1e-6)
