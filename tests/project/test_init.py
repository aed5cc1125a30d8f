"""`selftaught init`, also from an installed package."""

import json
import os
import sys
from importlib.metadata import distribution

import pytest
from packaging.requirements import Requirement

from selftaught.core.params import load_params
from selftaught.core.paths import FASHION
from selftaught.pipeline.name_patterns import WHEN_OR_WHERE
from tests.helpers import assert_refused, copy_of_repository, posix_only
from tests.support.drawn import save_folders
from tests.support.project import ROOT, Project, stage_command

pytestmark = pytest.mark.slow

OFFLINE = "--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return copy_of_repository(tmp_path_factory.mktemp("repository"))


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
    where = "import selftaught.project.setup.template as t; print(t.TEMPLATE)"
    assert home.run("python", "-c", where, **installed).stdout.startswith(str(tmp_path))
    home.run(tmp_path / "site/bin/selftaught", "init", "digits", **installed)
    project = Project(tmp_path / "digits")
    home.run("selftaught", "init", "from checkout", PYTHONPATH=str(repository / "src"))
    assert tracked_files(project) == tracked_files(Project(tmp_path / "from checkout"))
    commit = json.loads((project / "selftaught.lock").read_text())["commit"]
    assert commit == repository.run("git", "rev-parse", "HEAD").stdout.strip()
    assert not (project / "src").exists() and "src" not in (project / "dvc.yaml").read_text()
    project.run(*stage_command("fetch_mnist"))


def test_the_light_install_predicts_with_its_few_packages(repository, tmp_path, mnist):
    home, site = Project(tmp_path), tmp_path / "site"
    home.run("python", "-m", "pip", "wheel", *OFFLINE, repository.root)
    home.run("python", "-m", "pip", "install", *OFFLINE, "--target", site, *tmp_path.glob("*.whl"))
    lines, size = (ROOT / "requirements-predict.txt").read_text().splitlines(), 0
    wanted, seen = [Requirement(line).name for line in lines if line[0] != "#"], set()
    while wanted:  # this environment's copies stand in for a download
        if (package := distribution(wanted.pop())).name not in seen:
            seen.add(package.name)
            needs = map(Requirement, package.requires or ())
            wanted += [n.name for n in needs if not n.marker or n.marker.evaluate({"extra": ""})]
            size += sum(file.size or 0 for file in package.files)
            for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
                (site / top).symlink_to(package.locate_file(top))
    assert size < 300e6 and not {"dvc", "flask", "matplotlib"} & set(map(str.lower, seen))

    def run(*arguments):
        return home.run(
            "python", "-S", "-m", "selftaught", *arguments, check=False, PYTHONPATH=str(site)
        )

    pictures = save_folders(tmp_path / "pictures", mnist[0][:40], "a" * 40)
    result = run("predict", pictures, "--details", "--model", ROOT / "tests/data/model_v2.npz")
    assert (result.stderr, len(result.stdout.splitlines())) == ("", 41)
    assert_refused(run("label"), "not installed")


def test_the_settings_suit_the_source_and_are_printed(tmp_path, mnist):
    source = save_folders(tmp_path / "my images", mnist[0][:20], "ab" * 10)
    output = Project(tmp_path).run("selftaught", "init", "new", "--source", "my images").stdout
    params = load_params(tmp_path / "new/params.yaml")
    assert (params.source, params.image_size, params.color) == (str(source), 28, False)
    assert (params.labeled_classes, params.prepare, params.spread_labels) == (None, "none", True)
    assert "split_method: by_content" in output
    assert "20 labeled (a 10, b 10)" in output
    assert "selftaught label" in (tmp_path / "new/README.md").read_text("utf-8")


def test_own_images_bring_no_shipped_ones_until_they_are_needed(tmp_path, mnist):
    source = save_folders(tmp_path / "pile", mnist[0][:20], "ab" * 10)
    project = Project.create(tmp_path / "new", "--source", source)
    assert sum(map(len, tracked_files(project).values())) < 100_000
    assert "up to date" in project.run("selftaught", "upgrade").stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new", "pile"]

    project.set(source="data/sources/mnist").run("selftaught", "preset", "edges")
    project.run(*stage_command("fetch_mnist"))
    given = "--source", source, "--unlabeled", "data/sources/photos"
    other = Project.create(tmp_path / "other", *given)
    assert (other / "data/sources/photos").is_dir() and not (other / "data/sources/mnist").exists()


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


def test_a_moved_pile_and_an_inactive_environment_are_explained(tmp_path, mnist):
    source = save_folders(tmp_path / "pile", mnist[0][:4], "abab")
    init = sys.executable, "-m", "selftaught", "init", "new", "--source", source
    assert "activate && cd" in Project(tmp_path).run(*init, PATH=os.defpath).stdout
    source.rename(tmp_path / "moved")
    told = Project(tmp_path / "new").run("selftaught", "suggest", check=False)
    assert_refused(told, str(source), "selftaught locate")


def test_folders_that_say_when_or_where_are_told_from_classes():
    classes = "marker_10", "decal_12", "junction12", "100_euro", "new", "valid"
    others = "March_24", "2024-oct", "100CANON", "100_PANA", "val", "fold1", "inbox", "to_sort"
    assert tuple(filter(WHEN_OR_WHERE.fullmatch, classes + others)) == others


@posix_only
def test_a_full_disk_leaves_nothing_in_the_way_of_the_next_try(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").touch()
    for folder in "mine", "new/project":
        limited = f"ulimit -f 100; selftaught init {folder}"  # no file may pass 50 KB
        assert_refused(
            Project(tmp_path).run("sh", "-c", limited, check=False, fresh=True), "too large"
        )
    assert [path.name for path in sorted(tmp_path.rglob("*"))] == ["mine", "notes.txt"]
    Project(tmp_path).run("selftaught", "init", "mine")
