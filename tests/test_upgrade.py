"""A project made by release 0.1.0, whose code comes from this repository's history."""

import shutil
import subprocess

import pytest

from benchmarks.drawn import save_textures
from benchmarks.project import ROOT, Project
from selftaught import __version__
from selftaught.project import paths
from selftaught.project.params import Params, read_yaml
from tests.helpers import QUICK, assert_refused

pytestmark = pytest.mark.slow

RELEASE = "251b95c"


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    home = Project(tmp_path_factory.mktemp("release"))
    archive = ["git", "archive", "--output", home / "old.tar", "--prefix", "old/", RELEASE]
    if subprocess.run(archive, cwd=ROOT).returncode:
        pytest.skip("needs the repository's history")
    home.run("tar", "xf", "old.tar")
    save_textures(home.root, labels=5)
    sources = "--source", "labeled/test", "--unlabeled", "unlabeled"
    home.run("python", "-m", "selftaught", "init", "project", *sources, PYTHONPATH="old/src")

    project = Project(home / "project").set(**QUICK, patch_count=3000, labels_per_class=None)
    with (project / paths.PARAMS).open("a") as file:
        file.write("# my own remark\n")
    project.stages()
    project.run("git", "add", ".")
    project.run("git", "commit", "-m", "Run")
    return project


@pytest.fixture
def project(old, tmp_path):
    return Project(shutil.copytree(old.root, tmp_path / "project"))


def predictions(project, **variables):
    images = read_yaml(project / paths.PARAMS)["source"]
    return project.run("python", "-m", "selftaught", "predict", images, **variables)


def test_it_works_with_the_new_command_as_it_is(project):
    assert __version__ in project.run("selftaught", "--version").stdout
    new = predictions(project)
    assert new.stdout == predictions(project, PYTHONPATH="src").stdout
    assert new.stderr.count("\n") == 1 and "selftaught upgrade" in new.stderr

    keys = set(read_yaml(project / paths.PARAMS))
    project.run("selftaught", "preset", "few-labels")
    assert set(read_yaml(project / paths.PARAMS)) == keys
    project.stages(last="fetch_mnist")


def test_an_upgrade_keeps_the_settings_the_split_and_the_accuracy(project):
    def test_files():
        return [line.split(",")[0] for line in (project / paths.PREDICTIONS).read_text().split()]

    text, files, before = (project / paths.PARAMS).read_text(), test_files(), project.metrics()
    project.run("selftaught", "upgrade")
    assert (project / paths.PARAMS).read_text().startswith(text)
    assert set(read_yaml(project / paths.PARAMS)) == set(Params.model_fields)
    changed = project.run("git", "diff", "--name-only").stdout.split()
    assert {"dvc.yaml", "data/labels.csv", "src/selftaught/labels/table.py"} <= set(changed)
    assert "up to date" in project.run("selftaught", "upgrade").stdout

    project.run("dvc", "exp", "run")
    assert test_files() == files
    for key in ("objective", "accuracy", "n_train", "n_unlabeled"):
        assert project.metrics()[key] == pytest.approx(before[key], rel=0.002)
    assert predictions(project).stderr == ""


def test_edited_code_is_never_overwritten(project):
    with (project / "stages/evaluate.py").open("a") as file:
        file.write("# mine\n")
    project.run("git", "commit", "-am", "Edit")
    assert_refused(project.run("selftaught", "upgrade", check=False), "stages/evaluate.py")
    assert project.run("git", "status", "--porcelain").stdout == ""


def test_a_new_project_knows_its_own_code(tmp_path):
    project = Project.create(tmp_path / "new")
    assert "up to date" in project.run("selftaught", "upgrade").stdout
    (project / "src/selftaught/model.py").write_text("mine")
    assert_refused(project.run("selftaught", "upgrade", check=False), "model.py")
