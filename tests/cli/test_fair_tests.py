"""`test` and `compare` score a model only on what is new to it, against the true labels."""

import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image

from selftaught.core import paths
from tests.helpers import QUICK, assert_refused, csv_rows, posix_only, with_comment
from tests.support.project import Project

pytestmark = pytest.mark.slow


def save_shots(folder, mnist, parts, shot=0, name="part"):
    """Each digit is a part. Every tenth has the wrong label."""
    images, labels = (side[mnist[1] < 2] for side in mnist)
    for part in parts:
        (own := folder / "ab"[labels[part] ^ (part % 10 == 0)]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.roll(images[part], shot, 1)).save(own / f"{name}{part}_{shot}.jpg")
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory, mnist):
    home = tmp_path_factory.mktemp("fair")
    source, small = save_shots(home / "pile", mnist, range(120)), {"patch_count": 3000}
    given = "--source", source, "--group-by", r"(?i)(part\d+)_"
    project = Project.create(home / "project", *given, **QUICK, **small, landmarks=0)
    project.run("dvc", "repro")
    project.commit("Run")
    return project


@pytest.fixture
def project(trained, borrow):
    return borrow(trained)


def tested(project, folder, *options):
    """From outside the project, with the model file alone."""
    command = "selftaught", "test", folder, "--model", project / paths.MODEL, "--json", *options
    return Project(folder).run(*command, check=False)


tested.__test__ = False


def test_comments_in_the_jpegs_move_nothing(project):
    source, model = project / "../pile", (project / paths.MODEL).read_bytes()
    for file in source.rglob("*.jpg"):
        file.write_bytes(with_comment(file.read_bytes()))
    project.run("dvc", "repro")
    assert (project / paths.MODEL).read_bytes() == model
    assert json.loads(tested(project, source).stdout)["n_test"] == project.metrics()["n_test"]
    assert "(p = 1)" in project.run("selftaught", "compare", "HEAD").stdout


def test_converted_copies_and_other_shots_of_training_parts_are_left_out(project, mnist, tmp_path):
    save_shots(tmp_path / "shots", mnist, range(130), shot=1, name="PART")
    for number, file in enumerate((project / "../pile").rglob("*.jpg")):
        (own := tmp_path / "copies" / file.parent.name).mkdir(parents=True, exist_ok=True)
        Image.open(file).save(own / f"{number}.png")
    for folder, new in ("shots", 10), ("copies", 0):
        figures = json.loads(tested(project, tmp_path / folder).stdout)
        assert figures["n_test"] == project.metrics()["n_test"] + new


def test_true_labels_beside_the_guesses_are_asked_about(project, mnist, tmp_path):
    folder, table = save_shots(tmp_path / "new", mnist, range(200, 250)), tmp_path / "table.csv"
    header, *lines = project.run("selftaught", "predict", folder).stdout.splitlines()
    rows = csv_rows("\n".join([header, *lines]))
    truths = [row["file"].split("/")[-2] for row in rows]
    table.write_text(
        "\n".join(map(",".join, zip([header, *lines], ["mine", *truths], strict=True)))
    )
    assert_refused(tested(project, folder, "--labels", table), "label or in mine", "--label-column")
    figures = json.loads(
        tested(project, folder, "--labels", table, "--label-column", "mine").stdout
    )
    right = np.mean([row["label"] == truth for row, truth in zip(rows, truths, strict=True)])
    assert figures["accuracy"] == pytest.approx(right) and right < 0.95


@posix_only
def test_a_read_only_project_predicts(project, tmp_path):
    copy = Project(shutil.copytree(project.root, tmp_path / "project"))
    (copy / paths.JOURNAL).mkdir(exist_ok=True)
    copy.run("chmod", "-R", "a-w", ".")
    bound = ("setpriv", "--bounding-set=-dac_override") if os.geteuid() == 0 else ()  # noqa: TID251
    assert copy.run(*bound, "touch", "data/new", check=False).returncode
    table = copy.run(*bound, "selftaught", "predict", project / "../pile").stdout
    copy.run("chmod", "-R", "u+w", ".")
    assert len(csv_rows(table)) == 120
