"""The model file's format, and `predict`.

The model files in data/ are never made again: they stand for the files that users hold. Between
them they have every part of the format, version 2's with a tiny random backbone. They were trained
on MNIST's digits 0–2, tinted. Each CSV holds the probabilities that its model gave to `tinted(...)`
of the first 20 training images. Version 3's learned from drawn washers, and their CSVs end with the
oddness.
"""

import csv
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import selftaught
from selftaught.inference.model import save_model
from tests.helpers import assert_refused
from tests.support.drawn import save_folders
from tests.support.project import Project
from tests.training import washers

MODEL = Path(__file__).parents[1] / "data/model_v1.npz"


def tinted(images):
    return (images[..., None] * (1, 0.7, 0.4)).astype(np.uint8)


@pytest.fixture(scope="module")
def model():
    return selftaught.load_model(MODEL)


@pytest.fixture
def predict(tmp_path):
    def run(*paths, **variables):
        command = "selftaught", "predict", *paths, "--model", MODEL
        return Project(tmp_path).run(*command, check=False, **variables)

    return run


@pytest.mark.parametrize(("version", "rounding"), [(1, 1e-3), (2, 0.03)])  # int8 rounds coarsely
def test_each_version_gives_the_answers_that_it_always_gave(mnist, version, rounding):
    path = MODEL.with_stem(f"model_v{version}")
    model, expected = (
        selftaught.load_model(path),
        np.loadtxt(path.with_suffix(".csv"), delimiter=","),
    )
    assert model.classes.tolist() == ["0", "1", "2"]
    assert np.allclose(model.predict_proba(tinted(mnist[0][:20])), expected, atol=rounding)


@pytest.mark.parametrize("name", ["inspection", "several_labels"])
def test_version_3_gives_the_answers_that_it_always_gave(name):
    path = MODEL.with_stem(f"model_v3_{name}")
    answers = selftaught.load_model(path).details(washers([(), ["hole"], ["stain"]] * 2, 90)[0])
    found = [[*a.probabilities, 100 * (a.oddness or 0)] for a in answers]
    expected = np.loadtxt(path.with_suffix(".csv"), delimiter=",")
    expected[:, -1] *= 100
    np.testing.assert_allclose(found, expected, atol=5e-3)


@pytest.mark.parametrize(("version", "right"), [(1, 982), (2, 841)])
def test_old_models_are_no_less_accurate_than_under_their_own_release(mnist, version, right):
    images, labels = (part[mnist[1] < 3][-1000:] for part in mnist)
    said = selftaught.load_model(MODEL.with_stem(f"model_v{version}")).predict(tinted(images))
    assert np.sum(said == labels.astype(str)) >= right - 3  # another processor may move a few


def test_every_form_of_the_images_gives_the_same_labels(model, mnist, tmp_path):
    images, labels = tinted(mnist[0][mnist[1] < 3][:6]), mnist[1][mnist[1] < 3][:6].astype(str)
    files = sorted(save_folders(tmp_path, images, "a" * 6).rglob("*.png"))
    forms = images, images / 255, list(images), files, map(Image.fromarray, images)
    forms += [file.read_bytes() for file in files], [BytesIO(f.read_bytes()) for f in files]
    assert [model.predict(form).tolist() for form in forms] == [labels.tolist()] * 7
    assert [answer.label for answer in model.details(files)] == labels.tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "newer"),
        ({"softmax_b": np.zeros(7)}, "damaged"),
        ({"classes": np.array([{}, {}, {}])}, "damaged"),
        ({"image_shape": [10**6, 10**6, 1]}, "out of range"),
    ],
)
def test_a_newer_or_inconsistent_file_is_refused(tmp_path, change, message):
    with np.load(MODEL) as arrays:
        np.savez(tmp_path / "model.npz", **{**arrays, **change})
    with pytest.raises(ValueError, match=message):
        selftaught.load_model(tmp_path / "model.npz")


def test_an_old_file_is_saved_with_named_parts_and_an_unknown_part_is_refused(
    model, mnist, tmp_path
):
    save_model(path := tmp_path / "model.npz", model)
    images, arrays = tinted(mnist[0][:5]), dict(np.load(path))
    assert (arrays["format_version"], arrays["part_source"]) == (5, "patches")
    assert np.allclose(
        selftaught.load_model(path).predict_proba(images), model.predict_proba(images)
    )
    for change in ({"part_head": "forest"}, {"part_mood": "good"}):
        np.savez(path, **arrays | change)
        with pytest.raises(ValueError, match="needs a newer"):
            selftaught.load_model(path)


def test_a_truncated_file_is_refused(tmp_path):
    (tmp_path / "cut.npz").write_bytes(MODEL.read_bytes()[:-100])
    with pytest.raises(ValueError, match=r"cut\.npz: is damaged"):
        selftaught.load_model(tmp_path / "cut.npz")


def test_predict_keeps_order_and_text_and_names_what_it_cannot_read(predict, mnist, tmp_path):
    save_folders(tmp_path / "=new", tinted(mnist[0][[1, 3]]), ["b,c", "a"])
    (tmp_path / "=new/broken.png").write_text("no")
    result = predict("=new")
    rows = [row[:2] for row in csv.reader(result.stdout.splitlines())]
    assert rows == [["file", "label"], ["'=new/a/00001.png", "1"], ["'=new/b,c/00000.png", "0"]]
    assert result.stdout.startswith("file,label,confidence,unfamiliar\n")
    assert_refused(result, "broken.png")


def test_predict_imports_no_heavy_package(predict, mnist, tmp_path):
    result = predict(save_folders(tmp_path, mnist[0][:1], "a"), PYTHONPROFILEIMPORTTIME="1")
    assert (result.returncode, len(result.stdout.splitlines())) == (0, 2)
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert modules & {"numpy", "dvc", "matplotlib", "scipy", "distributed", "onnx"} == {"numpy"}
