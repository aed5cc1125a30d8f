"""Around the autoencoder's training: workers, progress, checkpoints, and the report."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from selftaught.autoencoder import diagnostics
from selftaught.autoencoder.checkpoint import Checkpoint
from selftaught.autoencoder.training import Result, Settings, State
from selftaught.compute.blocks import Rows
from selftaught.compute.dask_cluster import available_workers
from selftaught.config import paths
from selftaught.core.errors import warn
from selftaught.core.progress import progress
from selftaught.core.storage import save_csv, save_json
from selftaught.pipeline.stage import checkpoint_path


@contextmanager
def supervised(settings: Settings, script: str) -> Iterator[dict[str, Any]]:
    """The options of `train`. The checkpoint goes once the block has ended well."""
    data = [paths.IMAGES, paths.UNLABELED, paths.SOURCE, paths.PREPROCESSING]
    checkpoint = Checkpoint(checkpoint_path(), settings, data, code=[Path(script)])
    steps = settings.warmup_steps + settings.max_iter
    with available_workers() as workers, progress("training", steps) as report:

        def on_step(state: State) -> None:
            report(len(state.curve), f"J = {state.curve[-1]:.4f}")
            checkpoint.save_if_due(state)

        yield {"workers": workers, "resume": checkpoint.load(), "on_step": on_step}
    checkpoint.remove()


def report_training(result: Result, inputs: Rows, settings: Settings) -> None:
    metrics = diagnostics.metrics(result, inputs, settings)
    if metrics["dead_units"] == settings.hidden_size:
        warn("No unit responds to its input. Lower weight_decay, or train for longer.")
    save_json(paths.TRAINING, metrics)
    save_json(paths.METRICS / "autoencoder.json", {k: metrics[k] for k in diagnostics.HEADLINE})
    curve = [(step, round(J, 4)) for step, J in enumerate(result.curve, 1)]
    save_csv(paths.PLOTS / "training_curve.csv", ("step", "J"), curve)
    histogram = diagnostics.activation_histogram(result.cost.rho_hat)
    save_csv(paths.PLOTS / "mean_activations.csv", ("mean_activation", "units"), histogram)
    print(diagnostics.summary(result))
