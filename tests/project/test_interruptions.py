"""Training that is killed, or runs out of disk."""

import signal
import time
from pathlib import Path

import pytest

from selftaught.core import paths
from tests.helpers import assert_refused, posix_only
from tests.support.project import family, kill, stage_command

pytestmark = pytest.mark.slow

CHECKPOINT = "data/checkpoints/workspace.npz"


@pytest.fixture(scope="module")
def trained(new_project):
    project = new_project(warmup_steps=400, max_iter=400)
    code = project / "stages/__init__.py"
    hurry = "import selftaught.project.stages.autoencoder as c\nc.INTERVAL_SECONDS = 0.1\n"
    code.write_text(code.read_text("utf-8") + hurry, "utf-8")
    project.stages(last="train_autoencoder")
    return project


@pytest.fixture
def project(trained, borrow):
    return borrow(trained)


@pytest.fixture(scope="module")
def uninterrupted_J(trained):
    return trained.metrics()["objective"]


def interrupt(project, command, stop):
    with project.start(*command) as process:
        while process.poll() is None and not (project / CHECKPOINT).exists():
            time.sleep(0.01)
        stop(process)
        errors = process.communicate()[1]
    assert process.returncode != 0
    assert "Traceback" not in errors


def test_dvc_repro_resumes_after_a_kill(project, uninterrupted_J):
    command = "dvc", "repro", "--single-item", "train_autoencoder"
    interrupt(project, command, lambda dvc: kill(family(dvc)))
    assert "Resuming from a checkpoint" in project.run(*command).stderr
    assert project.metrics()["objective"] == pytest.approx(uninterrupted_J, rel=1e-3)
    assert not list((project / CHECKPOINT).parent.iterdir())


@posix_only
def test_ctrl_c_leaves_nothing_half_written(project):
    command, before = stage_command("train_autoencoder"), (project / paths.AUTOENCODER).read_bytes()
    interrupt(project, command, lambda stage: stage.send_signal(signal.SIGINT))
    assert not list(project.root.rglob("*.partial"))
    assert (project / paths.AUTOENCODER).read_bytes() == before
    assert "Resuming from a checkpoint" in project.run(*command).stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_leaves_earlier_results_whole(project):
    images = project / paths.IMAGES
    before = images.read_bytes()
    images.with_name(f".{images.name}.partial").symlink_to("/dev/full")
    assert_refused(project.stages(last="fetch_mnist", check=False), "images.npy", "disk is full")
    assert images.read_bytes() == before
