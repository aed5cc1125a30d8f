"""Drift, out-of-distribution images among repeated shots, and attribution maps."""

import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from selftaught.core.blocks import Rows
from selftaught.inference.answers import Viewed
from selftaught.inference.drift import DriftDetector
from selftaught.inference.model import load_model, save_model
from selftaught.inference.out_of_distribution import OodDetector
from tests.helpers import clusters, run_command
from tests.support.drawn import save_folders
from tests.training import labeled, model_from, washers


def stream(signs, promised=0.05, step=7):
    told, words = [], []
    detector = DriftDetector(200, promised, told.append)
    for start in range(0, len(signs), step):
        block = signs[start : start + step]
        words += detector.see(block, [f"#{start + index}" for index in range(len(block))])
    return words, told


def usual(count, seed=0):
    signs = np.random.default_rng(seed).random((count, 4))
    signs[:, 3] = signs[:, 3] < 0.1
    return signs


@pytest.mark.parametrize(
    ("sign", "word"), list(enumerate(["unlike", "darker", "brighter", "rejects"]))
)
def test_drift_is_told_once_with_its_start_and_then_clears(sign, word):
    signs = usual(200)
    signs[95:100, sign], signs[100:140, sign] = 0, 1
    words, told = stream(signs)
    assert set(words[:100] + words[165:]) == {""} and set(words[120:140]) == {word}
    assert told[0].startswith("Since #100,") and "usual again" in told[1] and len(told) == 2
    assert stream(signs, step=1) == stream(signs, step=200) == (words, told)


def test_usual_streams_stay_quiet_and_so_do_rejects_that_were_promised():
    assert sum(bool(stream(usual(1000, seed), step=1000)[1]) for seed in range(100)) <= 2
    signs = usual(100)
    signs[::2, 3] = 1
    assert stream(signs, promised=0.05)[1] and not stream(signs, promised=0.45)[1]


def test_the_model_file_alone_tells_a_dim_lamp_but_not_a_run_of_one_class(mnist, tmp_path, capsys):
    images, names = (part[mnist[1] < 3] for part in mnist)
    labels = labeled([[str(name)] for name in names[:90]])
    model = model_from(images[:600, ..., None], labels, image_size=28, color=False)
    save_model(path := tmp_path / "model.npz", model)
    new = images[600:900][np.argsort(names[600:900], kind="stable")]
    with warnings.catch_warnings(action="error"):
        load_model(path).predict(new)
        load_model(path).predict(new * 0.95 / 255)
        load_model(Path(__file__).parents[1] / "data/model_v2.npz").predict(new[:30] // 3)
    with pytest.warns(UserWarning) as caught:
        load_model(path).predict(new[:20] // 3)
    assert any("the pictures are darker" in str(w.message) for w in caught)
    run_command("predict", save_folders(tmp_path / "dim", new[:20] // 3, "a" * 20), "--model", path)
    assert ".png, the pictures are darker" in capsys.readouterr().err


def test_an_inspection_tells_a_run_of_rejects_and_flags_nothing_unfamiliar():
    pictures, _ = washers([()] * 40)
    model = model_from(
        pictures, labeled([["good"]] * 40), image_size=32, patch_size=6, normal_class="good"
    )
    spoiled = np.random.default_rng(0).integers(2, size=(20, 32, 32, 3)).astype(np.uint8) * 255
    with pytest.warns(UserWarning) as caught:
        assert {answer.unfamiliar for answer in model.details(spoiled)} == {None}
    assert any("far more parts are rejected" in str(w.message) for w in caught)


def test_other_shots_of_an_object_do_not_put_new_objects_out_of_distribution():
    X, _ = clusters([200] * 3)
    shots = X[::2].repeat(6, axis=0) + np.random.default_rng(0).normal(0, 0.01, (1800, 40))
    given = shots.astype("f"), X[:0], np.zeros(40, "f")
    assert OodDetector.fit(*given).is_unfamiliar(X[1::2]).mean() > 0.5
    assert OodDetector.fit(*given, np.arange(1800) // 6).is_unfamiliar(X[1::2]).mean() < 0.2


def test_a_map_points_at_a_date_stamp_that_gives_a_class_away(real_weights, tmp_path):
    def stamped(pixels):
        picture = Image.fromarray(pixels)
        ImageDraw.Draw(picture).text((150, 200), "2027-01-04", "orange", font_size=13)
        return np.asarray(picture)

    pictures = [stamped(p) if n % 2 else p for n, p in enumerate(washers([()] * 32)[0])]
    labels = labeled([["plain"], ["stamped"]] * 12)
    settings = {"backbone": "facebook/dinov2-small", "image_size": 224, "hidden_size": 64}
    model = model_from(pictures[:24], labels, tmp_path, **settings)
    block = Viewed(Rows(model.view(np.array(pictures[25::2]))), [(224, 224)] * 4)
    for answer in model.answer_batch(block, maps=True).answers:
        heat, _ = answer.heat_map()
        row, column = np.unravel_index(heat.argmax(), heat.shape)
        assert answer.label == "stamped" and row >= 13 and column >= 10

    save_model(tmp_path / "model.npz", model)
    Image.fromarray(pictures[25]).save(tmp_path / "a.png")
    run_command(
        "predict", tmp_path / "a.png", "--model", tmp_path / "model.npz", "--maps", tmp_path
    )
    assert (tmp_path / "a.map.png").exists()
