"""`selftaught init`, also from an installed package."""

import shutil

import pytest

from benchmarks.drawn import save_folders
from benchmarks.project import ROOT, Project, stage_command
from selftaught.cli.init import TEMPLATE_PARTS
from selftaught.project.params import load_params
from tests.helpers import assert_refused

OFFLINE = "--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed to a repository of its own."""
    copy = Project(tmp_path_factory.mktemp("repository"))
    for part in (*TEMPLATE_PARTS, "src", "pyproject.toml", "README.md", "LICENSE"):
        (shutil.copytree if (ROOT / part).is_dir() else shutil.copy)(ROOT / part, copy / part)
    for command in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        copy.run("git", *command)
    return copy


def tracked_files(project):
    names = project.run("git", "ls-files").stdout.splitlines()
    return {name: (project / name).read_bytes() for name in names}


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_package_makes_the_same_project(repository, tmp_path, origin):
    home, package = Project(tmp_path), f"git+{repository.root.as_uri()}"
    if origin == "wheel":
        home.run("python", "-m", "pip", "wheel", *OFFLINE, repository.root)
        (package,) = tmp_path.glob("*.whl")
    home.run("python", "-m", "pip", "install", *OFFLINE, "--target", "site", package)

    installed = {"PYTHONPATH": str(tmp_path / "site")}
    where = "import selftaught.cli.init as init; print(init.TEMPLATE)"
    assert home.run("python", "-c", where, **installed).stdout.startswith(str(tmp_path))
    home.run(tmp_path / "site/bin/selftaught", "init", "digits", **installed)
    project = Project(tmp_path / "digits")
    assert tracked_files(project) == tracked_files(Project.create(tmp_path / "from checkout"))
    project.run(*stage_command("fetch_mnist"))


def test_the_settings_suit_the_source_and_are_printed(tmp_path, mnist):
    source = save_folders(tmp_path / "my images", mnist[0][:20], "ab" * 10)
    output = Project(tmp_path).run("selftaught", "init", "new", "--source", "my images").stdout
    params = load_params(tmp_path / "new/params.yaml")
    assert (params.source, params.image_size, params.color) == (str(source), 28, False)
    assert (params.labeled_classes, params.prepare, params.spread_labels) == (None, "none", False)
    assert "split_method: stratified" in output


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    assert_refused(Project(tmp_path).run("selftaught", "init", ".", check=False), "params.yaml")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
