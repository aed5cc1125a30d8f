"""Outlining: from masks and strokes to areas, masks and figures."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import selftaught
from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.core.params import checked_params
from selftaught.dataset.sets import LabeledSet
from selftaught.features.regions import Regions
from selftaught.io.annotations.shapes import of_mask
from selftaught.serving.model_runner import ModelRunner
from selftaught.serving.record_summary import Outcome, Tally
from selftaught.tasks.answer import Answer
from selftaught.tasks.segmentation import filters
from selftaught.tasks.segmentation.evaluation import OutlineEvaluation
from selftaught.tasks.segmentation.pieces import Pieces, measured, pieces_of
from selftaught.tasks.segmentation.pixel_network import WEIGHT_DECAY, PixelNetwork, gradient_of
from selftaught.tasks.segmentation.truth import fully_outlined
from tests.helpers import PILE, assert_refused, csv_rows
from tests.support.project import Project
from tests.support.spots import save_spots, spots

SMALL = {"detail": 64, "magnification": 1.0}


def outlined(masks):
    """The set whose images have these masks, of the classes 1 and 2."""
    rows, found, text = np.arange(len(masks)), [], ""
    for row, mask in enumerate(masks):
        for label in (0, 1):
            for box, shape in of_mask(mask == label + 1):
                shares = np.divide(box, mask.shape[::-1] * 2)
                found.append((row, label, *shares, len(text), len(text := text + shape)))
    states = np.array([np.isin([1, 2], mask) for mask in masks], np.int8)
    plain = LabeledSet(rows, 0 * rows, np.array(["a", "b"]), rows.astype(bytes), rows, states)
    return replace(plain, outlines=np.array(found), shapes=np.frombuffer(text.encode(), np.uint8))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return save_spots(tmp_path_factory.mktemp("spots"), 5)


@pytest.fixture(scope="module")
def model(home, tiny_backbone):
    settings = {"backbone": str(tiny_backbone), "pixel_size": "0.5mm", "test_fraction": 0}
    settings |= {"outline": True, "count": True, "ignore_regions": [[0, 0.75, 1, 0.25]]}
    return selftaught.fit(home / "images", home / "masks", **SMALL, **settings)


def test_areas_are_in_real_units_and_leave_out_ignored_regions(model):
    picture, mask = spots(50)
    heeded = mask[: 3 * len(mask) // 4]
    rows = model.table([picture])
    assert [row["label"] for row in rows] == ["mould", "rust"]
    for label, row in enumerate(rows, 1):
        assert row["area"] == pytest.approx(np.sum(heeded == label) / 4, rel=0.1)
        assert row["share"] == pytest.approx(np.mean(heeded == label), rel=0.1)
    pieces = model.table([picture], details=True)
    assert len(pieces) == sum(row["pieces"] for row in rows)
    assert sum(row["area"] for row in pieces) == pytest.approx(model.predict([picture]).sum())
    assert not model.details([picture])[0].mask[len(heeded) :].any()
    assert model.figures["cv_iou"] > 0.8


def test_the_record_has_each_share(model, home):
    with (home / "images/0.png").open("rb") as file:
        row, _, answer, _ = ModelRunner(None, lambda: model).predict("2027", "0.png", file)
    said = json.loads(json.dumps(answer.as_json()))
    tally = Tally()
    tally.add(Outcome(row.label, row.decision, not row.confidence, False, False), 2)
    recorded = {name: total / count / 100 for name, (total, count) in tally.shares.items()}
    assert (said["unit"], recorded) == ("mm", pytest.approx(said["shares"], abs=1e-4))


def test_a_larger_field_keeps_its_scale(model):
    picture, _ = spots(51)
    one, two = model.predict([picture, np.hstack([picture, picture])])
    np.testing.assert_allclose(two, 2 * one, rtol=0.1)


def test_the_gradient_is_the_numerical_one():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(9, 4)), rng.integers(3, size=9)
    network = PixelNetwork(*(rng.normal(size=shape) for shape in ((4, 5), 5, (5, 3), 3)))

    def cost():
        logits = network(X)
        losses = np.log(np.exp(logits).sum(axis=1)) - logits[range(9), y]
        return losses.mean() + WEIGHT_DECAY / 2 * (np.sum(network.W1**2) + np.sum(network.W2**2))

    for weights, gradient in zip(network, gradient_of(network, X, y), strict=True):
        for index in np.ndindex(weights.shape):
            before = cost()
            weights[index] += 1e-7
            assert (cost() - before) / 1e-7 == pytest.approx(gradient[index], abs=1e-4)


def test_tiles_leave_no_seam(monkeypatch):
    monkeypatch.setattr(filters, "TILE", 50)
    picture, _ = spots(0)
    whole = filters.filter_responses(picture)
    for tile, responses in filters.response_tiles(picture):
        np.testing.assert_allclose(responses, whole[:, *tile], atol=1e-6)


def test_an_ellipse_is_measured():
    y, x = np.ogrid[:100, :120]
    along, across = ((x - 60) + (y - 45)) / 2**0.5, ((x - 60) - (y - 45)) / 2**0.5
    numbers = ((along / 40) ** 2 + (across / 15) ** 2 <= 1).astype(int)
    (found,) = measured(Pieces(numbers, np.array([0, 1])), 200 * numbers[..., None])
    np.testing.assert_allclose(found, [60, 45, np.pi * 40 * 15, 80, 30, 200], rtol=0.02)


def test_cores_split_what_touches_and_specks_go():
    classes, is_core = np.zeros((20, 40), int), np.zeros((20, 40), bool)
    classes[2:12, :30], classes[15:, :5], classes[18, 30] = 1, 2, 1
    assert pieces_of(classes, is_core).classes.tolist() == [0, 1, 2]
    is_core[5:9, 3:7] = is_core[5:9, 13:17] = True
    numbers, labels = pieces_of(classes, is_core)
    assert (labels.tolist(), np.bincount(numbers.ravel())[1:].tolist()) == (
        [0, 1, 1, 2],
        [100, 200, 25],
    )


def test_figures_on_known_areas():
    class Given(Answer):
        mask = np.zeros((10, 10), int)

    true = Given.mask.copy()
    true[:4], true[9] = 1, 2
    Given.mask[2:8], Given.mask[9] = 1, 2
    answers, regions = [Given([], "", 0, np.zeros(2))] * 2, Regions.from_arrays({})
    figures = OutlineEvaluation.of(
        outlined([true] * 2), answers, regions, np.array([0.3, 0.1])
    ).figures
    expected = {"iou": (20 / 80 + 1) / 2, "area_error": 20 / 50, "mean_area_error": 10 / 50}
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


def test_only_outlines_finish_an_image():
    labeled = outlined([np.eye(4, dtype=int)] * 4 + [np.zeros((4, 4), int)])
    labeled.states[1, 1], labeled.states[2, 1] = 1, -1  # a label alone; nobody has looked
    boxes = np.array([[3, 0, 0, 0, 1, 1]] * 2)  # one more than it has outlines
    assert fully_outlined(replace(labeled, marks=boxes)).tolist() == [
        True,
        False,
        False,
        False,
        True,
    ]


@pytest.mark.parametrize("size", ["0.65", "um", "0 um", "-1 um", "1e999 um", 0.65])
def test_a_pixel_size_needs_a_length_and_a_unit(size):
    values = PILE | {"outline": True, "backbone": "any", "detail": 64, "pixel_size": size}
    with pytest.raises(UserError, match="a length above 0 with its unit"):
        checked_params(values, "params.yaml")


@pytest.mark.slow
def test_a_project_from_masks_to_masks(home, tiny_backbone, tmp_path):
    options = "--source", home / "images", "--labels", home / "masks", "--backbone", tiny_backbone
    project = Project.create(tmp_path / "spots", "--outline", *options, **SMALL)
    assert "area error" in project.run("dvc", "repro").stdout
    project.run("selftaught", "report")

    new = save_spots(tmp_path / "new", 10, first=100)
    into = "--masks", tmp_path / "found"
    rows = csv_rows(project.run("selftaught", "predict", new / "images", *into).stdout)
    assert list(rows[0]) == ["file", "label", "area", "share", "pieces", "unfamiliar"]
    mask = np.asarray(Image.open(tmp_path / "found/100.png"))
    assert np.bincount(mask.ravel())[1:].tolist() == [int(row["area"]) for row in rows[:2]]

    def tested(masks):
        command = "selftaught", "test", new / "images", "--labels", masks, "--json"
        return json.loads(project.run(*command).stdout)

    figures = tested(new / "masks")
    assert figures["iou"] > 0.85 and figures["area_error_high"] < figures["mean_area_error"]
    assert tested(tmp_path / "found")["iou"] == 1

    def refused(*command):
        return project.run("selftaught", *command, check=False)

    assert_refused(refused("predict", new / "images", "--masks", new / "images"), "is not empty")
    assert_refused(refused("export", "spots.onnx"), "cannot be exported")

    before = (project / paths.MARKS).read_text()
    redrawn = save_spots(tmp_path / "redrawn", 1) / "masks"
    Image.fromarray(spots(0)[1][::-1]).save(redrawn / "0.png")
    assert "other marks" in project.run("selftaught", "labels", "import", redrawn).stdout
    assert (project / paths.MARKS).read_text() == before
    project.run("selftaught", "labels", "import", redrawn, "--overwrite")
    after = (project / paths.MARKS).read_text()
    assert after != before and after.count("\n") == before.count("\n")
