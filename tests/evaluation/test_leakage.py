"""Leakage: the reported accuracy is that for new objects, whatever the folders or brightness."""

from unittest.mock import patch

import numpy as np
import pytest
from PIL import Image

from selftaught.core import paths
from selftaught.core.arrays import pixel_rows
from selftaught.core.blocks import Rows
from selftaught.core.errors import UserError
from selftaught.core.params import load_params
from selftaught.dataset.sets import LabeledSet
from selftaught.features.near_duplicates import NearDuplicates, sketches_of
from selftaught.features.pixel_sources import WholeImageSource
from selftaught.pipeline.name_patterns import proven_group_by
from selftaught.tasks.classification.repeated_shots import RepeatDetector, are_repeats
from selftaught.tasks.leakage import estimate_leakage
from selftaught.tasks.predictor import stored_answers
from selftaught.tasks.task import Predictions
from selftaught.tasks.training_data import Effort
from tests.helpers import PILE, QUICK, collect, split
from tests.support.drawn import save_folders
from tests.support.project import Project
from tests.training import labeled, lesson_from

SMALL = QUICK | {"patch_count": 3000, "landmarks": 0}


def drawn_object(seed):
    blobs = np.random.default_rng(seed).integers(40, 200, (8, 8), np.uint8)
    return np.asarray(Image.fromarray(blobs).resize((32, 32), Image.Resampling.BICUBIC))


@pytest.fixture(scope="module")
def shots(tmp_path_factory):
    """Five shots each of 60 objects, whose classes nothing in the picture tells."""
    folder = tmp_path_factory.mktemp("shots") / "pile"
    for number, shot in np.ndindex(60, 5):
        (own := folder / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray((drawn_object(number) * (0.8 + 0.1 * shot)).astype(np.uint8))
        picture.save(own / f"thing{number}_{shot}.jpg", quality=80)
    return folder


@pytest.mark.slow
def test_repeated_shots_are_found_out_and_groups_end_the_flattery(shots, tmp_path):
    project = Project.create(tmp_path / "shots", "--source", shots, "--backbone", "none", **SMALL)
    assert "other shots of training images" in project.stages().stdout.replace("\n", " ")
    metrics = project.metrics()
    assert (
        metrics["accuracy_by_file"] > 0.9 > 0.7 > max(metrics["accuracy"], metrics["cv_accuracy"])
    )
    assert metrics["accuracy_low"] < 0.5

    assert "other shots" not in project.set(group_by=r"(thing\d+)_").stages().stdout
    metrics = project.metrics()
    assert metrics["accuracy"] == metrics["accuracy_by_file"] < 0.75
    assert metrics["n_test"] == 5 * metrics["n_test_groups"]


@pytest.mark.parametrize("method", ["by_content", "stratified"])
def test_a_group_stays_whole_in_the_sets_and_the_unlabeled_images(shots, method):
    collector = collect(shots)[1]
    rows = (f"thing{n}_{s}.jpg,part {n}\n" for n, s in np.ndindex(60, 5))
    for given in ({"group_by": r"(thing\d+)_"}, {"groups": "file,group\n" + "".join(rows)}):
        sides = split(collector, **PILE | {"split_method": method}, **given)
        (train, test), pool = sides.labeled_sets(), sides.pool()
        assert len(set(test.groups)) * 5 == len(test) > 0
        assert not np.isin(test.groups, [*train.groups, *pool.groups_of(pool.rows)]).any()


def test_a_test_folder_that_only_repeats_the_training_set_stops_the_run(tmp_path, mnist):
    for side, digits in (("train", slice(8)), ("test", slice(8, 16))):
        save_folders(tmp_path / side, mnist[0][digits], "ab" * 4)
    with pytest.raises(UserError, match="by_content"):
        split(collect(tmp_path)[1], **PILE | {"split_method": "provided"}, group_by=r"(\d+)\.png")


def test_roboflows_copies_prove_their_groups():
    names = [f"a_jpg.rf.{digit * 32}.jpg" for digit in "12"]
    assert proven_group_by(names) and not proven_group_by(names[:1])


@pytest.mark.slow
def test_brightness_is_kept_where_it_tells_and_a_new_folder_is_no_class(tmp_path):
    images = [drawn_object(seed) // 2 + np.uint8(100 * (seed % 2)) for seed in range(130)]
    pile = save_folders(tmp_path / "pile", images[:120], ["dark", "light"] * 60)
    project = Project.create(tmp_path / "new", "--source", pile, "--backbone", "none", **SMALL)
    assert load_params(project / paths.PARAMS).class_folders == ["dark", "light"]
    save_folders(pile, images[120:], ["week2"] * 10)
    project.stages()
    assert project.arrays(paths.MODEL)["classes"].tolist() == ["dark", "light"]
    assert project.metrics()["accuracy"] > 0.95


def estimate_with(leaked, **settings):
    """Four shots an object, of which `leaked` are in both sets. Only memory tells their class."""
    objects = np.repeat([*range(60), *range(leaked), *range(100 + leaked, 130)], 4)
    noise = np.random.default_rng(0).integers(0, 8, (len(objects), 32, 32), np.uint8)
    images, rows = (list(map(drawn_object, objects)) + noise)[..., None], np.arange(len(objects))
    whole = labeled([[str(n % 7)] for n in objects], several=bool(settings))
    train, test = whole.subset(rows[:240]), whole.subset(rows[240:])
    settings |= {"image_size": 32, "color": False, "hidden_size": 100, "softmax_weight_decay": 1e-5}
    task, data, _ = lesson_from(images, train, **settings)
    predictor = task.fit(data, Effort.THOROUGH).predictor
    predictions = Predictions(predictor, stored_answers(predictor, data.store, test.rows), test)
    return task, estimate_leakage(task, predictions, data)


@pytest.mark.parametrize("settings", [{}, {"several_labels": True}])
@pytest.mark.parametrize(("leaked", "is_claimed"), [(2, False), (12, True), (30, True)])
def test_a_few_objects_that_resemble_training_ones_prove_no_repeats(leaked, is_claimed, settings):
    figures = estimate_with(leaked, **settings)[1].figures
    assert (figures["accuracy"] < figures["accuracy_by_file"]) == is_claimed


def test_mistakes_are_the_models_own_and_the_estimate_is_called_one():
    task, estimate = estimate_with(30)
    figures = estimate.figures
    assert figures["accuracy_by_file"] == 1 and estimate.evaluation.worst(12) == []
    assert figures["accuracy_low"] < 1 / 7 < figures["accuracy_high"] < 0.5
    assert np.mean([row["recall"] for row in estimate.by_class()]) < 0.5
    assert "estimated accuracy" in task.summary(figures).text()


def test_digits_that_are_merely_alike_are_no_repeats(mnist):
    rows, images = np.arange(400), Rows(mnist[0][:400, ..., None])
    near_duplicates = NearDuplicates(WholeImageSource(), images, rows, rows[:0], np.empty(0))
    train = LabeledSet(rows, mnist[1][:400].astype(int), np.arange(10), rows, rows)
    detector = RepeatDetector(lambda some: pixel_rows(images[some].read()), near_duplicates, train)
    assert not are_repeats(detector.in_training)


def test_cached_near_duplicates_follow_the_sketches_and_the_question(mnist, tmp_path):
    rows, source = np.arange(200), WholeImageSource()

    def found(order, queries, folder):
        images = Rows(mnist[0][order, ..., None])
        finder = NearDuplicates(source, images, rows, rows, sketches_of(source, images), folder)
        return [each.tolist() for each in finder(queries, rows[100:])]

    copied, reversed_copies = rows % 100, np.minimum(rows, 199 - rows)
    cases = [(copied, rows[:50]), (reversed_copies, rows[:50]), (copied, rows[50:100])]
    fresh = [found(*case, None) for case in cases]
    assert [answer[0][0] for answer in fresh] == [0, 99, 50]
    assert [found(*case, tmp_path) for case in cases] == fresh
    with patch.object(NearDuplicates, "_pairs", side_effect=AssertionError):
        assert [found(*case, tmp_path) for case in cases] == fresh
