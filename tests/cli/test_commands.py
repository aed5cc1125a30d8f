"""`suggest`, `suspects`, `sort` and `compare`."""

import csv
import shutil
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

from selftaught.core import paths
from selftaught.io.images.folders import walk
from selftaught.project.labels import session as workspace
from tests.helpers import assert_refused
from tests.support.project import ROOT, Project

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trained(pile_project, pile, tmp_path_factory):
    """With 300 right labels, and committed."""
    root = shutil.copytree(pile_project.root, tmp_path_factory.mktemp("commands") / "digits")
    add_labels(project := Project(root), pile[:300])
    assert "too few" in project.run("dvc", "repro").stdout
    project.commit("Right labels")
    return project


@pytest.fixture
def project(trained, borrow):
    return borrow(trained)


@pytest.fixture(scope="module")
def pile(pile_project):
    return sorted((pile_project.root.parent / "pile").iterdir())


def table(project, *command):
    return list(csv.DictReader(project.run("selftaught", *command).stdout.splitlines()))


def add_labels(project, files, wrong=()):
    with (project / paths.LABELS).open("a") as labels:
        labels.writelines(f"{f},{(int(str(f)[-5]) + (f in wrong)) % 3}\n" for f in files)


def test_suggestions_are_new_training_images_and_teach_the_classes(pile_project, tmp_path):
    project = Project(shutil.copytree(pile_project.root, tmp_path / "digits"))
    asked = []
    for _ in range(2):
        rows = table(project, "suggest", "-n", 8)
        assert [list(row) for row in rows] == [["file", "guess", "reason", "label"]] * 8
        add_labels(project, [row["file"] for row in rows])
        asked += rows
    assert len({row["file"] for row in asked}) == 16
    assert {row["guess"] for row in asked[:8]} == {""}
    assert np.mean([row["guess"] == row["file"][-5] for row in asked[8:]]) > 0.5
    assert "no labeled test image" in project.run("dvc", "repro").stdout
    assert project.metrics()["n_train"] == 16


def test_suspects_come_worst_first_and_compare_sees_their_harm(project, pile):
    assert "could be chance (p = 1)" in project.run("selftaught", "compare", "HEAD").stdout
    assert_refused(project.run("selftaught", "compare", "nowhere", check=False), "nowhere")

    add_labels(project, pile[300:340], wrong=pile[300:304])
    rows = table(project, "suspects")
    assert {Path(row["file"]) for row in rows[:4]} == set(pile[300:304])
    assert all(row["guess"] == row["file"][-5] * ("test" not in row["reason"]) for row in rows[:4])

    tested = (project / paths.PREDICTIONS).read_text()
    (project / paths.LABELS).write_text("file,label\n")
    add_labels(project, pile[:300], wrong=[path for path in pile if str(path) not in tested])
    project.run("selftaught", "labels", "forget")
    assert "worse than the last committed" in project.run("dvc", "repro").stderr
    assert "worse, by more than chance" in project.run("selftaught", "compare", "HEAD").stdout


def test_sort_leaves_alone_what_the_user_has_moved(project, pile, tmp_path):
    def sort(*options):
        output = project.run(*command, "--model", paths.MODEL, *options).stdout
        return output, sorted(str(p.relative_to(into)) for p in into.rglob("*.png"))

    into, zeros = tmp_path / "new/sorted", [path for path in pile[300:] if path.name[-5] == "0"]
    for folder, original in zip("abc", zeros, strict=False):
        (tmp_path / "new" / folder).mkdir(parents=True)
        shutil.copy(original, tmp_path / "new" / folder / "same.png")
    noise = np.random.default_rng(0).integers(256, size=(28, 28), dtype=np.uint8)
    Image.fromarray(noise).save(tmp_path / "new/noise.png")
    with (project / paths.LABELS).open("a") as labels:
        labels.write(f"{zeros[2].name},../out\n")

    command = "selftaught", "sort", tmp_path / "new", "--into", into
    assert_refused(project.run(*command, check=False), "older than the labels", "dvc repro")
    output, files = sort("--dry-run")
    assert (len(output.splitlines()), files) == (5, [])
    first = sort()[1]
    assert first[:2] == ["0/same-2.png", "0/same.png"]
    assert first[2].startswith("_._out-") and first[3:] == ["_unfamiliar/noise.png"]

    (into / "0/same.png").rename(into / "moved.png")
    shutil.copy(zeros[3], tmp_path / "new/added.png")
    output, files = sort("--link", "--min-confidence", 1)
    assert files == [*first[2:], "_unsure/added.png", "_unsure/same.png", "moved.png"]
    assert (into / "_unsure/added.png").is_symlink() and "3 were there already" in output
    assert (tmp_path / "new/a/same.png").read_bytes() == zeros[0].read_bytes()


def test_guesses_that_are_sorted_into_the_source_never_become_labels(pile_project, pile, tmp_path):
    project = Project(shutil.copytree(pile_project.root, tmp_path / "project"))
    source = shutil.copytree(pile[0].parent, tmp_path / "source")
    project.set(source=str(source))
    for folder in ("sorted", "mine/0"):
        (source / folder).mkdir(parents=True)
        (source / folder / "notes.txt").write_text("Not a picture.")
    Image.new("L", (28, 28), 9).save(source / "mine/0/only.png")
    model = ROOT / "tests/data/model_v2.npz"
    command = "selftaught", "sort", pile[301], "--model", model, "--into"
    project.run(*command, source / "sorted")
    assert_refused(project.run(*command, source / "mine", check=False), "only.png", "new folder")
    assert list(source.glob("sorted/*/*.png"))
    assert {parts[0] for parts in walk(source) if parts[1:]} == {"mine"}


def test_where_mapped_files_are_locked_the_page_maps_none_of_dvcs(project, monkeypatch):
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(workspace, "LOCKS_MAPPED_FILES", True)
    session = workspace.stored_session()
    assert len(session.state().batch(3)) == 3
    assert str(project / "data") not in str(psutil.Process().memory_maps())
