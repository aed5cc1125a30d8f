"""Every kind of predictor and of source against its ONNX graph: each output, maps included."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

from selftaught.core.errors import UserError
from selftaught.core.onnx_graph import session_for
from selftaught.inference.model import load_model, save_model
from selftaught.inference.onnx.check import as_to_new_images
from selftaught.inference.onnx.export import onnx_file
from selftaught.tasks import FOLDERS
from selftaught.tasks.counting.heat_maps import FINE, is_inside, peaks
from selftaught.tasks.training_data import Effort
from tests.training import labeled, lesson_from, model_from, washers, with_few_crops

DEFECTS = [(), (), (), ["hole"], ["stain"]] * 4
SQUARE = b"mask 1 0 1"
SETTINGS = {
    "linear": {},
    "each_class": {"several_labels": True},
    "counter": {"several_labels": True, "count": True, "magnification": 1.0},
    "outliner": {"several_labels": True, "outline": True, "count": True, "magnification": 1.0},
    "inspection": {"normal_class": "good", "ignore_regions": [[0, 0.7, 1, 0.3]]},
}
SOURCES = {
    "one patch": {"image_size": 16},
    "nine patches": {"image_size": 16, "patch_size": 4},
    "twelve tokens": {"detail": 12},
    "tokens of any shape": {"detail": 100},
}


@pytest.fixture(autouse=True)
def few_crops(monkeypatch):
    with_few_crops(monkeypatch)


def labeled_washers(kind, source, backbone):
    settings = SETTINGS[kind] | SOURCES[source]
    settings |= {"backbone": str(backbone)} if "detail" in settings else {}
    (pictures, marks), several = washers(DEFECTS), "several_labels" in settings
    labels = labeled([own or ["good"] * (not several) for own in DEFECTS], marks, several)
    if "outline" in settings:  # a square on each mark
        boxes = labels.marks + np.array([0, 0, -0.04, -0.04, 0.08, 0.08])
        outlines = np.column_stack([boxes, np.tile([0, len(SQUARE)], (len(boxes), 1))])
        labels = replace(labels, marks=boxes, outlines=outlines, shapes=np.frombuffer(SQUARE, "u1"))
    return (pictures, labels), settings


@pytest.mark.parametrize(
    ("kind", "source"),
    [(k, s) for k in FOLDERS for s in SOURCES if "count" not in SETTINGS[k] or "tokens" in s],
)
def test_the_file_gives_every_output_of_the_model(kind, source, tiny_backbone, tmp_path):
    given, settings = labeled_washers(kind, source, tiny_backbone)
    save_model(tmp_path / "model.npz", model_from(*given, in_floats=True, **settings))
    model, (pictures, _) = (
        as_to_new_images(load_model(tmp_path / "model.npz")),
        washers(DEFECTS[2:7], 90),
    )
    assert model.predictor.kind == kind
    session = session_for(content := onnx_file(model, pictures[0].shape[:2]))
    names = [output.name for output in session.get_outputs()]
    for picture, answer in zip(pictures, model.details(pictures), strict=True):
        outputs = dict(zip(names, session.run(None, {"image": picture[None]}), strict=True))
        if answer.mask is None:
            maps = outputs["maps"][0] if "maps" in outputs else outputs["oddness_map"]
            np.testing.assert_allclose(maps, answer.maps, atol=0.03 * np.abs(answer.maps).max())
        else:
            assert np.sum(outputs["mask"][0] != answer.mask) <= 0.03 * np.count_nonzero(answer.mask)
        exported = model.predictor.from_onnx(outputs, answer.size)
        np.testing.assert_allclose(exported.probabilities, answer.probabilities, atol=0.05)
        if exported.counts:  # on its own maps, since rounding can tip a peak
            found = map(peaks, maps, model.predictor.widths.tolist(), [0] * len(maps))
            shape = maps.shape[1] // FINE, maps.shape[2] // FINE
            assert list(exported.counts.values()) == [is_inside(own, shape).sum() for own in found]
        assert (exported.oddness or 0) == pytest.approx(answer.oddness or 0, rel=0.03)
    norms = (n for n in onnx.load_from_string(content).graph.node if "LayerNorm" in n.op_type)
    assert all(len(node.input) == 3 for node in norms)  # ONNX Runtime before 1.19 needs the bias


@pytest.mark.parametrize("kind", FOLDERS)
def test_the_page_and_the_pipeline_differ_in_effort_alone(kind, tiny_backbone):
    (pictures, labels), settings = labeled_washers(kind, "twelve tokens", tiny_backbone)
    labels = labels if "count" in settings else replace(labels, marks=labels.marks[:0])
    task, data, _ = lesson_from(pictures, labels, **settings)
    quick, thorough = (task.fit(data, effort).predictor for effort in Effort)
    assert (quick.kind, quick.needs_patches) == (kind, kind != "linear")
    assert (thorough.kind, thorough.needs_patches) == (kind, kind != "linear")


def test_each_product_has_its_own_scale_in_the_file(tiny_backbone):
    given, settings = labeled_washers("inspection", "tokens of any shape", tiny_backbone)
    model = as_to_new_images(model_from(*given, in_floats=True, **settings))
    (first,), pictures = model.predictor.products, washers([()] * 2, 90)[0]
    other = replace(first, offsets=first.offsets + 1, centre=first.centre * 2)
    model = replace(model, predictor=replace(model.predictor, products=[first, other]))
    session = session_for(onnx_file(model, (224, 224)))
    for picture, answer in zip(pictures, model.details(pictures), strict=True):
        (reasons,) = session.run(["oddness_by_reason"], {"image": picture[None]})
        assert reasons.max() == pytest.approx(answer.oddness, rel=0.03)
        assert model.predictor.about()["reasons"][reasons.argmax()] == answer.reason


@pytest.mark.parametrize("version", [3, 4])
def test_an_older_inspection_is_exported_with_its_own_way_of_naming(version):
    path = Path(__file__).parents[1] / f"data/model_v{version}_inspection.npz"
    model = as_to_new_images(load_model(path))
    session, (pictures, _) = session_for(onnx_file(model, (224, 224))), washers(DEFECTS[2:7], 90)
    found = [session.run(["probabilities"], {"image": picture[None]})[0][0] for picture in pictures]
    np.testing.assert_allclose(found, model.predict_proba(pictures), atol=0.03)


@pytest.mark.parametrize("detail", [100, 1200])
def test_the_file_prunes_the_patches_that_the_model_does(detail, tiny_backbone):
    (pictures, labels), settings = labeled_washers("inspection", "twelve tokens", tiny_backbone)
    settings |= {"detail": detail, "max_tokens": 60}
    model = as_to_new_images(model_from(pictures, labels, in_floats=True, **settings))
    session, (pictures, _) = session_for(onnx_file(model, (224, 224))), washers(DEFECTS[2:5], 90)
    for picture, answer in zip(pictures, model.details(pictures), strict=True):
        (found,) = session.run(["oddness_map"], {"image": picture[None]})
        assert len(model.encoder.local(model.view(picture[None])[0]).distinct()[0]) <= 0.6 * detail
        assert np.mean(np.isclose(found, answer.maps, rtol=0.05)) > 0.9  # rounding may tip a twin


def test_an_unknown_source_is_refused():
    given, settings = labeled_washers("linear", "one patch", None)
    model = model_from(*given, **settings)
    with pytest.raises(UserError, match="object step cannot be written"):
        onnx_file(replace(model, encoder=replace(model.encoder, source=object())), (16, 16))
