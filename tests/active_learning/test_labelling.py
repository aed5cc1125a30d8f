"""Active learning's classifier, query strategy and label issues, on points of known classes."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.linear_model import Ridge
from sklearn.utils.class_weight import compute_sample_weight

from selftaught.active_learning.query_strategy import Candidates, next_batch
from selftaught.evaluation.statistics import mcnemar_p_value
from selftaught.inference.out_of_distribution import OodDetector
from selftaught.method.ridge import INVERSE_TEMPERATURE, RidgeFit, RidgeTrainer
from selftaught.method.softmax import predict_labels
from selftaught.serving.output_folder import folder_name
from selftaught.tasks.classification import self_training
from selftaught.tasks.classification.label_issues import label_issue_scores
from selftaught.tasks.classification.self_training import SelfTrainer
from selftaught.tasks.predictor import UNSURE
from tests.helpers import clusters


@given(st.integers(0, 99), st.sampled_from([5, 40]))
def test_ridge_and_its_left_out_scores_are_scikit_learns(seed, width):
    X, y = clusters([10, 6, 3], width=width, seed=seed)
    A, T, w = (
        np.column_stack([X, np.ones(19)]),
        np.eye(3)[y] - 1 / 3,
        compute_sample_weight("balanced", y) / 19,
    )
    solution = RidgeTrainer(3, 0.01).solve(X, y)
    softmax, left_out, groups = (
        solution.head,
        solution.leave_out_scores(),
        np.arange(19) // (2 + seed % 8),
    )

    def theirs(rows):
        return INVERSE_TEMPERATURE * Ridge(0.01, fit_intercept=False).fit(
            A[rows], T[rows], w[rows]
        ).predict(A)

    np.testing.assert_allclose(softmax.scores(X), theirs(slice(None)), atol=2e-3)
    np.testing.assert_allclose(
        left_out[seed % 19], theirs(np.arange(19) != seed % 19)[seed % 19], atol=5e-3
    )
    is_kept = groups != groups[-1]
    np.testing.assert_allclose(
        solution.leave_out_scores(groups)[-1], theirs(is_kept)[-1], atol=2e-2
    )


def gain_of_self_training(X, y, indices):
    trainer = RidgeTrainer(y.max() + 1, 3e-4)
    both = SelfTrainer(X, trainer, 0).fit(indices, y[indices]), trainer.fit(X[indices], y[indices])
    return np.subtract(*(np.mean(predict_labels(softmax, X) == y) for softmax in both))


def test_self_training_helps_where_classes_are_clusters():
    assert gain_of_self_training(*clusters([200] * 3, apart=4), np.array([0, 200, 400])) > 0.1


def test_self_training_stands_back_where_one_class_is_most_of_the_pile(monkeypatch):
    X, y = clusters([1500, 30, 30], apart=8)
    indices = np.r_[:20, 1500:1520, 1530:1550]
    assert gain_of_self_training(X, y, indices) > -0.03
    monkeypatch.setattr(
        RidgeFit, "leave_out_scores", lambda self: -self.targets
    )  # which opens the gate
    assert gain_of_self_training(X, y, indices) < -0.1


def test_self_training_stands_back_where_the_labels_show_that(monkeypatch):
    X, y = clusters([300, 15, 15, 15], apart=6)
    monkeypatch.setattr(
        RidgeFit, "leave_out_scores", lambda self: -self.targets
    )  # few labels often fail
    assert gain_of_self_training(X, y, indices := np.r_[:8, 300, 315, 330]) == 0
    monkeypatch.setattr(self_training, "UNEVEN", 1)
    assert gain_of_self_training(X, y, indices) < -0.1


def test_the_first_batches_find_every_class():
    X, y = clusters([100] * 10, apart=10)
    is_open = np.ones(len(X), bool)
    for _ in range(2):
        labels = np.unique(y[~is_open], return_inverse=True)[1]
        is_open[
            list(
                next_batch(
                    Candidates(X, X),
                    is_open,
                    Candidates(*[X[~is_open]] * 2),
                    labels,
                    None,
                    8,
                    seed=0,
                )
            )
        ] = False
    assert set(y[~is_open]) == set(y)  # 16 random ones would, one time in fourteen


@given(st.integers(0, 40), st.integers(1, 50), st.booleans())
def test_a_batch_is_full_and_holds_only_open_images(labeled, count, are_all_alike):
    X, y = clusters([20, 20])
    X, is_open = X * (not are_all_alike), np.random.default_rng(0).permutation(40) >= labeled
    known, labels = X[~is_open], np.unique(y[~is_open], return_inverse=True)[1]
    scores = RidgeTrainer(2, 1e-3).fit(known, labels).scores(X) if labels.any() else None
    chosen = list(
        next_batch(
            Candidates(X, X), is_open, Candidates(known, known), labels, scores, count, seed=0
        )
    )
    assert len(chosen) == min(count, 40 - labeled)
    assert is_open[chosen].all()


def test_wrong_labels_have_the_highest_issue_scores_on_either_side():
    X, y = (part[np.random.default_rng(0).permutation(300)] for part in clusters([200, 70, 30]))
    wrong, given = [3, 50, 120, 250, 280], y.copy()
    given[wrong] = (y[wrong] + 1) % 3
    issue_scores, guesses = label_issue_scores(X[:200], X[200:], given)
    assert sorted(np.argsort(-issue_scores)[:5]) == wrong
    assert np.array_equal(guesses[wrong], y[wrong])


def test_a_classs_only_label_is_no_label_issue():
    X, y = clusters([10, 10, 1])
    assert label_issue_scores(X, X[:0], y)[0].max() < 0


def test_unfamiliar_images_are_flagged_and_few_others():
    X, y = clusters([1500, 1500, 200], apart=10)
    ood_detector = OodDetector.fit(X[:3000:2], X[:0], np.zeros(40, np.float32))
    assert ood_detector.is_unfamiliar(X[y == 2]).mean() > 0.95
    assert ood_detector.is_unfamiliar(X[1:3000:2]).mean() < 0.03


def test_a_few_outliers_in_the_pile_do_not_vouch_for_each_other():
    X, y = clusters([500, 500, 60], apart=14)
    pile, origin = np.vstack([X[:1000], X[-30:]]), np.zeros(40, np.float32)
    assert OodDetector.fit(pile, X[:1000:50], origin).is_unfamiliar(X[y == 2]).mean() > 0.9
    assert OodDetector.fit(pile, X[-2:], origin).is_unfamiliar(X[y == 2]).mean() < 0.5


@given(st.integers(0, 3000), st.integers(1, 3000))
def test_the_comparison_is_mcnemars(gained, lost):
    assert mcnemar_p_value(gained, lost) == pytest.approx(
        binomtest(gained, gained + lost).pvalue, abs=1e-9
    )


@given(
    st.text(min_size=1) | st.sampled_from(["..", "../x", "/etc", "a/b", "C:\\x", UNSURE, "x" * 300])
)
def test_no_class_name_leads_out_of_the_folder(label):
    name = folder_name(label)
    assert Path("root", name).parts == ("root", name)
    assert not name.startswith(".") and name != UNSURE and len(name.encode(errors="replace")) < 255
