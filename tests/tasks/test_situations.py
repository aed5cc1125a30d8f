"""Inspection in the untidy situations of a line, with the real backbone on drawn parts."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

from selftaught.features.backbone.dinov2 import quantized
from selftaught.features.backbone.network import Backbone
from selftaught.features.backbone.token_grid import MARGIN, restored
from selftaught.features.backbone.weights import DEFAULT
from selftaught.inference.training import trained_model
from selftaught.io.images.packing import pack
from selftaught.tasks.predictor import stored_answers
from selftaught.tasks.task import Predictions
from tests.training import labeled, lesson_from, washers

pytestmark = pytest.mark.slow


def good(count, first=0):
    return washers([()] * count, first)[0]


def holed(count, first=100):
    return washers([["hole"]] * count, first)[0]


def board(seed, missing=None):
    """Six like chips in their places."""
    rng = np.random.default_rng(seed)
    picture = Image.fromarray(rng.normal((20, 90, 40), 4, (224, 224, 3)).clip(0).astype(np.uint8))
    for chip in {*range(6)} - {missing}:
        x, y = rng.uniform(-3, 3, 2) + np.array([20 + 65 * (chip % 3), 40 + 90 * (chip // 3)])
        ImageDraw.Draw(picture).rectangle([x, y, x + 45, y + 50], (30, 30, 30), (220, 220, 220), 3)
    return np.asarray(picture)


@pytest.fixture(scope="module")
def teach(tmp_path_factory, real_weights):
    settings = {"backbone": DEFAULT, "detail": 144, "normal_class": "good"}
    cache = tmp_path_factory.mktemp("tokens")
    return lambda pictures, labels, **own: lesson_from(pictures, labels, cache, **settings | own)


def passed(model, pictures):
    return int(np.sum(model.predict(pictures) == "good"))


@pytest.mark.parametrize("settings", [{}, {"detail": 384, "max_tokens": 144}])
def test_overlooked_defects_are_set_aside_until_the_user_stands_by_them(teach, settings):
    task, data, view = teach(good(24) + holed(2), labeled([["good"]] * 26), **settings)
    (model, fitted), none = trained_model(task, data, view), data.train.subset(slice(0))
    assert passed(model, holed(6, 110)) == 0 and passed(model, good(8, 50)) >= 7
    assert {"24", "25"} == set(fitted.notes[0].split()[-2:])
    label_issues = task.label_issues(data, none)
    assert sorted(issue.image_index for issue in label_issues) == [24, 25]
    assert all(issue.heat.max() > 0.5 for issue in label_issues)

    data = replace(data, train=replace(data.train, checked=np.array([24, 25])))
    assert not task.label_issues(data, none)
    assert passed(trained_model(task, data, view)[0], holed(6, 110)) >= 3


def test_a_pile_full_of_defects_lets_none_pass(teach):
    model, _ = trained_model(*teach(good(14) + holed(12), labeled([["good"]] * 10)))
    assert passed(model, holed(6, 120)) == 0 and passed(model, good(8, 50)) >= 7


def test_two_products_and_three_reasons(teach):
    task, data, view = teach(good(20) + list(map(board, range(12))), labeled([["good"]] * 32))
    model, fitted = trained_model(task, data, view)
    assert "2 products" in fitted.notes[0]
    assert passed(model, good(6, 50) + list(map(board, range(50, 56)))) >= 11
    blue = (good(1, 60)[0] * [0.6, 0.7, 1]).astype(np.uint8)
    answers = model.details([*holed(1), blue, board(60, missing=5)])
    assert [answer.reason for answer in answers] == ["spot", "colour", "whole"]
    (found,) = answers[-1].found
    assert 140 < found.x < 205 and 120 < found.y < 190

    test = data.train
    predictions = Predictions(
        model.predictor, stored_answers(model.predictor, data.store, test.rows), test
    )
    summary = task.summary(task.evaluate(predictions).figures)
    assert summary.unknown.startswith("Misses are not known")
    assert "accuracy" not in summary.text()
    no_figure = task.summary(summary.figures | {"n_test_good_groups": 0})
    assert not no_figure.lines and "Add images" not in no_figure.text()  # each side has its remedy


def test_a_returned_part_teaches_its_kind(teach):
    def dull(count, first):
        return [(0.6 * picture).astype(np.uint8) for picture in good(count, first)]

    pictures, new = good(24) + dull(3, 200), dull(10, 210)
    alone, _ = trained_model(*teach(pictures[:24], labeled([["good"]] * 24)))
    taught, _ = trained_model(*teach(pictures, labeled([["good"]] * 24 + [["dull"]] * 3)))
    assert passed(alone, new) > 5 and passed(taught, new) == 0
    assert passed(taught, good(8, 50)) >= 7


def test_a_few_parts_that_were_shot_often_promise_no_rate(teach):
    rng = np.random.default_rng(0)
    shots = [(x + rng.normal(0, 1, x.shape)).clip(0, 255).astype(np.uint8) for x in good(3) * 9]
    predictor = trained_model(*teach(shots, labeled([["good"]] * 27)))[0].predictor
    assert predictor.n_groups == 3 and predictor.promised >= 0.25


def test_a_faint_spot_on_the_seam_of_two_tiles_stands_out_as_elsewhere(real_weights):
    def tokens(seed, x=-99):
        plate = 130 + np.random.default_rng(seed).normal(0, 4, (252, 896))
        plate -= 28 * (np.hypot(*(np.indices(plate.shape) - [[[126]], [[x]]])) < 7)
        image = pack(plate.astype(np.uint8)[..., None], 18 * 64, plate.shape)
        return restored(backbone.tokens(image).patches).reshape(-1, 768) / 768**0.5

    backbone = Backbone(quantized(real_weights) | {"margin": np.array(MARGIN)})
    bank = tokens(0)
    seam, elsewhere = (np.sort(1 - (tokens(1, x) @ bank.T).max(1))[-4:].mean() for x in (448, 224))
    assert seam > 0.85 * elsewhere
