"""`selftaught init`, also from an installed package."""

import shutil

import pytest

from benchmarks.drawn import save_folders
from benchmarks.project import ROOT, Project, stage_command
from selftaught.cli.template import TEMPLATE_PARTS
from selftaught.project.params import load_params
from selftaught.project.paths import FASHION
from tests.helpers import assert_refused

pytestmark = pytest.mark.slow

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
    where = "import selftaught.cli.template as t; print(t.TEMPLATE)"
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
    assert (params.labeled_classes, params.prepare, params.spread_labels) == (None, "none", True)
    assert "split_method: by_content" in output
    assert "20 labeled (a 10, b 10)" in output
    assert "selftaught label" in (tmp_path / "new/README.md").read_text("utf-8")


def test_unlabeled_alone_still_means_mnist_and_says_so(tmp_path, mnist):
    save_folders(tmp_path / "pile", mnist[0][:4], [""] * 4)
    output = Project(tmp_path).run("selftaught", "init", "new", "--unlabeled", "pile").stdout
    assert load_params(tmp_path / "new/params.yaml").source == "data/sources/mnist"
    assert "--source" in output


def test_a_shipped_source_need_not_be_downloaded_yet(tmp_path):
    params = load_params(Project.create(tmp_path / "new", "--source", FASHION) / "params.yaml")
    assert (params.source, params.split_method) == (FASHION, "provided")


def test_labels_that_are_already_there_are_kept(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/labels.csv").write_text("file,label\nmine.png,cat\n")
    Project(tmp_path).run("selftaught", "init", ".")
    assert "mine.png" in (tmp_path / "data/labels.csv").read_text()


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    assert_refused(Project(tmp_path).run("selftaught", "init", ".", check=False), "params.yaml")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
