"""The manual's DVC and Git commands lose no picture or label, and send no pixel anywhere.

The project's photographs lie inside it.
"""

import hashlib
import io
import json
from itertools import count

import numpy as np
import pytest

from selftaught.core import paths
from selftaught.project.setup import privacy
from tests.helpers import QUICK, assert_refused, needs_sh
from tests.support.drawn import save_folders
from tests.support.project import ROOT, Project

pytestmark = [pytest.mark.slow, needs_sh]

COMMANDS = (
    "dvc exp run --name first -S softmax_max_iter=9",
    "git restore params.yaml",
    "dvc metrics diff && dvc plots diff && dvc plots show",
    "dvc exp run --queue --name queued -S softmax_max_iter=8 && dvc exp run --run-all",
    "dvc queue status && dvc exp show",
    "dvc exp apply first",
    "dvc exp apply queued",
    "dvc checkout",
    "dvc repro && git add . && git commit -m 'More labels'",
    "dvc add photos --out data/archive --force && git add . && git commit -m Archive",
    "dvc exp run --name archived -S softmax_max_iter=7",
    "dvc add photos --out data/archive --force && git add . && git commit -m Archive",
    "dvc push --all-tags && dvc pull --allow-missing",
    "dvc exp apply archived",
    "dvc get . data/models/model.npz --rev day-1 -o ../day-1.npz",
    "git checkout day-1 -- dvc.lock params.yaml metrics plots && dvc checkout",
    "dvc gc --all-commits --all-experiments --force",
    "dvc repro",
)


def shell(project, command, **options):
    return project.run("sh", "-c", command, **options)


@pytest.fixture(scope="module")
def committed(tmp_path_factory, mnist):
    root = tmp_path_factory.mktemp("manual") / "project"
    pile = save_folders(root / "photos", mnist[0][:60], "ab" * 30)
    project = Project.create(root, "--source", pile, **QUICK, patch_count=2000, landmarks=0)
    project.set(unlabeled_folders=["new"])
    shell(project, "dvc repro && selftaught sort photos --into sorted && selftaught report")
    for folder in ("inbox", "plots/sorted", "stages/maps", "metrics/x", "data/sources/mine", "."):
        save_folders(root / folder, mnist[0][:1], [""])
    shell(project, "dvc remote add --default store ../store")
    shell(project, "git add . && git commit -m 'First labels' && git tag day-1")
    return project


@pytest.fixture
def project(committed, borrow):
    return borrow(committed)


def test_git_and_the_remote_get_no_pixels_and_a_clone_gets_the_model(project):
    shell(project, "dvc exp run --temp -S softmax_max_iter=5 && dvc push --all-tags")
    listed = project.run("git", "log", "--all", "--name-only", "--format=").stdout.split()
    kinds = {name.rsplit(".")[-1] for name in listed if not name.startswith(privacy.SHIPPED)}
    assert kinds <= {"py", "yaml", "lock", "md", "csv", "json", "dvc/config"} | {
        *("gitignore", "gitattributes", "dvcignore")
    }
    sent = [path.read_bytes() for path in (project / "../store").rglob("*") if path.is_file()]
    figures = [*project.root.glob("data/*/*.json"), project / paths.PREDICTIONS]
    allowed = [path.read_bytes() for path in (*(project / p for p in privacy.PUSHED), *figures)]
    assert set(sent) <= set(allowed)
    for content in (content for content in sent if content.startswith(b"PK")):
        assert all(array.shape[-2:] != (28, 28) for array in np.load(io.BytesIO(content)).values())

    shell(project, "git clone . ../clone && cd ../clone && dvc pull data/models/model.npz")
    assert (project / "../clone" / paths.MODEL).read_bytes() == (project / paths.MODEL).read_bytes()
    told = shell(project, "cd ../clone && dvc repro && selftaught compare day-1").stdout
    assert "mends 0 of the mistakes and makes 0" in told


def test_no_command_takes_a_picture_or_a_label_that_nothing_has_recorded(project, mnist):
    numbers, rows = count(60), []

    def pictures():
        files = (project / "photos").rglob("*.png")
        return {file: hashlib.sha256(file.read_bytes()).digest() for file in files}

    for command in COMMANDS:
        save_folders(project / f"photos/new/{(n := next(numbers))}", mnist[0][n : n + 1], [""])
        rows.append(f"{n}/00000.png,a")
        with (project / paths.LABELS).open("a") as file:
            file.write(f"{rows[-1]}\n")
        before = pictures()
        shell(project, command)
        assert pictures() == before, command
    assert sorted((project / paths.LABELS).read_text().split()[1:]) == rows
    assert project.metrics()["n_train"] + project.metrics()["n_test"] == 60 + len(rows)

    shell(project, "git clone . ../other && cd ../other && dvc pull data/archive")
    assert len(list((project / "../other/data/archive").rglob("*.png"))) > 70
    nothing_trains_on_an_experiments_labels(project)
    each_experiment_has_its_own_pictures(project)


def nothing_trains_on_an_experiments_labels(project):
    labels = sorted((project / paths.LABELS).read_text().split())
    shell(project, "dvc exp apply first")
    assert_refused(shell(project, "dvc repro --force -s train_softmax", check=False), "restore")
    shell(project, "dvc exp run -S softmax_max_iter=6")
    assert sorted((project / paths.LABELS).read_text().split()) == labels
    assert project.metrics()["n_train"] + project.metrics()["n_test"] == 60 + len(labels) - 1


def each_experiment_has_its_own_pictures(project):
    shown = json.loads(shell(project, "dvc plots diff day-1 queued --json").stdout)["data"]
    assert len(shown["plots/samples.png"]) == 2


def test_an_output_that_is_added_later_stays_at_home():
    added = "    plots:\n      - plots/new.svg: {cache: false}\n    outs:\n      - data/new.npy\n"
    private = privacy.private_pipeline((ROOT / "dvc.yaml").read_text() + added)
    assert private.endswith(
        "new.svg: {push: false}\n    outs:\n      - data/new.npy: {push: false}\n"
    )
