"""Only a fact in its file refuses a frame, and a dark or glaring one gets its answer."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from selftaught.core.onnx_graph import session_for
from selftaught.features.backbone.weights import DEFAULT
from selftaught.inference.answers import Answers
from selftaught.inference.model import load_model, save_model
from selftaught.inference.onnx.export import onnx_file
from selftaught.io.images.source import open_source
from selftaught.io.images.view import fits_aspect_ratios, regular_aspect_ratios
from tests.helpers import collect
from tests.training import labeled, model_from, washers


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
        (lambda x: deep(x, 12), "over 8 bits"),
        (lambda x: deep(x, 16), "over 8 bits"),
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


def test_other_sizes_and_exposures_pass(model, pictures):
    picture = pictures[0]
    assert len(model.predict([Image.fromarray(picture).resize((500, 470)), picture // 8])) == 2


@pytest.fixture(scope="module")
def twelve_bits(real_weights):
    """An inspection from a camera that saves 12 bits in 16."""
    good = [picture[..., :1] for picture in washers([()] * 24)[0]]
    settings = {"backbone": DEFAULT, "detail": 100, "normal_class": "good", "color": False}
    model = model_from(good, labeled([["good"]] * 24), **settings)
    return replace(model, view=replace(model.view, pixel_range=(0, 4095)))


def test_a_missing_part_and_a_glint_are_rejected_in_every_form(twelve_bits, pictures, tmp_path):
    good = np.asarray(deep(pictures[0], 12))
    glint = good.copy()
    glint[100:112, 30:190] = 65535
    for frame, label in (good, "good"), (0 * good, "_odd"), (good // 64, "_odd"), (glint, "_odd"):
        Image.fromarray(frame).save(path := tmp_path / "frame.png")
        np.save(tmp_path / "frames.npy", [frame])
        assert set(twelve_bits.predict([path, path.read_bytes(), frame])) == {label}
        for file in path, tmp_path / "frames.npy":
            ((answer,),) = Answers(twelve_bits, open_source(file, with_labels=False).entries)
            assert answer.label == label and np.isfinite(answer.oddness)


@pytest.mark.parametrize(("bits", "word"), [(10, "darker"), (16, "brighter")])
def test_a_stream_at_another_depth_is_told_as_drift(twelve_bits, bits, word):
    frames = [deep(picture[..., 0], bits) for picture in washers([()] * 20, first=50)[0]]
    with pytest.warns(UserWarning) as caught:
        assert len(twelve_bits.predict(frames)) == 20
    assert any(word in str(each.message) for each in caught)


def test_without_detail_16_bits_run_to_65535(pictures):
    model = model_from([p[..., None] for p in pictures], labeled(["a", "b"] * 4), image_size=16)
    shallow, full, dark = model.details([pictures[0], *(deep(pictures[0], n) for n in (16, 10))])
    assert full.probabilities == pytest.approx(shallow.probabilities, abs=0.05)
    assert dark.unfamiliar and not full.unfamiliar


def test_where_shapes_vary_any_may_come():
    varied, fixed = (regular_aspect_ratios({(90, 90): 50, (30, 90): n}) for n in (1, 9))
    assert fits_aspect_ratios((90, 30), varied) and not fits_aspect_ratios((90, 30), fixed)
    assert fits_aspect_ratios((100, 310), fixed)
