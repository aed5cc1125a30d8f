"""A real scheduler with two worker processes."""

import socket
from unittest.mock import patch

import numpy as np
import pytest

import selftaught
from selftaught.core.arrays import pixel_rows
from selftaught.core.blocks import LOCAL, Rows
from selftaught.core.dask_cluster import ADDRESS, available_workers
from selftaught.core.errors import UserError
from selftaught.core.params import Params
from selftaught.features.autoencoder_inputs import fit_inputs
from selftaught.features.backbone.network import Backbone
from selftaught.features.encoder import Encoder
from selftaught.features.pixel_sources import PatchSource
from selftaught.inference.answers import Answers
from selftaught.io.images.source import open_source
from selftaught.method.autoencoder_blocks import BlockedRows
from selftaught.method.autoencoder_training import train
from selftaught.method.autoencoder_weights import Weights
from tests.helpers import training_settings
from tests.support.drawn import save_folders
from tests.support.loopback import loopback_cluster

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster():
    with loopback_cluster(workers=2) as cluster:
        yield cluster


@pytest.fixture
def workers(cluster, monkeypatch):
    monkeypatch.setenv(ADDRESS, cluster.address)
    with available_workers() as workers:
        yield workers


@pytest.fixture
def images(mnist, tmp_path):
    """Mapped from a file that is gone, so that no worker can open it."""
    np.save(tmp_path / "images.npy", mnist[0][:3000, ..., None])
    array = np.load(tmp_path / "images.npy", mmap_mode="r")
    (tmp_path / "images.npy").unlink()
    return Rows(array, np.arange(1, 3000))


def assert_close(actual, expected):
    assert np.linalg.norm(actual - expected) <= 1e-5 * np.linalg.norm(expected)


def test_the_objective_and_the_features_match_the_local_ones(workers, images):
    objective, weights = training_settings().objective, Weights.random(784, 25, seed=0)
    there, here = (
        objective.cost(weights, BlockedRows(objective, images.through(pixel_rows), 25, each))
        for each in (workers, LOCAL)
    )
    assert_close(there.J, here.J)
    assert_close(there.gradient.theta, here.gradient.theta)

    encoder = Encoder(PatchSource(5), weights.W1[:, :25], weights.b1, pool_grid=3)
    assert_close(encoder.features(images, workers), encoder.features(images))


def test_the_pipeline_and_predict_match_the_local_ones(cluster, new_project, small_source):
    project, runs = new_project(), []
    project.stages(last="fit_preprocessing")
    for variables in ({}, {ADDRESS: cluster.address}):
        project.stages("train_autoencoder", **variables)
        rows = project.run("selftaught", "predict", small_source, **variables).stdout.splitlines()
        runs.append((project.metrics()["accuracy"], [row.rpartition(",")[0] for row in rows]))
    (accuracy_here, labels_here), (accuracy_there, labels_there) = runs
    assert accuracy_there == pytest.approx(accuracy_here, abs=0.001)
    assert labels_there == labels_here


def test_an_unreachable_scheduler_is_named(monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv(ADDRESS, f"tcp://127.0.0.1:{unused.getsockname()[1]}")
        with pytest.raises(UserError, match="no scheduler answers"), available_workers():
            pass


@pytest.mark.parametrize("how", ["killed", "retired"])
def test_a_lost_worker_costs_no_result(images, capsys, monkeypatch, how):
    settings, inputs = training_settings(), images.through(pixel_rows)

    def lose_one(state):
        if len(state.curve) == settings.warmup_steps + 3 and how == "killed":
            cluster.workers[0].kill()
        elif len(state.curve) == settings.warmup_steps + 3:
            workers.client.retire_workers(workers.threads()[:1])

    with loopback_cluster(workers=2) as cluster:
        monkeypatch.setenv(ADDRESS, cluster.address)
        with available_workers() as workers:
            result = train(inputs, settings, workers=workers, on_step=lose_one)
    assert "A worker was lost" in capsys.readouterr().err
    assert np.isclose(result.cost.J, train(inputs, settings).cost.J, rtol=1e-4)


def test_the_workers_run_the_backbone_for_the_usual_cache(workers, images, tiny_backbone, tmp_path):
    params, some = Params(backbone=str(tiny_backbone), patch_count=500), images[:30]
    local = fit_inputs(some, some, params)
    with patch.object(Backbone, "exact_tokens", side_effect=AssertionError("It ran here.")):
        shared = fit_inputs(some, some, params, tmp_path, workers)
        weights = Weights.random(shared.rows[:1].read().size, 8, seed=0)
        encoder = Encoder(shared.source, weights.W1, weights.b1)
        features = encoder.features(images[20:50], workers)
        assert np.array_equal(encoder.features(images[20:50]), features)
    assert np.array_equal(shared.rows.read(), local.rows.read())


def test_the_workers_predict_with_a_backbone(workers, mnist, tiny_backbone, tmp_path):
    pile = save_folders(tmp_path / "pile", mnist[0][:24], "ab" * 12)
    small = {"hidden_size": 8, "warmup_steps": 5, "patch_count": 500}
    model = selftaught.fit(pile, backbone=str(tiny_backbone), **small)
    entries = open_source(pile, with_labels=False).entries

    def confidences(workers):
        return [answer.confidence for block in Answers(model, entries, workers) for answer in block]

    with patch.object(Backbone, "tokens", side_effect=AssertionError("It ran here.")):
        shared = confidences(workers)
    assert shared == pytest.approx(confidences(LOCAL), abs=1e-5)
