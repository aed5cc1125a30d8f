import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from selftaught import load_model
from selftaught.estimators import SelfTaughtClassifier, SparseAutoencoder
from tests.helpers import QUICK
from tests.support.drawn import save_folders


def expected_failures(estimator):
    is_classifier = isinstance(estimator, SelfTaughtClassifier)
    return {"check_classifiers_classes": "-1 means unlabeled"} if is_classifier else {}


@parametrize_with_checks(
    [SparseAutoencoder(**QUICK), SelfTaughtClassifier(**QUICK)],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_an_svm_can_follow_the_autoencoder(mnist):
    X, y = mnist[0][:1500].reshape(-1, 784), mnist[1][:1500]
    pipeline = make_pipeline(SparseAutoencoder(hidden_size=100, max_iter=10), SVC())
    pipeline.fit(X[:1000], y[:1000])
    assert pipeline.score(X[1000:], y[1000:]) > 0.8


def test_minus_one_means_unlabeled(mnist):
    X, y = mnist[0][:1500].reshape(-1, 784) / 255, mnist[1][:1500].astype(int)
    patches = {"patch_size": 5, "patch_count": 3000, "preprocessing": "zca"}
    model = SelfTaughtClassifier(**QUICK, **patches, spread_labels=True)
    model.fit(X[:1200], np.where(np.arange(1200) < 60, y[:1200], -1))
    assert model.classes_.tolist() == list(range(10))
    assert model.score(X[1200:], y[1200:]) > 0.8


def test_a_bad_setting_is_a_value_error():
    with pytest.raises(ValueError, match=r"rho is 1\.5"):
        SparseAutoencoder(rho=1.5).fit(np.eye(4))


@pytest.mark.parametrize(("fitted", "given"), [(1, 255), (255, 1)])
def test_rows_on_another_scale_are_refused(mnist, fitted, given):
    X = mnist[0][:50].reshape(50, -1)
    autoencoder = SparseAutoencoder(**QUICK).fit(X / fitted)
    with pytest.raises(ValueError, match="Scale both alike"):
        autoencoder.transform(X / given)


SMALL_PATCHES = QUICK | {"patch_count": 3000, "landmarks": 50}


@pytest.mark.parametrize("form", ["array", "paths"])
def test_pictures_get_the_choices_of_fit(mnist, tmp_path, form):
    is_chosen = np.flatnonzero(mnist[1] < 3)[:200]
    X, y = mnist[0][is_chosen, :, :, None], np.array([10, 2, 33])[mnist[1][is_chosen]]
    if form == "paths":
        X = sorted(save_folders(tmp_path / "pile", X[..., 0], [""] * 200).iterdir())
    known = np.where(np.arange(150) < 60, y[:150], -1)
    classifier = SelfTaughtClassifier(**SMALL_PATCHES).fit(X[:150], known)
    assert classifier.components_.shape == (25, 5 * 5)  # patches, which nobody asked for
    assert classifier.classes_.tolist() == [2, 10, 33]
    assert classifier.score(X[150:], y[150:]) > 0.9
    likeliest = classifier.classes_[classifier.predict_proba(X[150:]).argmax(axis=1)]
    assert np.array_equal(likeliest, classifier.predict(X[150:]))
    classifier.save(tmp_path / "model.npz")
    assert load_model(tmp_path / "model.npz").predict(X[150:]).tolist() == [*map(str, likeliest)]

    pipeline = make_pipeline(SparseAutoencoder(**SMALL_PATCHES), SVC()).fit(X[:150], y[:150])
    assert pipeline.score(X[150:], y[150:]) > 0.9


def test_pictures_may_have_several_labels(mnist):
    X, digits = mnist[0][:400], mnist[1][:400]
    y = np.column_stack([digits == 0, np.zeros(400), digits < 2]).astype(int)
    classifier = SelfTaughtClassifier(**SMALL_PATCHES).fit(X[:300], y[:300])
    assert np.mean(classifier.predict(X[300:]) == y[300:]) > 0.93
