"""Frames that are saved in another way than the training images get no silent, wrong answer."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from selftaught.backbone.onnx_graph import session_for
from selftaught.export.file import onnx_file
from selftaught.formats.source import open_source
from selftaught.inference.answers import Answers
from selftaught.inference.model import load_model, save_model
from selftaught.pixels.frames import Frames
from tests.helpers import collect
from tests.lessons import labeled, model_from, washers


@pytest.fixture(scope="module")
def pictures():
    return [picture[..., 0] for picture in washers([(), ["hole"]] * 4)[0]]


@pytest.fixture(scope="module")
def model(pictures, tiny_backbone, tmp_path_factory):
    folder, settings = (
        tmp_path_factory.mktemp("frames"),
        {"backbone": str(tiny_backbone), "detail": 16},
    )
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{number}.png")
    trained = model_from(
        [p[..., None] for p in pictures], labeled(["a", "b"] * 4), color=False, **settings
    )
    save_model(folder / "model.npz", replace(trained, view=collect(folder, **settings)[1].view))
    return load_model(folder / "model.npz")


def deep(picture, bits):
    return Image.fromarray(picture.astype(np.uint16) << (bits - 8))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x: deep(x, 12), "nearly black"),
        (lambda x: deep(x, 14), "nearly black"),
        (lambda x: Image.fromarray(x).resize((224, 100)), "224×100"),
    ],
)
def test_they_are_refused_by_name_in_every_form(model, pictures, tmp_path, capsys, change, words):
    (frame := change(pictures[0])).save(path := tmp_path / "frame.png")
    for form in (frame, path, path.read_bytes(), np.asarray(frame)[None]):
        with pytest.raises(ValueError, match=words):
            model.predict(form)
    answers = Answers(model, open_source(path, with_labels=False).entries)
    assert not any(answers) and answers.unreadable == 1
    assert "frame.png: " in capsys.readouterr().err
    np.save(tmp_path / "frames.npy", [np.asarray(frame)] * 2)
    with pytest.raises(ValueError, match=words):
        list(Answers(model, open_source(tmp_path / "frames.npy", with_labels=False).entries))


def test_an_exported_file_refuses_another_shape(model):
    session = session_for(onnx_file(model, (224, 224)))
    assert session.run(None, {"image": np.zeros((1, 100, 110, 3), np.uint8)})
    with pytest.raises(Exception, match="another shape than the training images"):
        session.run(None, {"image": np.zeros((1, 100, 200, 3), np.uint8)})


def test_other_sizes_exposures_and_a_full_16_bits_pass(model, pictures):
    picture = pictures[0]
    others = Image.fromarray(picture).resize((500, 470)), deep(picture, 16), deep(picture // 2, 16)
    assert len(model.predict([*others, picture // 8])) == 4


def test_a_brighter_scale_than_the_models_is_refused(model, pictures):
    model = replace(model, view=replace(model.view, pixel_range=(0, 4095)))
    assert len(model.predict(deep(pictures[0], 12))) == 1
    with pytest.raises(ValueError, match="nearly white"):
        model.predict(deep(pictures[0], 16))


def test_where_shapes_vary_any_may_come():
    varied, fixed = (Frames.of({(90, 90): 50, (30, 90): n}, [9]) for n in (1, 9))
    assert not varied.wrong_shape((90, 30)) and fixed.wrong_shape((90, 30))
    assert not fixed.wrong_shape((100, 310))
