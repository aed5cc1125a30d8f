"""Outlining: from masks and strokes to areas, masks and figures."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import selftaught
from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.core.onnx_graph import Graph, session_for
from selftaught.core.onnx_tensor import Tensor
from selftaught.core.params import checked_params
from selftaught.dataset.sets import LabeledSet
from selftaught.features.regions import Regions
from selftaught.features.tiling import backbone_of
from selftaught.inference.onnx.check import TOSS_UP
from selftaught.inference.onnx.export import onnx_file
from selftaught.io.annotations.shapes import of_mask, of_polygons
from selftaught.io.images.originals import Original
from selftaught.serving.model_runner import ModelRunner
from selftaught.serving.record_summary import Outcome, Tally
from selftaught.tasks.answer import Answer
from selftaught.tasks.segmentation import filters
from selftaught.tasks.segmentation.evaluation import OutlineEvaluation
from selftaught.tasks.segmentation.pieces import Pieces, measured, pieces_of, repainted
from selftaught.tasks.segmentation.pixel_network import WEIGHT_DECAY, PixelNetwork, gradient_of
from selftaught.tasks.segmentation.segmenter import enlarging, interpolated
from selftaught.tasks.segmentation.segmenter_onnx import without_specks
from selftaught.tasks.segmentation.task import TASK
from selftaught.tasks.segmentation.truth import fully_outlined
from selftaught.tasks.training_data import Effort
from tests.helpers import PILE, assert_refused, csv_rows
from tests.support.project import Project
from tests.support.spots import save_spots, spots
from tests.training import lesson_from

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
    given = {"backbone": str(tiny_backbone), "pixel_size": "0.5mm", "test_fraction": 0}
    given |= {"outline": True, "count": True, "ignore_regions": [[0, 0.75, 1, 0.25]]}
    return selftaught.fit(home / "images", home / "masks", **SMALL, **given)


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


def test_an_onnx_file_gives_the_areas_and_the_pieces(model):
    picture, _ = spots(52)
    (answer,), rows = model.details([picture]), model.table([picture])
    session = session_for(onnx_file(model, picture.shape[:2]))
    names = "areas", "shares", "mask", "cores"
    (areas,), (shares,), (mask,), (cores,) = session.run(names, {"image": picture[None]})
    np.testing.assert_allclose(areas, [row["area"] for row in rows], rtol=0.01)
    np.testing.assert_allclose(shares, [row["share"] for row in rows], rtol=0.01)
    assert np.mean(mask != answer.mask) < 0.002
    assert pieces_of(mask, cores).classes.tolist() == answer.labels.tolist()
    assert cores.any() and mask[cores].all()

    mask[: len(mask) // 4] = 0
    outputs = {"mask": mask[None], "probabilities": answer.probabilities[None]}
    assert answer.difference(model.predictor.from_onnx(outputs, answer.size)) > TOSS_UP
    with pytest.raises(UserError, match="too large for an ONNX file"):
        onnx_file(model, (3000, 2000))


@given(st.integers(0, 2**31), st.floats(0.1, 0.9))
@settings(max_examples=20, deadline=None)
def test_a_graph_drops_the_same_specks(seed, share):
    rng, graph = np.random.default_rng(seed), Graph()
    classes = rng.integers(1, 3, (30, 40)) * (rng.random((30, 40)) < share)
    classes[:4] = 0
    classes[0, :11] = classes[2, :12] = 1  # the longest speck, and the shortest line that is none
    masks = (classes.ravel() == [[1], [2]]).astype("f")
    graph.name(without_specks(Tensor(graph, "masks"), classes.shape).name, "kept")
    session = session_for(graph.saved(*({n: (np.float32, masks.shape)} for n in ("masks", "kept"))))
    numbers, labels = pieces_of(classes, classes < 0)
    assert ([1, 2] @ session.run(None, {"masks": masks})[0] == labels[numbers].ravel()).all()


def touching_pairs(seed):
    """A picture of pairs of discs that overlap, its mask, and each disc's y and x."""
    rng, (y, x) = np.random.default_rng(seed), np.ogrid[:128, :128]
    middles = (21 + 42 * np.indices((3, 3))).reshape(2, -1).T + rng.uniform(-2, 2, (9, 2))
    halves = 7 * np.exp(2j * np.pi * rng.random((9, 1))).view(float)
    centres = np.vstack([middles + halves, middles - halves])
    gaps = np.min([np.hypot(y - down, x - across) for down, across in centres], axis=0)
    grey = np.where(gaps < 9, 220 - gaps**2, 40) + rng.normal(0, 5, gaps.shape)
    return grey.clip(0, 255).astype(np.uint8)[..., None].repeat(3, 2), gaps < 9, centres


@pytest.mark.parametrize("is_finished", [True, False], ids=["masks", "strokes"])
def test_clicks_teach_to_split_what_touches(is_finished, tiny_backbone):
    pictures, masks, centres = zip(*map(touching_pairs, range(4)), strict=True)
    labeled = outlined([mask.astype(int) for mask in masks[:3]])
    clicks = np.array([(n, 0, x / 128, y / 128, 0, 0) for n in range(3) for y, x in centres[n]])
    if not is_finished:  # from one disc's middle to the other's, and along the picture's edge
        ends = [(0, n, centres[n][k::9, ::-1]) for n in range(3) for k in range(3)]
        ends += [(-1, n, np.array([[1, 1], [126, 2]])) for n in range(3)]
        found, text = [], ""
        for label, row, path in ends:
            box, shape = of_polygons([path])
            shape = shape.replace("polygon", f"stroke {round(40_000 / max(box[2], 1))}")
            found.append((row, label, *np.divide(box, 128), len(text), len(text := text + shape)))
        shapes = np.frombuffer(text.encode(), np.uint8)
        labeled = replace(labeled, outlines=np.array(found), shapes=shapes)
    given = {"backbone": str(tiny_backbone), "outline": True, "count": True} | SMALL
    task, data, _ = lesson_from(pictures[:3], labeled, **given)

    def areas(marks):
        predictor = task.fit(
            replace(data, train=replace(labeled, marks=marks)), Effort.QUICK
        ).predictor
        answer = predictor.outlined(
            backbone_of(data.store.encoder), Original.of_pixels(pictures[3], 3)
        )
        return [row["area"] for row in answer.rows(details=True)]

    joined = areas(clicks[:0])
    assert len(joined) == 9
    assert areas(clicks) == pytest.approx([sum(joined) / 18] * 18, rel=0.3)


def test_without_count_a_finished_class_is_one_mark(model):
    picture, _ = spots(53)
    (answer,), unmarked = model.details([picture]), outlined([np.eye(2, dtype=int)])
    own = replace(unmarked, classes=model.classes, outlines=np.empty((0, 8)))
    whole, counted = (TASK.outlines(answer, own, SimpleNamespace(count=n)) for n in (False, True))
    assert [mark[0] for mark in whole] == ["mould", "rust"]
    assert len(counted) == len(answer.marks) == len(answer.rows(details=True)) > 2


def test_a_repainted_pixel_joins_the_piece_that_it_touches():
    numbers, new = np.array([[1, 1, 2, 0, 0, 0, 3]]), np.array([[0, 1, 1, 1, 0, 2, 2]])
    found = repainted(numbers, numbers.clip(max=1), new)[0].tolist()
    assert [found.index(number) for number in found] == [0, 1, 2, 2, 0, 5, 5]


def test_enlarged_maps_are_those_that_the_network_learned_from():
    maps = np.random.default_rng(0).random((3, 4, 2))
    places = (np.indices((10, 17)).reshape(2, -1) + 0.5) / [[10], [17]]
    whole = enlarging(3, 10) @ maps.transpose(2, 0, 1) @ enlarging(4, 17).T
    np.testing.assert_allclose(interpolated(maps, places).T, whole.reshape(2, -1), atol=1e-6)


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
    whole = filters.filter_responses(filters.planes_of(picture))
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
    assert "on 5 of 5 images" in project.run("selftaught", "export", "spots.onnx").stdout

    before = (project / paths.MARKS).read_text()
    redrawn = save_spots(tmp_path / "redrawn", 1) / "masks"
    Image.fromarray(spots(0)[1][::-1]).save(redrawn / "0.png")
    assert "other marks" in project.run("selftaught", "labels", "import", redrawn).stdout
    assert (project / paths.MARKS).read_text() == before
    project.run("selftaught", "labels", "import", redrawn, "--overwrite")
    after = (project / paths.MARKS).read_text()
    assert after != before and after.count("\n") == before.count("\n")

    # Clicks and strokes join the outlines, and all go out and come back.
    more = "0.png,rust,9,9,0,0,", "1.png,_none,9,9,1,1,stroke 5 0 0"
    (tmp_path / "more.csv").write_text("\n".join(["file,label,x,y,width,height,shape", *more]))
    project.run("selftaught", "labels", "import", tmp_path / "more.csv")
    assert "other marks" not in project.run("selftaught", "labels", "import", redrawn).stdout
    (tmp_path / "out.csv").write_text(project.run("selftaught", "labels", "export").stdout)
    options = "--source", home / "images", "--labels", tmp_path / "out.csv", *options[-2:]
    again = Project.create(tmp_path / "again", "--outline", *options)
    ours, theirs = (
        sorted((each / paths.MARKS).read_text().splitlines()) for each in (project, again)
    )
    assert ours == theirs and len(ours) == after.count("\n") + 2
