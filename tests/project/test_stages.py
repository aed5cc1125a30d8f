"""The stages as processes, without DVC: other recipes, other images, and bad settings."""

import numpy as np
import pytest
from PIL import Image

import selftaught
from selftaught.core import paths
from selftaught.core.params import DATA_KEYS
from selftaught.estimators import SelfTaughtClassifier
from selftaught.pipeline.presets import PRESETS
from tests.helpers import PILE, QUICK, assert_refused
from tests.support.drawn import save_folders, save_textures
from tests.support.project import Project

pytestmark = pytest.mark.slow

FEW_LABELS = PRESETS["few-labels"].values | QUICK | {"patch_count": 4000, "landmarks": 100}


def test_test_images_leave_no_trace_in_the_model(new_project, mnist, tmp_path):
    (images, labels), source = mnist, tmp_path / "digits.npz"
    project, models = new_project(**FEW_LABELS, source=str(source)), set()
    for test in (slice(800, 900), slice(900, 1100)):
        train = {"x_train": images[:800], "y_train": labels[:800]}
        np.savez(source, **train, x_test=images[test], y_test=labels[test])
        project.stages(last="train_softmax")
        models.add((project / paths.MODEL).read_bytes())
    assert len(models) == 1

    project.stages("evaluate")
    metrics = project.metrics()
    assert metrics["n_train"] == 100
    assert metrics["accuracy"] > metrics["raw_pixel_accuracy"] + 0.05


@pytest.mark.parametrize("recipe", [QUICK, FEW_LABELS])
def test_the_estimator_and_the_pipeline_agree(new_project, mnist, tmp_path, recipe):
    X, y = mnist[0][:700], np.where(np.arange(700) < 100, mnist[1][:700].astype(int), -1)
    np.savez(tmp_path / "digits.npz", x=X, y=y)
    method = {key: value for key, value in recipe.items() if key not in DATA_KEYS}
    project = new_project(**method, **PILE, source=str(tmp_path / "digits.npz"), test_fraction=0)
    project.stages(last="train_softmax")

    new, estimator = mnist[0][-500:], SelfTaughtClassifier(**method).fit(X.reshape(700, -1), y)
    expected = selftaught.load_model(project / paths.MODEL).predict_proba(new)
    probabilities = estimator.predict_proba(new.reshape(500, -1))
    assert np.array_equal(probabilities.argmax(axis=1), expected.argmax(axis=1))
    np.testing.assert_allclose(probabilities, expected, atol=1e-3)


@pytest.mark.parametrize("count", [1, 2])
def test_init_and_the_stages_cope_with_a_handful_of_images(tmp_path, mnist, count):
    source = save_folders(tmp_path / "images", mnist[0][: 2 * count], "ab" * count)
    project = Project.create(tmp_path / "project", "--source", source, **QUICK)
    project.stages()
    assert project.metrics()["n_train"] + project.metrics()["n_test"] == 2 * count


def test_filters_from_photographs_classify_digits(new_project):
    project = new_project(**PRESETS["edges"].values | QUICK)
    project.stages()
    assert project.metrics()["accuracy"] > 0.95


def test_init_suits_textures(tmp_path):
    save_textures(tmp_path)
    sources = "--source", tmp_path / "labeled", "--unlabeled", tmp_path / "unlabeled"
    project = Project.create(tmp_path / "project", *sources, "--backbone", "none")
    project.stages()
    metrics = project.metrics()
    assert metrics["accuracy"] >= max(0.9, metrics["raw_pixel_accuracy"] + 0.3)


def test_colour_without_a_test_set(tmp_path, mnist):
    tints = np.array([(1, 0.3, 0.3), (0.3, 0.66, 0.3)])[np.arange(40) % 2]  # equally bright
    images = (mnist[0][:40, :, :, None] * tints[:, None, None]).astype(np.uint8)
    source = save_folders(tmp_path / "images", images, ["$\\red$", "=grün"] * 20)
    options = "--source", source, "--backbone", "none"
    project = Project.create(tmp_path / "project", *options, test_fraction=0, **QUICK)
    project.stages()
    metrics = project.metrics()
    assert metrics["cv_accuracy"] > 0.9
    assert (metrics["n_train"], "accuracy" in metrics) == (40, False)
    assert np.ptp(np.asarray(Image.open(project / "plots/filters.png")), axis=2).max() > 20


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"source": "nowhere"}, ["nowhere", "no such"]),
        ({"labeled_classes": [0, 11]}, ["labeled_classes", "no class 11"]),
        ({"patch_size": 29}, ["patch_size", "28×28"]),
    ],
)
def test_bad_settings_get_a_short_error(new_project, params, words):
    assert_refused(new_project(**params).stages(check=False), *words)
