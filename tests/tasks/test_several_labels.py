"""Several labels an image, and marks, on points whose truth is known."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from selftaught.dataset.sets import LabeledSet
from selftaught.features.patch_grid import PatchGrid, centres
from selftaught.method.ridge import RidgeTrainer
from selftaught.method.softmax import predict_labels
from selftaught.tasks.classification.cross_validation import ClassifierFitter
from selftaught.tasks.classification.localiser import (
    Localiser,
    MarkedImage,
    PatchStatistics,
    fit_localiser,
)
from selftaught.tasks.classification.localiser_fitting import LocaliserFitter, PatchBudget
from selftaught.tasks.multiclass.fitting import with_marks
from selftaught.tasks.multilabel.evaluation import MultilabelEvaluation, mean_average_precision
from selftaught.tasks.multilabel.fitting import OneVsRestRidge, fit_multilabel
from tests.helpers import clusters

SHAPE = 6, 9


def multilabel_points(count, seed=0):
    rng = np.random.default_rng(seed)
    states = (rng.random((count, 3)) < [0.5, 0.3, 0.1]).astype(np.int8)
    return (0.2 * (rng.normal(size=(count, 20)) + 2 * states @ np.eye(3, 20))).astype("f"), states


@given(st.integers(0, 99))
def test_mean_average_precision_is_scikit_learns_over_the_known_states(seed):
    X, states = multilabel_points(80, seed)
    scores, states[:2], states[2:30] = X[:, :3].round(1), 1, -1
    known = states[:, 0] >= 0
    expected = average_precision_score(states[known], scores[known])
    assert mean_average_precision(scores, states) == pytest.approx(expected)


def test_probabilities_mean_what_they_say_and_an_unknown_is_not_absent():
    (X, states), (new, truth) = multilabel_points(600), multilabel_points(4000, seed=1)
    states[:300, 1] = -1
    head = fit_multilabel(None, OneVsRestRidge(X, states, 3e-3), np.arange(600), None).predictor
    shares = head.probabilities(new)
    np.testing.assert_allclose(shares.mean(axis=0), truth.mean(axis=0), atol=0.04)
    assert truth[(shares > 0.6) & (shares < 0.8)].mean() == pytest.approx(0.7, abs=0.08)


def test_a_class_that_the_model_lacks_counts_as_never_found():
    rows, states = np.arange(3), np.array([[1, 0], [0, 1], [-1, 1]], np.int8)
    truth = LabeledSet(rows, rows, np.array(["a", "b"]), rows, rows, states)
    metrics = MultilabelEvaluation.of(
        truth, np.array([[0.9], [0.1], [0.9]]), np.array([0.5])
    ).figures
    assert (metrics["recall"], metrics["precision"]) == (0.5, 1)


def example(seed, has_marks):
    """Each class shows at one patch, and a click lands up to 0.7 patches off it."""
    rng = np.random.default_rng(seed)
    vectors, states = rng.normal(size=(54, 80)).astype("f"), (rng.random(2) < 0.6).astype(np.int8)
    vectors[:, 2:66] *= 2
    patches, marks = rng.choice(54, 2, replace=False), []
    for label in np.flatnonzero(states):
        vectors[patches[label], label] += 7
        click = centres(SHAPE)[patches[label]] + rng.uniform(-0.7, 0.7, 2) / SHAPE[::-1]
        marks += [(label, *click, 0, 0)] * has_marks
    return MarkedImage(PatchGrid(vectors / 16, SHAPE), states, np.reshape(marks, (-1, 5))), patches


@pytest.mark.parametrize(("has_marks", "count"), [(True, 20), (False, 150)])
def test_the_localiser_learns_from_inexact_clicks_or_from_many_labels(has_marks, count):
    examples = [example(seed, has_marks)[0] for seed in range(count)]
    usual = PatchStatistics.of(np.vstack([each.local.vectors for each in examples]))
    localiser, hits = fit_localiser(examples, usual, needs_marks=False, seed=0), []
    for (local, states, *_), patches in (example(seed, False) for seed in range(500, 550)):
        hits += list((localiser.maps(local).reshape(2, -1).argmax(axis=1) == patches)[states == 1])
    assert np.mean(hits) > 0.8
    assert localiser.is_marked.tolist() == [has_marks] * 2


def test_every_mark_is_learned_from_however_little_room_there_is():
    examples, rows = [example(seed, True)[0] for seed in range(60)], np.arange(60)
    marks = np.vstack([np.insert(e.marks, 0, row, axis=1) for row, e in enumerate(examples)])
    states = np.array([each.states for each in examples])
    train = LabeledSet(rows, rows, np.array(["a", "b"]), rows, rows, states, marks)
    store = SimpleNamespace(
        encoder=SimpleNamespace(local=lambda row: examples[row].local),
        images=SimpleNamespace(pixels=SimpleNamespace(array=rows)),
    )
    usual = PatchStatistics.of(np.vstack([each.local.vectors for each in examples]))
    marked = LocaliserFitter(store, train, usual, 0, PatchBudget(patches=4 * 54, others=0))
    assert sum(len(each.marks) for each in marked.examples.values()) == len(marks)
    assert sum(len(each.local.vectors) for each in marked.examples.values()) < 5 * 54 + 4 * len(
        marks
    )
    localiser, hits = marked.fit(rows)[0], []
    for (local, states, *_), patches in (example(seed, False) for seed in range(500, 550)):
        hits += list((localiser.maps(local).reshape(2, -1).argmax(1) == patches)[states == 1])
    assert np.mean(hits) > 0.9


@pytest.mark.parametrize("is_useful", [False, True])
def test_with_one_label_marks_get_a_say_only_if_they_help(is_useful):
    X, y = clusters([40, 40], apart=1.5)
    trained = ClassifierFitter(X, np.arange(80), y, RidgeTrainer(2, 1e-3), np.arange(80)).train(0)
    levels = (np.random.default_rng(1).normal(size=(80, 2)) + 5 * is_useful * np.eye(2)[y]).astype(
        "f"
    )
    head = with_marks(
        trained, y, Localiser(np.ones((2, 3)), np.zeros(2), np.ones(2, bool)), levels
    ).head
    said = predict_labels(head, np.hstack([X, levels]))
    assert np.array_equal(said, y if is_useful else predict_labels(trained.head, X))
