"""Around the autoencoder's training: workers, progress, checkpoints, and the report."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import Floats
from selftaught.core.blocks import Rows
from selftaught.core.code_version import code_digest
from selftaught.core.dask_cluster import available_workers
from selftaught.core.errors import warn
from selftaught.core.hashing import files_digest
from selftaught.core.progress import progress
from selftaught.core.storage import Damaged, discard, load_arrays, save_arrays, save_csv, save_json
from selftaught.method.autoencoder_training import TrainingResult, TrainingSettings, TrainingState
from selftaught.pipeline.autoencoder import training_metrics
from selftaught.project.stages.running import checkpoint_path

INTERVAL_SECONDS = 15.0  # between checkpoints
HEADLINE = "objective", "sparsity"  # the metrics that DVC compares


class Checkpoint:
    """The state of training, saved now and then so that an interrupted run can carry on.

    It is good only for the settings, data and code that wrote it.
    """

    def __init__(
        self, path: Path, settings: TrainingSettings, data: Sequence[Path], code: Sequence[Path]
    ) -> None:
        self.path = path
        self.data = data
        # Hashed now, while the files still hold the code that is running.
        self.recipe = repr(settings) + code_digest() + files_digest(code)
        self.due = time.monotonic() + INTERVAL_SECONDS

    @cached_property
    def key(self) -> str:
        """The hash of the settings, code and data. It is lazy: a short run never needs it."""
        return sha256((self.recipe + files_digest(self.data)).encode()).hexdigest()

    def load(self) -> TrainingState | None:
        """Return the saved state, or None if there is none that fits."""
        if not self.path.exists():
            return None
        try:
            arrays = load_arrays(self.path)  # the archive's checksums catch damage
            state = TrainingState(
                arrays["theta"], arrays["moments"], arrays["trend"], arrays["curve"].tolist()
            )
            key = str(arrays["key"])
        except (Damaged, KeyError):
            warn(f"{self.path}: is damaged, so training starts afresh.")
            return None
        if key != self.key:
            warn(f"{self.path}: is from other data, settings or code, so training starts afresh.")
            return None
        print(f"Resuming from a checkpoint at step {len(state.curve):,}.", file=sys.stderr)
        return state

    def save_if_due(self, state: TrainingState) -> None:
        """Save the state, if `INTERVAL_SECONDS` have passed since the last time."""
        if time.monotonic() >= self.due:
            save_arrays(self.path, {"key": self.key, **vars(state)})
            self.due = time.monotonic() + INTERVAL_SECONDS

    def remove(self) -> None:
        """Delete the file."""
        discard(self.path)


def training_summary(result: TrainingResult) -> str:
    """Return a line on the training. It says why L-BFGS stopped, if that ran."""
    line = f"Trained for {len(result.curve):,} steps, to the objective J = {result.cost.J:.4f}."
    if result.stopped_by == "max_iter" and result.iterations > 0:
        line += " It reached max_iter: a higher one may lower J further."
    elif result.iterations:
        line += (
            f" J had settled after {result.iterations:,} iterations of L-BFGS, short of max_iter."
        )
    return line


def activation_histogram(rho_hat: Floats) -> list[tuple[float, int]]:
    """Return the middle of each bin of mean activation (units,), and the number of units in it."""
    counts, edges = np.histogram(rho_hat, bins=20)
    middles = (edges[:-1] + edges[1:]) / 2
    return list(zip(middles.round(6).tolist(), counts.tolist(), strict=True))


@contextmanager
def supervised(settings: TrainingSettings, script: str) -> Iterator[dict[str, Any]]:
    """Yield the options of `train`. The checkpoint is deleted once the block has ended well."""
    data = [paths.IMAGES, paths.UNLABELED, paths.SOURCE, paths.PREPROCESSING]
    checkpoint = Checkpoint(checkpoint_path(), settings, data, code=[Path(script)])
    steps = settings.warmup_steps + settings.max_iter
    with available_workers() as workers, progress("training", steps) as report:

        def on_step(state: TrainingState) -> None:
            report(len(state.curve), f"J = {state.curve[-1]:.4f}")
            checkpoint.save_if_due(state)

        yield {"workers": workers, "resume": checkpoint.load(), "on_step": on_step}
    checkpoint.remove()


def report_training(result: TrainingResult, inputs: Rows, settings: TrainingSettings) -> None:
    """Write the metrics and the curves of a finished training, and print its summary."""
    metrics = training_metrics(result, inputs, settings)
    save_json(paths.TRAINING, metrics)
    save_json(paths.METRICS / "autoencoder.json", {k: metrics[k] for k in HEADLINE})
    curve = [(step, round(J, 4)) for step, J in enumerate(result.curve, 1)]
    save_csv(paths.PLOTS / "training_curve.csv", ("step", "J"), curve)
    histogram = activation_histogram(result.cost.rho_hat)
    save_csv(paths.PLOTS / "mean_activations.csv", ("mean_activation", "units"), histogram)
    print(training_summary(result))
