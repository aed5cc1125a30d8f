"""Counting at other sizes and magnifications, in regions, and from marks that cannot be right."""

import csv
import json
from dataclasses import replace
from io import StringIO
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from selftaught.core.errors import UserError
from selftaught.core.onnx_graph import session_for
from selftaught.core.params import checked_params
from selftaught.evaluation.detection import matches
from selftaught.features.scale import Reading, Scale, TrainingCrops
from selftaught.features.tiling import TiledPicture, backbone_of
from selftaught.inference.model import load_model, save_model
from selftaught.inference.onnx.check import as_to_new_images
from selftaught.inference.onnx.export import onnx_file
from selftaught.inference.training import trained_model
from selftaught.io.images.originals import Original
from selftaught.io.images.packing import resized
from selftaught.project.setup.migrations import settings_for
from selftaught.tasks.counting import fitting, training_images
from selftaught.tasks.counting.object_size import (
    MarkedPicture,
    magnifications_of,
    object_sizes,
    patch_for,
)
from selftaught.tasks.task import Predictions
from selftaught.tasks.training_data import Effort
from tests.helpers import PILE
from tests.support.beads import tray
from tests.support.project import Project
from tests.tasks.test_counting import trays
from tests.training import lesson_from, with_few_crops

DATA = Path(__file__).parents[1] / "data"
SIZE = 336, 336
COUNTS = [(20, 10), (12, 18), (25, 5), (15, 15)]


@pytest.fixture(scope="module")
def training(tiny_backbone, tmp_path_factory):
    settings = {"backbone": str(tiny_backbone), "detail": 900, "count": True}
    return lesson_from(*trays(COUNTS, size=SIZE), tmp_path_factory.mktemp("tokens"), **settings)


@pytest.fixture(scope="module")
def model(training, tmp_path_factory):
    save_model(path := tmp_path_factory.mktemp("model") / "model.npz", trained_model(*training)[0])
    return load_model(path)


def refitted(training, marks=None, **params):
    task, data, view = training
    features = replace(data.feature_data, params=data.params.model_copy(update=params))
    train = data.train if marks is None else replace(data.train, marks=marks)
    return trained_model(task, replace(data, feature_data=features, train=train), view)[0]


@pytest.mark.parametrize(("size", "count"), [((168, 168), 8), ((1300, 700), 200), ((300, 900), 60)])
def test_any_size_and_shape_at_the_same_magnification(model, size, count):
    (answer,) = model.details([tray(9, {"amber": count}, size)[0]])
    assert answer.counts["amber"] == pytest.approx(count, rel=0.05, abs=1)
    assert (answer.magnification, answer.unfamiliar) == (1, False)


def test_the_same_field_from_a_finer_camera_is_rescaled_and_says_so(model):
    picture = tray(9, {"amber": 20, "blue": 10}, SIZE)[0].resize((1008, 1008))
    with pytest.warns(UserWarning, match="3 times the magnification"):
        (counts,) = model.predict([picture])
    assert np.abs(counts - (20, 10)).sum() <= 2
    assert as_to_new_images(model).details([picture])[0].magnification == 1  # as an ONNX file


def test_an_empty_picture_is_not_said_to_be_rescaled(model, monkeypatch):
    monkeypatch.setattr(Scale, "read", lambda *_: Reading(2.0, 0, 0, 0))  # it shows no scale
    empty, full = (tray(9, {"amber": count}, SIZE, radius=26)[0] for count in (0, 5))
    assert model.details([empty])[0].remark == ""
    with pytest.warns(UserWarning, match="2 times the magnification"):
        model.details([full])


@pytest.mark.parametrize("task", ["count", "outline"])
def test_a_classifier_is_refused_and_an_upgrade_clears_it(task):
    values = PILE | {task: True, "backbone": "any", "detail": 64, "classifier": "ridge"}
    with pytest.raises(UserError, match=r"classifier does nothing with .* Set it to softmax"):
        checked_params(values, "here")
    assert settings_for("0.4.0", values)["classifier"] == "softmax"


def test_a_setting_fixes_the_magnification(training, monkeypatch):
    with_few_crops(monkeypatch)
    picture = tray(9, {"amber": 10}, SIZE, radius=26)[0]
    (answer,) = refitted(training, magnification=2.0).details([picture])
    assert (answer.counts["amber"], answer.remark) == (pytest.approx(10, abs=1), "")


def test_stray_pictures_are_unfamiliar_and_a_run_of_them_is_a_change(model):
    negatives = [255 - picture for picture in trays([(4, 2)] * 13, 9, (168, 168))[0]]
    with pytest.warns(UserWarning, match="Since image 0, the pictures are"):
        answers = model.details(negatives)
    assert all(answer.unfamiliar for answer in answers)


def test_zoom_blur_and_novelty_are_read_apart():
    """A random backbone shows no blur, so these means are made up: each cause has an axis."""
    rng, axes = np.random.default_rng(0), np.eye(200)
    targets = rng.uniform((-0.8, 0), (0.8, 0.6), (4, 12, 2))
    mixed = rng.normal(size=(2, 200)) / 14
    noise = rng.normal(0, 0.002, (4, 13, 200))
    crops = [TrainingCrops(t @ mixed + n[1:], t, n[0]) for t, n in zip(targets, noise, strict=True)]
    scale = Scale.fit(crops, 14, SIZE, 0)
    read = scale.crops(np.array([0.2 * mixed[0], 0.4 * mixed[1], 0.3 * axes[7]]))
    np.testing.assert_allclose(read[:2, :2], [(0.2, 0), (0, 0.4)], atol=0.02)
    assert [scale.is_unfamiliar(Reading(1, *row)) for row in read] == [False, True, True]


def test_pictures_that_read_unevenly_are_not_taken_for_another_magnification():
    """As in scenes with depth, each picture's things seem to have a zoom of their own."""
    rng = np.random.default_rng(0)
    axes = rng.normal(size=(2, 200)) / 14

    def crops(own_zoom):
        targets = rng.uniform((-0.8, 0), (0.8, 0.6), (12, 2))
        return TrainingCrops(targets @ axes + own_zoom * axes[0], targets, own_zoom * axes[0])

    zooms = np.array([-0.3, -0.15, 0, 0.15, 0.3])
    even, uneven = (Scale.fit(list(map(crops, share * zooms)), 14, SIZE, 0) for share in (0, 1))
    (zoom,) = uneven.crops(0.6 * axes[:1])[:, 0]  # under three standard deviations
    assert even.tolerance_for(SIZE) < 0.25
    assert uneven.tolerance_for((500, 700)) < zoom < uneven.tolerance_for(SIZE)


def test_bands_give_the_peaks_of_the_whole_map(model):
    predictor, shape = model.predictor, (50, 20)
    pieces = np.random.default_rng(0).normal(size=(2, *shape, 16)).astype(np.float32)
    whole, banded = (
        predictor._answer(np.split(pieces, cuts, axis=1), shape, (500, 200))
        for cuts in ([], [16, 33])
    )
    assert len(whole.found) > 100 and banded.found == whole.found
    np.testing.assert_array_equal(banded.maps, whole.maps)


@given(st.integers(0, 2**31), st.integers(2, 9), st.integers(2, 9))
def test_a_window_is_that_part_of_the_resized_picture(model, seed, rows, columns):
    rng, backbone = np.random.default_rng(seed), backbone_of(model.encoder)
    pixels = rng.integers(256, size=(*rng.integers(5, 400, 2), 3), dtype=np.uint8)
    whole = resized(pixels, rows * backbone.patch, columns * backbone.patch)
    window = TiledPicture(backbone, pixels, (rows, columns)).window((slice(1, rows), slice(1, 2)))
    part = whole[backbone.patch :, backbone.patch : 2 * backbone.patch]
    assert np.abs(np.asarray(window, int) - part).mean() < 1  # only rounding differs


def marked(seed, size, radius, count=12):
    picture, marks = tray(seed, {"amber": count}, (size, size), radius)
    clicks = np.array([(x, y, 0, 0) for _, x, y in marks])
    return MarkedPicture(Original.of_pixels(np.asarray(picture), 3), [clicks])


@pytest.mark.parametrize("radius", [5, 12])
def test_sparse_clicks_get_the_size_of_their_things(radius):
    (size,) = object_sizes([marked(0, 800, radius)], [1])
    assert 2 * radius <= size <= 3 * radius
    assert size / 3.4 <= patch_for(size, 800, 1024) <= size / 2.4


def test_a_larger_training_picture_is_another_field_or_another_camera():
    pictures = [marked(0, 200, 8), marked(1, 200, 8), marked(2, 400, 8), marked(3, 400, 16)]
    assert magnifications_of(pictures, 200) == [1, 1, 1, 2]


def test_some_tiles_of_a_large_training_picture_are_enough(tiny_backbone, monkeypatch):
    for module in (training_images, fitting):
        monkeypatch.setattr(module, "MOST_TILES", 2)
    given = trays([(50, 30)] * 2, size=(600, 600))
    training = lesson_from(
        *given, backbone=str(tiny_backbone), detail=64, count=True, **with_few_crops(monkeypatch)
    )
    model, fitted = trained_model(*training)
    assert not len(fitted.held_out) and "2 tiles teach" in fitted.notes[-1]
    assert np.abs(model.predict(trays([(20, 10)], 9, SIZE)[0]) - (20, 10)).sum() <= 2


@pytest.mark.parametrize(
    ("params", "is_counted"),
    [
        ({"ignore_regions": [[0.5, 0, 0.5, 1]]}, lambda x, y: x < 0.5),
        ({"dish": [0, 0, 1, 1]}, lambda x, y: np.hypot(x - 0.5, y - 0.5) < 0.5),
    ],
)
def test_only_the_regions_count_and_need_marks(training, params, is_counted, monkeypatch):
    params = params | with_few_crops(monkeypatch)
    marks = training[1].train.marks
    model = refitted(training, marks[is_counted(marks[:, 2], marks[:, 3])], **params)
    pictures, truth = trays([(30, 20)], 9, SIZE)
    (answer,) = model.details(pictures)
    assert all(is_counted((f.x + 0.5) / SIZE[0], (f.y + 0.5) / SIZE[1]) for f in answer.found)
    figures = training[0].evaluate(Predictions(model.predictor, [answer], truth)).figures
    assert figures["n_test_things"] == is_counted(*truth.marks[:, 2:4].T).sum() < 50
    assert figures["f1"] > 0.9
    (counts,) = session_for(onnx_file(model, SIZE)).run(["counts"], {"image": pictures[0][None]})
    assert abs(counts.sum() - len(answer.found)) <= 1


@pytest.mark.parametrize(
    ("moved", "cause"),
    [
        (lambda marks: marks[:, [0, 1, 3, 2, 4, 5]], "x and y swapped"),
        (lambda marks: marks * (1, 1, 0.65, 0.65, 1, 1), r"about 1\.5\d times as far"),
        (lambda marks: marks[(marks[:, 2:4] < 0.65).all(axis=1)], "has things but no mark"),
        (lambda marks: (marks + np.array([0, 0, 0.4, 0.3, 0, 0])) % (9, 9, 1, 1, 1, 1), "chance"),
    ],
)
def test_marks_that_cannot_be_right_stop_the_run_but_not_the_page(training, moved, cause):
    task, data, _ = training
    marks = moved(data.train.marks)
    with pytest.raises(UserError, match=cause):
        refitted(training, marks)
    assert task.fit(replace(data, train=replace(data.train, marks=marks)), Effort.QUICK).predictor


def test_things_that_really_lie_in_one_corner_are_fine(tiny_backbone, monkeypatch):
    pictures, labels = trays([(10, 5)] * 3, size=(200, 200))
    empty = trays([(0, 0)], size=SIZE)[0][0]
    cornered = [np.array(empty) for _ in pictures]
    for sheet, picture in zip(cornered, pictures, strict=True):
        sheet[:200, :200] = picture
    labels = replace(labels, marks=labels.marks * (1, 1, *[200 / 336] * 4))
    training = lesson_from(
        cornered,
        labels,
        backbone=str(tiny_backbone),
        detail=900,
        count=True,
        **with_few_crops(monkeypatch),
    )
    assert np.abs(trained_model(*training)[0].predict(cornered[:1]) - (10, 5)).sum() <= 1


def test_an_onnx_file_takes_one_size_and_flags(model):
    picture = np.asarray(tray(9, {"amber": 40}, (600, 400))[0])
    session = session_for(onnx_file(model, picture.shape[:2]))
    counts, flag = session.run(["counts", "unfamiliar"], {"image": picture[None]})
    assert (counts[0, 0], flag[0]) == (pytest.approx(40, abs=2), False)
    assert session.run(["unfamiliar"], {"image": 255 - picture[None]})[0][0]
    with pytest.raises(Exception, match="invalid dimensions"):
        session.run(["counts"], {"image": picture[None, :300]})
    with pytest.raises(UserError, match="too large for an ONNX file"):
        onnx_file(model, (9000, 12000))


def test_a_model_of_format_4_answers_as_it_did_and_flags_other_sizes():
    model = load_model(DATA / "model_v4_counting.npz")
    picture = tray(70, {"amber": 5, "blue": 2}, (224, 224))[0]
    same, larger = model.details([picture, picture.resize((448, 448))])
    with open(DATA / "model_v4_counting.csv") as file:
        then = [(row["label"], int(row["x"]), int(row["y"])) for row in csv.DictReader(file)]
    assert sorted((f.label, f.x, f.y) for f in same.found) == sorted(then)
    assert (same.unfamiliar, larger.unfamiliar) == (False, True)
    with pytest.raises(UserError, match="only pictures of 224×224"):
        onnx_file(model, (448, 448))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("ignore_regions", [[0, 0, 1, 0.1]]),
        ("dish", [0, 0, 1, 1]),
        ("magnification", 2),
        ("false_alarms", 0.01),
    ],
)
def test_another_task_refuses_a_setting_and_an_upgrade_clears_it(key, value):
    with pytest.raises(UserError, match=f"{key} does nothing without"):
        checked_params(PILE | {key: value}, "here")
    assert checked_params(settings_for("0.4.0", PILE | {key: value}), "here")


def test_more_points_than_a_block_are_matched_once():
    points = np.repeat(np.indices((20, 20)).reshape(2, -1).T, 2, axis=0).astype(float)[1:]
    pairs = matches(points, np.pad(points[::2], [(0, 0), (0, 2)]), 0.4)
    assert pairs[pairs >= 0].tolist() == list(range(400))


@pytest.mark.slow
def test_few_clicks_all_teach_and_hand_counts_test_the_rest(tiny_backbone, tmp_path):
    (source := tmp_path / "trays").mkdir()
    clicks, counts = ["file,label,x,y"], ["file,count"]
    for seed in range(8):
        size = (224, 224) if seed < 7 else (900, 600)
        picture, marks = tray(seed, {"amber": size[0] // 20}, size)
        picture.save(source / f"{seed}.png")
        counts.append(f"{seed}.png,{2 * len(marks)}")
        if seed < 6:
            clicks += [f"{seed}.png,{name},{224 * x},{224 * y}" for name, x, y in marks]
    for name, rows in {"clicks": clicks, "counts": counts}.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(rows))
    given = "--source", source, "--labels", tmp_path / "clicks.csv", "--backbone", tiny_backbone
    project = Project.create(tmp_path / "beads", *given, "--count", detail=400, test_fraction=0.5)
    assert "count error, which is only rough" in project.stages().stdout
    assert (project.metrics()["n_train"], project.metrics()["n_test"]) == (6, 0)

    command = "selftaught", "test", source, "--labels", tmp_path / "counts.csv", "--json"
    result = project.run(*command)
    figures = json.loads(result.stdout)
    assert "6 pictures are left out" in result.stderr and "f1" not in figures
    assert (figures["n_test"], figures["count_error"]) == (2, pytest.approx(0.5, abs=0.04))
    rows = csv.DictReader(StringIO(project.run("selftaught", "predict", source / "7.png").stdout))
    assert [row["unfamiliar"] for row in rows] == ["false"]
