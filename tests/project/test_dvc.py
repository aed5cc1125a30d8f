"""The pipeline under real DVC, on a small data set."""

import json

import pytest

from selftaught.core import paths
from tests.helpers import QUICK, assert_refused, copy_of_repository, stages_run
from tests.support.project import STAGES, Project

pytestmark = pytest.mark.slow

ALWAYS = STAGES[1:2]  # the split, which checks that no label has vanished


@pytest.fixture(scope="module")
def committed(new_project):
    project = new_project()
    project.run("dvc", "repro")
    project.run("git", "add", ".")
    project.run("git", "commit", "-m", "Run")
    return project


@pytest.fixture
def project(committed, borrow):
    return borrow(committed)


def results(project):
    files = [project / paths.MODEL, *project.root.glob("plots/*"), *project.root.glob("metrics/*")]
    return {file.name: file.read_bytes() for file in files}


def test_a_change_reruns_only_what_follows_it(project):
    first = results(project)
    assert stages_run(project, "repro") == ALWAYS
    assert stages_run(project.set(softmax_weight_decay=0.01), "repro") == ALWAYS + STAGES[-2:]
    assert results(project) != first

    project.run("git", "checkout", "params.yaml")
    assert stages_run(project, "repro") == ALWAYS  # the rest comes from the run cache
    assert results(project) == first


def test_a_forced_rerun_writes_the_same_bytes(project):
    assert stages_run(project, "repro", "--force", fresh=True) == STAGES
    assert project.run("git", "status", "--porcelain").stdout == ""  # dvc.lock has every hash


def test_a_fresh_clone_shows_pulls_and_compares(project, tmp_path):
    project.run("git", "clone", ".", tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    assert "cv_accuracy" in clone.run("dvc", "metrics", "show").stdout

    for side, command in ((project, ["push"]), (clone, ["pull", "--allow-missing"])):
        side.run("dvc", "remote", "add", "--default", "store", tmp_path / "store")
        side.run("dvc", *command)
    assert results(clone) == {k: v for k, v in results(project).items() if not k.endswith(".png")}
    clone.run("dvc", "repro")  # the images and their features were not pushed
    assert results(clone) == results(project)

    changes = "-S", "beta=5", "-S", "weight_decay=1e-5"
    assert stages_run(clone, "exp", "run", "--name", "trial", *changes) == ALWAYS + STAGES[3:]
    assert clone.metrics()["decay"] < project.metrics()["decay"]
    assert "objective" in clone.run("dvc", "metrics", "diff").stdout
    assert "1e-05" in clone.run("dvc", "params", "diff").stdout
    assert "trial" in clone.run("dvc", "exp", "show").stdout
    clone.run("dvc", "plots", "diff")
    page = (clone / "dvc_plots/index.html").read_text("utf-8")
    assert all(name in page for name in ("training_curve", "mean_activations", "filters.png"))


def test_a_queued_sweep_runs_the_code_that_was_queued(tmp_path, small_source):
    project = copy_of_repository(tmp_path).set(**QUICK, source=str(small_source))
    code = project / "src/selftaught/pipeline/autoencoder.py"
    text = code.read_text("utf-8")
    code.write_text(text.replace("round(cost.sparsity, 6)", "-1"), "utf-8")
    project.run("dvc", "exp", "run", "--queue", "-S", "beta=1,5", "train_autoencoder")
    code.write_text(text, "utf-8")
    ran = project.run("dvc", "exp", "run", "--run-all")  # DVC's parallel workers fail at random
    assert "ERROR" not in ran.stderr, ran.stdout + ran.stderr  # it exits with 0 all the same

    _, head = json.loads(project.run("dvc", "exp", "show", "--json").stdout)
    runs = [experiment["revs"][0]["data"]["metrics"] for experiment in head["experiments"]]
    found = [run["metrics/autoencoder.json"]["data"] for run in runs]
    assert [metrics["sparsity"] for metrics in found] == [-1, -1]
    assert found[0]["objective"] != found[1]["objective"]


def test_the_last_results_come_back_after_bad_input(project):
    first = results(project)
    assert_refused(project.set(l1=0.1).run("dvc", "repro", check=False), "l1", "To add a parameter")
    project.run("git", "restore", "params.yaml")
    assert_refused(project.set(rho=1.5).run("dvc", "repro", check=False), "rho is 1.5")
    project.run("git", "restore", "params.yaml")
    assert stages_run(project) == ALWAYS
    assert results(project) == first
