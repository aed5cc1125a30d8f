"""The default run in a fresh clone, by the README's commands, on another kind of processor than
made the committed results."""

import csv
import io
import json
import platform
import re

import numpy as np
import pytest
from PIL import Image

import selftaught
from selftaught.core import paths
from tests.helpers import copy_of_repository, stages_run
from tests.support.drawn import idx_arrays, photograph_digit

pytestmark = pytest.mark.slow


OTHER = {"OPENBLAS_CORETYPE": "Sandybridge"} if platform.machine() == "x86_64" else {}
RUN = "python", "run.py", "--as-is"


def variables(clone):
    return OTHER | {"PYTHONPATH": str(clone / "src")}


@pytest.fixture(scope="module")
def exercise(tmp_path_factory):
    clone = copy_of_repository(tmp_path_factory.mktemp("exercise"))
    assert clone.run(*RUN, **variables(clone)).stdout.count("95% interval") == 1
    return clone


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
    output = exercise.run("selftaught", "predict", paths.MNIST, **OTHER).stdout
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


def test_the_diff_shows_only_what_beta_did_and_the_way_back_works(exercise):
    assert exercise.run("git", "status", "--porcelain").stdout == ""
    model, before = (exercise / paths.MODEL).read_bytes(), exercise.metrics()

    exercise.run("dvc", "exp", "run", "-S", "beta=5", **variables(exercise))
    diff = json.loads(exercise.run("dvc", "metrics", "diff", "--json").stdout)
    changed = {name for file in diff.values() for name in file}
    assert {"objective"} <= changed <= {"objective", "sparsity", "accuracy", "cv_accuracy"}
    after = exercise.metrics()
    assert all(after[key] == before[key] for key in before if re.match("raw_pixel|untrained", key))
    assert max(map(len, exercise.run("dvc", "metrics", "show").stdout.splitlines())) <= 160
    table = exercise.run(*RUN, "experiments").stdout
    assert "cv_accuracy" in table and max(map(len, table.splitlines())) <= 100

    exercise.run("git", "restore", "params.yaml")
    assert stages_run(exercise, **variables(exercise)) == ()
    assert (exercise / paths.MODEL).read_bytes() == model
    assert exercise.run("git", "status", "--porcelain").stdout == ""
    assert "own repository" in exercise.run("selftaught", "upgrade").stdout
