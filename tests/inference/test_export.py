"""Each kind of step in an exported file, against the model itself."""

import re
from dataclasses import replace

import imagecodecs
import numpy as np
import onnx
import pytest

import selftaught
from selftaught.core.errors import UserError
from selftaught.core.onnx_graph import session_for
from selftaught.estimators import SelfTaughtClassifier
from selftaught.features.backbone.dinov2 import unquantized
from selftaught.features.backbone.network import Backbone
from selftaught.features.brightness import Brightness
from selftaught.inference.onnx.check import compared
from selftaught.inference.onnx.export import onnx_file
from selftaught.method.softmax import Softmax
from tests.helpers import QUICK
from tests.support.openvino_runner import openvino_runner
from tests.support.project import ROOT
from tests.support.washers import washer

PATCHES = {"patch_size": 5, "patch_count": 2000, "preprocessing": "zca", "pool_grid": 2}


def fitted(mnist, path, channels=1, labels=None, **params):
    X = mnist[0][:150, ..., None] * np.linspace(1, 0.3, channels)
    estimator = SelfTaughtClassifier(**QUICK, image_shape=X.shape[1:], **params)
    estimator.fit(X.reshape(150, -1), mnist[1][:150] % 3 if labels is None else labels).save(path)
    model = selftaught.load_model(path)
    expected = estimator.predict_proba(X[:9].reshape(9, -1))
    np.testing.assert_allclose(model.predict_proba(X[:9]), expected, atol=0.02)
    return model


def assert_alike(model, images, tmp_path, tolerance=2e-3):
    (path := tmp_path / "model.onnx").write_bytes(onnx_file(model, images[0].shape[:2]))
    onnx.checker.check_model(path, full_check=True)
    assert [version.domain for version in onnx.load(path).opset_import] == [""]
    session, expected = session_for(path.read_bytes()), model.predict_proba(images)
    assert np.ptp(expected, axis=0).max() > 2 * tolerance
    for run in (lambda image: session.run(None, {"image": image}), openvino_runner(path)):
        np.testing.assert_allclose([run(x[None])[0][0] for x in images], expected, atol=tolerance)


@pytest.fixture
def images(mnist):
    """In colour, and of other sizes than the models'."""
    digits = (mnist[0][200:206, ..., None] * [1, 0.8, 0.5]).astype(np.uint8)
    return [x.repeat(1 + i % 3, axis=0).repeat(1 + i % 2, axis=1) for i, x in enumerate(digits)]


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"deskew": True, "representation": "concatenate", "landmarks": 30},
        PATCHES | {"deskew": True, "invariance": True, "landmarks": 30},
        PATCHES | {"channels": 3, "classifier": "ridge"},
        {"labels": np.arange(150)[:, None] % [2, 3] == 0},
    ],
)
def test_pixel_recipes(mnist, images, tmp_path, params):
    assert_alike(fitted(mnist, tmp_path / "model.npz", **params), images, tmp_path)


def test_the_file_tells_the_unfamiliar_images_that_the_model_does(mnist, tmp_path):
    model, rng = fitted(mnist, tmp_path / "model.npz"), np.random.default_rng(0)
    images = np.concatenate([mnist[0][:20], rng.integers(256, size=(5, 28, 28), dtype=np.uint8)])
    distances = model.ood_detector.distances(model.encoder(images[..., None]))
    model = replace(model, ood_detector=replace(model.ood_detector, limit=distances.mean()))
    session = session_for(onnx_file(model, (28, 28)))
    said = [session.run(["unfamiliar"], {"image": np.dstack([x] * 3)[None]})[0][0] for x in images]
    assert said == [answer.unfamiliar for answer in model.details(images)]
    assert set(said) == {False, True}


@pytest.mark.parametrize(("white", "channels"), [(65535, 1), (4095, 1), (4095, 3)])
def test_the_docs_example_reads_deep_pictures_as_predict_does(
    mnist, tmp_path, monkeypatch, capsys, white, channels
):
    model = fitted(mnist, tmp_path / "model.npz", channels)
    model = replace(
        model, view=replace(model.view, pixel_range=(0, 4095) if white == 4095 else None)
    )
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.onnx").write_bytes(onnx_file(model, (28, 28)))
    page = (ROOT / "docs/deployment.md").read_text()
    for digit in mnist[0][:4]:
        deep = (digit[..., None] * np.linspace(1, 0.3, channels) * white / 255).astype(np.uint16)
        imagecodecs.imwrite("part.png", deep.squeeze())
        exec(re.search(r"(?s)```python\n(import json.*?)```", page)[1], {})
        (answer,), (label, confidence) = model.details("part.png"), capsys.readouterr().out.split()
        assert (label, float(confidence)) == (
            answer.label,
            pytest.approx(answer.confidence, abs=2e-3),
        )


def test_brightness(mnist, images, tmp_path):
    model = fitted(mnist, tmp_path / "model.npz", **PATCHES)
    encoder = replace(model.encoder, brightness=Brightness.fit(mnist[0][:50, ..., None]))
    plain = model.predictor
    wider = replace(
        plain, head=Softmax(np.hstack([plain.head.W, np.eye(3, 5, 2, "f")]), plain.head.b)
    )
    assert_alike(replace(model, encoder=encoder, predictor=wider), images, tmp_path)


@pytest.mark.parametrize("detail", [0, 120, 1200])
def test_a_backbone_on_any_grid_and_in_tiles(mnist, images, tmp_path, tiny_backbone, detail):
    model = fitted(mnist, tmp_path / "model.npz", backbone=str(tiny_backbone), pool_grid=2)
    source = model.encoder.source
    source = replace(source, backbone=Backbone(unquantized(source.backbone.arrays)))
    model = replace(
        model,
        encoder=replace(model.encoder, source=source),
        view=replace(model.view, detail=detail),
    )
    assert_alike(model, [images[0], 255 - images[0]] if detail > 1000 else images, tmp_path, 0.02)


def test_the_check_notices_a_file_that_answers_differently(mnist, images, tmp_path):
    model = fitted(mnist, tmp_path / "model.npz")
    head = model.predictor.head
    other = replace(
        model, predictor=replace(model.predictor, head=Softmax(head.W[::-1], head.b[::-1]))
    )
    assert compared(onnx_file(model, (28, 28)), model, images).is_enough
    assert not compared(onnx_file(other, (28, 28)), model, images).is_enough
    digits = replace(model, view=replace(model.view, prepare="digit"))
    with pytest.raises(UserError, match="prepare: digit cannot be exported"):
        compared(onnx_file(digits, (28, 28)), digits, [np.asarray(washer(0)[0])[..., None]])
