"""Counting, in this process, on drawn beads."""

import csv
from dataclasses import replace
from io import StringIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from selftaught.cli.predict import predict
from selftaught.cli.sort import sort
from selftaught.core.errors import UserError
from selftaught.core.params import Params, checked_params, load_params
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.detection import matches, ratio_with_interval, size_of
from selftaught.evaluation.mcnemar import McNemarTest
from selftaught.inference.model import save_model
from selftaught.inference.onnx.check import TOSS_UP
from selftaught.inference.training import trained_model
from selftaught.pipeline.evaluating import TrainedRun
from selftaught.serving.http_app import application
from selftaught.serving.model_runner import ModelRunner
from selftaught.serving.record import Record
from selftaught.tasks import task_for
from selftaught.tasks.answer import Answer, Found
from selftaught.tasks.counting.heat_maps import assemble_heat_map, peaks, target_heat_map
from selftaught.tasks.task import Predictions
from selftaught.tasks.training_data import Effort
from tests.helpers import PILE
from tests.support.beads import tray
from tests.support.project import Project
from tests.training import lesson_from, with_few_crops

CLASSES = ["amber", "blue"]
COUNTS = [(9, 3), (4, 6), (12, 0), (0, 0), (6, 5), (8, 8)]


def trays(counts, first=0, size=(224, 224)):
    drawn = [
        tray(first + n, dict(zip(CLASSES, own, strict=True)), size) for n, own in enumerate(counts)
    ]
    rows, states = np.arange(len(counts)), (np.array(counts) > 0).astype(np.int8)
    marks = [
        (r, CLASSES.index(n), x, y, 0, 0) for r, (_, own) in enumerate(drawn) for n, x, y in own
    ]
    labels = LabeledSet(
        rows, 0 * rows, np.array(CLASSES), rows.astype(bytes), rows, states, np.array(marks)
    )
    return [np.asarray(picture) for picture, _ in drawn], labels


@pytest.fixture(scope="module")
def training(tiny_backbone, tmp_path_factory):
    settings = {"backbone": str(tiny_backbone), "detail": 400, "count": True}
    return lesson_from(*trays(COUNTS), tmp_path_factory.mktemp("tokens"), **settings)


@pytest.fixture(scope="module")
def model(training):
    return trained_model(*training)[0]


def test_it_counts_new_pictures_and_says_where(training, model):
    counts = [(3, 7), (14, 2), (0, 0), (7, 7)]
    pictures, truth = trays(counts, 50)
    assert np.abs(model.predict(pictures) - counts).sum() <= 4
    answers = model.details(pictures)
    assert (answers[2].found, answers[2].label, answers[2].words) == (
        [],
        "_none",
        ["0 amber", "0 blue"],
    )
    figures = training[0].evaluate(Predictions(model.predictor, answers, truth)).figures
    assert figures["f1"] > 0.9
    assert figures["count_error"] < figures["mean_count_error"] / 4


def test_one_image_is_enough_but_tells_no_figure(training, model):
    task, data, _ = training
    fitted = task.fit(data.subset(np.array([5])), Effort.QUICK)
    assert not len(fitted.held_out)
    model = replace(model, predictor=fitted.predictor)
    assert np.abs(model.predict(trays([(7, 7)], 60)[0]) - 7).max() <= 2


def test_only_finished_images_say_where_there_is_nothing(training):
    """The first has one of its twelve marks, and the second a label alone."""
    task, data, _ = training
    marks = data.train.marks
    some = np.vstack([marks[:1], marks[marks[:, 0] > 1]])
    begun = replace(data, train=replace(data.train, marks=some, unfinished=np.array([0])))
    fitted = task.fit(begun, Effort.THOROUGH)
    assert sorted(fitted.held_out) == [2, 3, 4, 5]
    assert "2 labeled images teach nothing" in fitted.notes[0]
    assert fitted.predictor.means.tolist() == [6.5, 3.25]
    assert "finished" in task.missing_labels(begun.train.subset(np.array([0, 1, 3])), data.params)


def test_an_image_teaches_the_classes_that_were_looked_for(training):
    task, data, view = training
    train, states = data.train, data.train.states.copy()
    states[:2, 1] = -1
    marks = train.marks[(train.marks[:, 0] > 1) | (train.marks[:, 1] == 0)]
    model, _ = trained_model(
        task, replace(data, train=replace(train, states=states, marks=marks)), view
    )
    assert model.predictor.means.tolist() == [6.5, 3.25]
    assert np.abs(model.predict(trays([(7, 7)], 60)[0]) - 7).max() <= 1


def test_an_image_that_lacks_most_marks_is_a_label_issue(training):
    task, data, _ = training
    assert task.label_issues(data, data.train.subset(np.arange(0))) == []
    marks = np.delete(data.train.marks, np.flatnonzero(data.train.marks[:, 0] == 2)[1:], 0)
    (issue,) = task.label_issues(replace(data, train=replace(data.train, marks=marks)), None)
    assert issue.image_index == 2


def test_an_object_on_a_seam_counts_once(tiny_backbone, monkeypatch):
    """Four tiles, whose seams run through the middle."""
    pictures, labels = trays([(60, 40)] * 3, size=(560, 560))
    task, data, view = lesson_from(
        pictures[:2],
        labels.subset(np.arange(2)),
        backbone=str(tiny_backbone),
        detail=2500,
        count=True,
        **with_few_crops(monkeypatch),
    )
    (answer,) = trained_model(task, data, view)[0].details(pictures[2:])
    true = 560 * labels.marks[labels.marks[:, 0] == 2, 2:4]
    on_seams = true[(np.abs(true - 280) < 13).any(axis=1)]
    found = np.array([(each.x, each.y) for each in answer.found])
    near = (np.linalg.norm(on_seams[:, None] - found, axis=2) < 13).sum(axis=1)
    assert len(near) >= 5
    assert near.tolist() == [1] * len(near)


def test_the_figures_on_a_known_case(training, model):
    marks = np.array([(0, 0, x, 0.5, 0, 0) for x in (0.2, 0.3, 0.4)] + [(1, 0, 0.5, 0.5, 0, 0)])
    truth = replace(trays([(3, 0), (1, 0), (1, 0)])[1], marks=marks)  # the last has no mark
    positions = [[(20, 50), (21, 50), (40, 52), (90, 90)], [], [(5, 5)]]
    answers = [
        Answer([Found("amber", 0.9, *at) for at in own], "", 0, np.ones(2), size=(100, 100))
        for own in positions
    ]
    predictor = replace(model.predictor, means=np.array([2.0, 0]))
    evaluation = training[0].evaluate(Predictions(predictor, answers, truth))
    wanted = {"count_error": 2 / 4, "f1": 2 * 2 / (4 + 4), "mean_count_error": 2 / 4}
    assert {name: evaluation.figures[name] for name in wanted} == wanted
    assert evaluation.worst(1)[0][2:4] == ("3 amber", "4 amber")
    fewer = [replace(answers[0], found=answers[0].found[:3]), *answers[1:]]
    contest = McNemarTest.of(
        evaluation.errors(), training[0].evaluate(Predictions(predictor, fewer, truth)).errors()
    )
    assert contest[:2] == (1, 0)
    header, rows = evaluation.by_image()
    recorded = [dict(zip(header, map(str, row), strict=True)) for row in rows]
    assert evaluation.recorded_errors(recorded) == {0: (1, 0), 1: (1, 1), 2: (0, 2)}
    summary = training[0].summary(evaluation.figures | {"cv_count_error": 0.05})
    figures = [line for line in summary.text().splitlines() if "%" in line]
    assert len(figures) == 2 and all("only rough" in line for line in figures)
    assert not any(map(summary.shows, evaluation.by_class()))
    assert next(iter(summary.headline)) == "count_error"


def test_test_images_without_marks_tell_nothing(training, model):
    task, data, _ = training
    unmarked = replace(data.train.subset(np.arange(2)), marks=np.empty((0, 6)))
    run = TrainedRun(model.predictor, data, unmarked)
    assert run.tested is None
    evaluation = task.evaluate(Predictions(model.predictor, run.answers, unmarked))
    assert evaluation.by_class() == []
    assert "not known" in task.summary(evaluation.figures).unknown


def test_the_commands_and_the_server(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_model(path := tmp_path / "model.npz", model)
    (folder := tmp_path / "trays").mkdir()
    for name, counts in {"a": {"amber": 5, "blue": 2}, "b": {}}.items():
        tray(70, counts, (224, 224))[0].save(folder / f"{name}.png")
    choice = {"model": path, "provider": None, "pages": None}

    def table(details):
        predict([folder], details, False, tmp_path / "maps", fps=None, masks=None, **choice)
        return list(csv.reader(StringIO(capsys.readouterr().out)))

    header, *rows = table(False)
    assert header == ["file", "label", "count", "unfamiliar"]
    assert [row[1:3] for row in rows] == [
        ["amber", "5"],
        ["blue", "2"],
        ["amber", "0"],
        ["blue", "0"],
    ]
    header, *rows = table(True)
    assert (header, len(rows)) == (["file", "label", "confidence", "x", "y", "unfamiliar"], 7)
    assert len(list((tmp_path / "maps").iterdir())) == 2
    with pytest.raises(UserError, match="nothing to sort by"):
        sort([folder], tmp_path / "sorted", 0, False, False, False, fps=None, **choice)
    assert not (tmp_path / "sorted").exists()

    record = Record(tmp_path / "record.csv")
    client = application(ModelRunner(path, lambda: model), record).test_client()
    full, empty = (
        client.post("/predict", data=(folder / f"{n}.png").read_bytes()).json for n in "ab"
    )
    assert (full["counts"], len(full["found"])) == ({"amber": 5, "blue": 2}, 7)
    assert (empty["counts"], empty["found"]) == ({"amber": 0, "blue": 0}, [])
    assert [row.label for row in record.rows()] == ["5 amber|2 blue", "0 amber|0 blue"]


def test_several_labels_are_scored_on_their_positions_too(tiny_backbone):
    counts, settings = [(1, 0), (0, 1), (1, 1), (0, 0)] * 3, {"detail": 256, "several_labels": True}
    task, *rest = lesson_from(*trays(counts), backbone=str(tiny_backbone), **settings)
    (model, _), (pictures, truth) = trained_model(task, *rest), trays(counts, 40)
    answers = model.details(pictures)
    moved = replace(
        truth, marks=(truth.marks + np.array([0, 0, 0.5, 0, 0, 0])) % (99, 99, 1, 1, 1, 1)
    )
    right, wrong = (
        task.evaluate(Predictions(model.predictor, answers, t)).figures for t in (truth, moved)
    )
    assert (right["f1"] > 0.7, wrong["f1"]) == (True, 0)
    assert right["mean_average_precision"] == wrong["mean_average_precision"]


def test_an_onnx_file_that_miscounts_is_told_from_a_close_call(model):
    (answer,) = model.details(trays([(14, 2)], 51)[0])
    for off, is_close in ((1, True), (4, False)):
        other = replace(answer, totals=answer.counts | {"amber": answer.counts["amber"] - off})
        assert (answer.difference(other) <= TOSS_UP) == is_close


@pytest.mark.slow
def test_init_suggests_it_and_trains_no_autoencoder(tiny_backbone, tmp_path):
    (tmp_path / "trays").mkdir()
    rows = ["file,label,x,y,width,height"]
    for seed in range(3):
        picture, marks = tray(seed, {"amber": 6}, (224, 224))
        picture.save(tmp_path / f"trays/{seed}.png")
        rows += [f"{seed}.png,{name},{180 * x},{180 * y},10,10" for name, x, y in marks]
    (tmp_path / "boxes.csv").write_text("\n".join(rows))
    given = "--source", tmp_path / "trays", "--labels", tmp_path / "boxes.csv"
    for name, options in {"plain": (), "counted": ("--count",)}.items():
        command = "selftaught", "init", name, *given, "--backbone", tiny_backbone, *options
        assert ("start again with --count" in Project(tmp_path).run(*command).stdout) == (
            not options
        )
    params = load_params(tmp_path / "counted/params.yaml")
    assert (params.count, params.normal, params.warmup_steps, params.max_iter) == (True, None, 0, 0)


def test_count_alone_turns_it_on():
    params = Params(**PILE | {"count": True, "backbone": "any"})
    assert params.several_labels
    assert type(task_for(params)).__name__ == "CountingTask"
    with pytest.raises(UserError, match="count needs a backbone"):
        checked_params(PILE | {"count": True}, "here")


@given(st.sets(st.tuples(st.integers(0, 5), st.integers(0, 3)), max_size=12), st.floats(0.3, 0.5))
def test_the_peaks_of_a_heat_map_are_its_points(cells, width):
    points = 0.625 + 2 * np.array(sorted(cells), float).reshape(-1, 2)
    found = peaks(
        assemble_heat_map(target_heat_map(points, (8, 12), width), (8, 12), width), width, 0.3
    )
    assert sorted(found[:, :2].tolist()) == points.tolist()


@given(st.integers(0, 2**31), st.integers(0, 12), st.integers(0, 12))
def test_a_mark_is_matched_once_and_within_reach(seed, found, marked):
    rng = np.random.default_rng(seed)
    points, clicks = rng.random((found, 2)), rng.random((marked, 4)) * (1, 1, 0, 0)
    pairs, gaps = (
        matches(points, clicks, 0.3),
        np.linalg.norm(points[:, None] - clicks[:, :2], axis=2),
    )
    taken = pairs[pairs >= 0]
    assert len(set(taken)) == len(taken)
    assert np.all(gaps[pairs >= 0, taken] <= 0.3)
    assert np.all(np.delete(gaps[pairs < 0], taken, axis=1) > 0.3)


def test_sizes_and_intervals():
    assert size_of([np.array([[0, 0, 2, 8.0]])]) == (4, True)
    assert size_of([np.array([[0, 0, 0, 0], [3, 4, 0, 0.0]]), np.empty((0, 4))]) == (5, False)
    errors, true = np.tile([0, 4], 20), np.full(40, 20)
    apart, together = (
        ratio_with_interval("e", errors, true, g) for g in (np.arange(40), np.arange(40) % 4)
    )
    assert (
        together["e_low"]
        < apart["e_low"]
        < apart["e"]
        == 0.1
        < apart["e_high"]
        < together["e_high"]
    )
