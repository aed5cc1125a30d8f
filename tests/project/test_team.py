"""Two colleagues share a real project through Git."""

import shutil

import numpy as np
import pytest
from PIL import Image

from selftaught.core import paths
from tests.helpers import QUICK, assert_refused, csv_rows
from tests.support.drawn import save_folders
from tests.support.project import Project

pytestmark = pytest.mark.slow

SMALL = QUICK | {"patch_count": 2000, "landmarks": 0, "invariance": False}


@pytest.fixture(scope="module")
def digits(mnist):
    return mnist[0][mnist[1] < 3][:120], mnist[1][mnist[1] < 3][:120]


@pytest.fixture(scope="module")
def clones(tmp_path_factory, digits):
    root = tmp_path_factory.mktemp("team")
    pile = save_folders(root / "pile", digits[0], [""] * 120)
    first = Project.create(root / "first", "--source", pile, **SMALL)
    label(first, digits, range(20))
    train_and_commit(first)
    first.run("git", "clone", "--bare", ".", "../origin")
    shutil.rmtree(first / ".git")
    for name in ("one", "two"):
        Project(root).run("git", "clone", "origin", name)
    return Project(root / "one"), Project(root / "two")


@pytest.fixture
def team(clones, borrow):
    borrow(clones[0])  # with the other, which lies beside it
    return clones


def label(project, digits, numbers):
    with (project / paths.LABELS).open("a") as table:
        table.writelines(f"{number:05}.png,{digits[1][number]}\n" for number in numbers)


def train_and_commit(project):
    project.run("dvc", "repro")
    project.commit("Labels")


def labels_used(project):
    return project.metrics()["n_train"] + project.metrics()["n_test"]


def each_keeps_the_pictures_in_their_own_place(team):
    one, two = team
    own = shutil.copytree(one / "../pile", two / "../elsewhere")
    two.run("selftaught", "locate", own)
    two.run("git", "commit", "-am", "Locate")
    two.run("git", "push")
    assert not two.run("git", "grep", "elsewhere", check=False).stdout
    one.run("git", "pull")


def they_get_different_images_and_looking_changes_no_tracked_file(team, digits):
    offered = []
    for number, project in enumerate(team, 1):
        table = project.run("selftaught", "suggest", "-n", 10, "--share", f"{number}/2").stdout
        assert not project.run("git", "status", "--porcelain").stdout
        header, *lines = table.splitlines()
        numbers = [int(row["file"][-9:-4]) for row in csv_rows(table)]
        filled = [f"{line}{digits[1][n]}" for line, n in zip(lines, numbers, strict=True)]
        (project / "../filled.csv").write_text("\n".join([header, *filled[:8], *lines[8:]]))
        assert "8 new" in project.run("selftaught", "labels", "import", "../filled.csv").stdout
        offered += numbers
    assert len(set(offered)) == 20


def their_work_merges_and_a_dispute_stops_nothing(team):
    for project, name in zip(team, "01", strict=True):
        table = project / paths.LABELS
        lines = table.read_text().splitlines(keepends=True)
        lines[1] = f"00000.png,{'class ' + name}\n"
        del lines[2 + int(name)]
        table.write_text("".join(lines))
        project.run("git", "commit", "-am", "Correct")
        train_and_commit(project)
        project.run("git", "pull", "--no-edit")
        project.run("git", "push")
    assert "00000.png: class 1 or class 0" in project.run("dvc", "repro").stderr
    assert labels_used(project) == 20 + 16 - 2 - 1
    first = csv_rows(project.run("selftaught", "suspects").stdout)[0]
    assert first["file"].endswith("00000.png") and "class 1 or class 0" in first["reason"]


def an_applied_experiment_takes_no_committed_label(team, digits):
    project = team[1]
    project.run("git", "commit", "-am", "Train")
    project.run("dvc", "exp", "run", "-n", "earlier", "-S", "softmax_max_iter=50")
    table = (project / paths.LABELS).read_text()
    label(project, digits, [n for n in range(120) if f"{n:05}.png" not in table][-3:])
    project.run("git", "commit", "-am", "Three more")
    project.run("dvc", "exp", "apply", "earlier")
    project.run("dvc", "repro")
    assert labels_used(project) == 36


def the_users_word_on_a_changed_file_reaches_the_model(team):
    project = team[1]
    noise = np.random.default_rng(0).integers(256, size=(28, 28), dtype=np.uint8)
    Image.fromarray(noise).save(project / "../elsewhere/00010.png")
    project.run("dvc", "repro", check=False)
    for word, count in (("replaced", 35), ("edited", 36)):
        project.run("selftaught", "labels", word, "00010.png")
        project.run("dvc", "repro")
        assert labels_used(project) == count


def test_from_sharing_the_work_to_one_model(team, digits):
    each_keeps_the_pictures_in_their_own_place(team)
    they_get_different_images_and_looking_changes_no_tracked_file(team, digits)
    their_work_merges_and_a_dispute_stops_nothing(team)
    an_applied_experiment_takes_no_committed_label(team, digits)
    the_users_word_on_a_changed_file_reaches_the_model(team)


def test_two_imports_at_once_keep_every_row(team):
    project, runs = team[0], []
    project.run("dvc", "repro", "extract_features")
    for start in (40, 80):
        rows = "".join(f"{n:05}.png,0,thing {n}\n" for n in range(start, start + 40))
        (project / f"../{start}.csv").write_text("file,label,group\n" + rows)
        runs += [project.start("selftaught", "labels", "import", f"../{start}.csv", "--overwrite")]
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0, 0]
    groups = csv_rows((project / paths.GROUPS).read_text())
    remembered = (project / paths.LABEL_IDS).read_text()
    assert len(groups) == 80 and all(row["id"] in remembered for row in groups)


def test_missing_pictures_lead_to_locate(team):
    team[0].run("dvc", "repro", "extract_features")
    shutil.rmtree(team[0] / "../pile")
    assert_refused(team[0].run("selftaught", "suggest", check=False), "selftaught locate")
