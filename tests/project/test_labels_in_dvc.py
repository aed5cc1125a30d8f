"""Starting from a pile and adding labels, under real DVC."""

import csv
import os

import pytest

from selftaught.core import paths
from tests.helpers import QUICK, assert_refused, stages_run
from tests.support.drawn import save_folders
from tests.support.project import STAGES, Project

pytestmark = pytest.mark.slow

SMALL = QUICK | {"patch_count": 2000, "landmarks": 50}
LABEL_STAGES = (STAGES[1], *STAGES[-2:])


@pytest.fixture(scope="module")
def digits(mnist):
    return mnist[0][mnist[1] < 3][:150], mnist[1][mnist[1] < 3][:150]


@pytest.fixture
def project(tmp_path_factory, digits):
    root = tmp_path_factory.mktemp("labels") / "parts"
    pile = save_folders(root / "data/labeled", digits[0], [""] * 150)
    return Project.create(root, "--source", pile, **SMALL)


def write_labels(project, labels):
    rows = "".join(f"{number:05}.png,{label}\n" for number, label in enumerate(labels))
    (project / paths.LABELS).write_text("file,label\n" + rows)


def numbers_tested(project):
    with (project / paths.PREDICTIONS).open() as file:
        return [int(row["file"][-9:-4]) for row in csv.DictReader(file)]


def without_labels_it_learns_the_features_and_says_what_to_do(project):
    assert_refused(project.run("dvc", "repro", check=False), "selftaught label", "data/labels.csv")
    assert (project / paths.LEARNED.features).exists()


def a_label_retrains_the_classifier_and_nothing_else(project, digits):
    write_labels(project, digits[1][:60])
    assert stages_run(project) == LABEL_STAGES
    assert project.metrics()["balanced_accuracy"] > 0.8
    assert project.metrics()["n_train"] + project.metrics()["n_test"] == 60


def the_test_sets_labels_leave_the_models_bytes_alone(project, digits):
    model, labels = (project / paths.MODEL).read_bytes(), digits[1][:60].copy()
    labels[numbers_tested(project)] = (labels[numbers_tested(project)] + 1) % 3
    write_labels(project, labels)
    assert stages_run(project) == (STAGES[1], STAGES[-1])
    assert (project / paths.MODEL).read_bytes() == model
    assert project.metrics()["accuracy"] < 0.2


def moving_and_renaming_files_retrains_no_feature_and_loses_no_label(project, digits):
    pile, table = project / "data/labeled", (project / paths.LABELS).read_bytes()
    (pile / "00000.png").rename(pile / "renamed.png")
    (pile / str(digits[1][99])).mkdir()
    (pile / "00099.png").rename(pile / str(digits[1][99]) / "00099.png")
    assert set(stages_run(project)).isdisjoint(STAGES[2:5])
    assert (
        project.metrics()["n_train"] + project.metrics()["n_test"] == 60
    )  # a new folder is no class
    assert (project / paths.LABELS).read_bytes() == table


def test_each_step_from_a_pile_to_a_model_reruns_only_what_it_must(project, digits):
    without_labels_it_learns_the_features_and_says_what_to_do(project)
    a_label_retrains_the_classifier_and_nothing_else(project, digits)
    the_test_sets_labels_leave_the_models_bytes_alone(project, digits)
    moving_and_renaming_files_retrains_no_feature_and_loses_no_label(project, digits)


def test_sources_that_dvc_cannot_watch_are_tracked_all_the_same(tmp_path, digits):
    source = save_folders(tmp_path / "source", digits[0][:10], "a" * 10)
    linked = save_folders(tmp_path / "elsewhere", digits[0][10:20], [""] * 10)
    (source / "b").symlink_to(linked)
    (source / "a/gone.png").symlink_to("nowhere")
    (source / "a/00000.png").rename(source / os.fsdecode(b"a/caf\xe9.png"))
    project = Project.create(tmp_path / "project", "--source", source, test_fraction=0)
    project.run("dvc", "repro", STAGES[1])
    assert stages_run(project, "repro", STAGES[1]) == STAGES[:2]
    (linked / "00009.png").unlink()
    assert "19 train" in project.run("dvc", "repro", STAGES[1]).stdout


def test_init_imports_labels_and_excludes_files(tmp_path, digits):
    source = save_folders(tmp_path / "source", digits[0][:12], ["images"] * 10 + ["drafts"] * 2)
    (tmp_path / "train.csv").write_text("id,digit\n0,zero\n1,one\n")
    options = "--labels", tmp_path / "train.csv", "--exclude", "drafts/"
    project = Project.create(tmp_path / "project", "--source", source, *options)
    assert "images/00001.png,one" in project.run("git", "show", "HEAD:data/labels.csv").stdout
    told = project.set(test_fraction=0).stages(last=STAGES[1]).stdout
    assert "10 images to learn features from. Labels: 2 train" in told
