from copy import deepcopy

import numpy as np
import pytest

from examples import exercise as textbook
from selftaught.core.arrays import pixel_rows
from selftaught.core.blocks import Rows, single_threaded_blas
from selftaught.core.errors import UserError
from selftaught.method.autoencoder_training import TrainingState, train
from selftaught.pipeline.autoencoder import training_metrics
from selftaught.pipeline.presets import PRESETS
from selftaught.project.stages import autoencoder as checkpoints
from selftaught.project.stages.autoencoder import Checkpoint
from tests.helpers import training_settings


@pytest.fixture(scope="module")
def X(mnist):
    return pixel_rows(mnist[0][:400, 4:24:2, 4:24:2])


@pytest.mark.parametrize(("rho", "beta"), [(0.1, 3), (0.02, 10), (0.3, 0)])
def test_ends_as_low_as_the_textbook(X, rho, beta):
    result = train(Rows(X), training_settings(rho, beta, warmup_steps=500, max_iter=400))
    J, _ = textbook.cost(result.weights.theta.astype(float), X.astype(float), 25, rho, beta)
    assert result.stopped_by == "tolerance"
    assert np.isclose(result.cost.J, J, rtol=1e-5)
    with single_threaded_blas:  # on so little data, threads only wait for each other
        assert 1.005 * textbook.train(X.astype(float), 25, rho=rho, beta=beta).fun > J


def test_lbfgs_alone_runs_every_iteration(X):
    result = train(Rows(X), training_settings(**PRESETS["textbook"].values, max_iter=120))
    assert (result.iterations, result.stopped_by) == (120, "max_iter")
    assert result.curve == sorted(result.curve, reverse=True)


def test_silenced_units_count_as_dead(X):
    settings = training_settings()
    result = train(Rows(X), settings)
    result.weights.W1[:3] = 0
    assert training_metrics(result, Rows(X), settings)["dead_units"] == 3


def test_too_many_weights_are_refused():
    with pytest.raises(UserError, match="hidden_size"):
        train(Rows(np.zeros((2, 10_000), np.float32)), training_settings(hidden_size=10_000))


@pytest.mark.parametrize("step", [100, 202])
def test_a_resumed_run_ends_at_the_same_J(X, step):
    settings, saved = training_settings(warmup_steps=200, max_iter=400), []

    def keep(state):
        if len(state.curve) == step:
            saved.append(deepcopy(state))

    whole = train(Rows(X), settings, on_step=keep)
    steps = []
    resumed = train(
        Rows(X), settings, resume=saved[0], on_step=lambda s: steps.append(len(s.curve))
    )
    assert steps[0] == step + 1
    assert resumed.curve[:step] == whole.curve[:step]
    assert np.isclose(resumed.cost.J, whole.cost.J, rtol=1e-3)


@pytest.mark.parametrize("change", ["nothing", "settings", "data", "code", "cut", "flipped"])
def test_only_its_own_whole_checkpoint_is_used(tmp_path, monkeypatch, change):
    monkeypatch.setattr(checkpoints, "INTERVAL_SECONDS", 0)
    path, data, code = (tmp_path / name for name in ("state.npz", "data", "code"))
    data.write_text("a")
    code.write_text("a")
    state = TrainingState(np.ones(500), np.ones((2, 500)), np.ones(5), [3.0, 2.0])
    Checkpoint(path, training_settings(), [data], [code]).save_if_due(state)

    content = path.read_bytes()
    if change in ("data", "code"):
        (tmp_path / change).write_text("b")
    elif change in ("cut", "flipped"):
        path.write_bytes(content[:2000] + (b"?" + content[2001:]) * (change == "flipped"))
    settings = training_settings(beta=5.0 if change == "settings" else 3.0)
    loaded = Checkpoint(path, settings, [data], [code]).load()

    assert (loaded and loaded.curve) == (state.curve if change == "nothing" else None)
