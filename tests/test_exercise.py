"""The default run on real MNIST, and prediction with its model."""

import csv
import io

import numpy as np
import pytest
from PIL import Image

import selftaught
from benchmarks.drawn import idx_arrays, photograph_digit
from benchmarks.project import Project
from selftaught.project import paths

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def exercise(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("exercise"))
    project.stages()
    return project


def test_it_reproduces_the_published_result(exercise):
    metrics = exercise.metrics()
    assert [metrics[f"n_{side}"] for side in ("unlabeled", "train", "test")] == [
        29404,
        15298,
        15298,
    ]
    assert metrics["objective"] <= 11.652
    assert metrics["accuracy_low"] < metrics["accuracy"] < metrics["accuracy_high"]
    assert metrics["accuracy"] >= 0.981
    assert metrics["raw_pixel_accuracy"] == pytest.approx(0.968, abs=0.002)
    assert metrics["untrained_accuracy"] < metrics["raw_pixel_accuracy"]


def test_predict_gives_the_test_set_the_labels_that_evaluate_gave(exercise):
    output = exercise.run("selftaught", "predict", paths.MNIST).stdout
    predicted = {row["file"]: row["label"] for row in csv.DictReader(io.StringIO(output))}
    with (exercise / paths.PREDICTIONS).open() as file:
        evaluated = {row["file"]: row["label"] for row in csv.DictReader(file)}
    assert (len(predicted), len(evaluated)) == (70_000, 15_298)
    assert evaluated.items() <= predicted.items()


def test_photographed_digits_score_like_the_originals(exercise):
    images, labels = idx_arrays(side="t10k")
    images, labels = images[labels < 5][:400], labels[labels < 5][:400].astype(str)
    rng, model = np.random.default_rng(0), selftaught.load_model(exercise / paths.MODEL)

    def as_jpeg(image):
        photograph_digit(image, rng).save(file := io.BytesIO(), "JPEG")
        return Image.open(file)

    original, photographed = (model.predict(x) == labels for x in (images, map(as_jpeg, images)))
    assert photographed.mean() > original.mean() - 0.02
