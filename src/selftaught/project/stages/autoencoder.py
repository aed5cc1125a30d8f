"""Saving the state of training now and then, so that an interrupted run can carry on.

What a finished run reports about itself.

Around the autoencoder's training: workers, progress, checkpoints, and the report.
"""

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
from selftaught.core.blocks import Rows, rows_per_block
from selftaught.core.code_version import code_digest
from selftaught.core.dask_cluster import available_workers
from selftaught.core.errors import warn
from selftaught.core.hashing import files_digest
from selftaught.core.progress import progress
from selftaught.core.storage import Damaged, discard, load_arrays, save_arrays, save_csv, save_json
from selftaught.method.autoencoder import encode
from selftaught.method.autoencoder_training import TrainingResult, TrainingSettings, TrainingState
from selftaught.project.stages.running import checkpoint_path

INTERVAL_SECONDS = 15.0

HEADLINE = "objective", "sparsity"


class Checkpoint:
    """One file, which is good only for the settings, data and code that wrote it."""

    def __init__(
        self, path: Path, settings: TrainingSettings, data: Sequence[Path], code: Sequence[Path]
    ) -> None:
        self.path, self.data = path, data
        # Hashed now, while the files still hold the code that is running.
        self.recipe = repr(settings) + code_digest() + files_digest(code)
        self.due = time.monotonic() + INTERVAL_SECONDS

    @cached_property
    def key(self) -> str:
        """Hashed late, so that a short run never reads its data for this."""
        return sha256((self.recipe + files_digest(self.data)).encode()).hexdigest()

    def load(self) -> TrainingState | None:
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
        if time.monotonic() >= self.due:
            save_arrays(self.path, {"key": self.key, **vars(state)})
            self.due = time.monotonic() + INTERVAL_SECONDS

    def remove(self) -> None:
        discard(self.path)


def training_metrics(
    result: TrainingResult, inputs: Rows, settings: TrainingSettings
) -> dict[str, float | str]:
    sample = inputs.sample(max(256, 4 * rows_per_block(inputs.array.shape[1:])), settings.seed)
    # A dead unit gives the same answer to every input: always off, or always at rho.
    variation = encode(result.weights, sample.read()).std(axis=0)
    cost = result.cost
    return {
        "objective": round(cost.J, 6),
        "reconstruction": round(cost.reconstruction, 6),
        "decay": round(cost.decay, 6),
        "sparsity": round(cost.sparsity, 6),
        "dead_units": int(np.sum(variation < settings.objective.rho / 20)),
        "iterations": result.iterations,
        "stopped_by": result.stopped_by,
    }


def training_summary(result: TrainingResult) -> str:
    """Why it stopped is told only if more iterations would have helped."""
    line = f"Trained for {len(result.curve):,} steps, to the objective J = {result.cost.J:.4f}."
    was_cut_short = result.stopped_by == "max_iter" and result.iterations > 0
    return line + " It reached max_iter: a higher one may lower J further." * was_cut_short


def activation_histogram(rho_hat: Floats) -> list[tuple[float, int]]:
    """The middle of each bin of mean activation, and the number of units in it."""
    counts, edges = np.histogram(rho_hat, bins=20)
    middles = (edges[:-1] + edges[1:]) / 2
    return list(zip(middles.round(6).tolist(), counts.tolist(), strict=True))


@contextmanager
def supervised(settings: TrainingSettings, script: str) -> Iterator[dict[str, Any]]:
    """The options of `train`. The checkpoint goes once the block has ended well."""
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
    metrics = training_metrics(result, inputs, settings)
    if metrics["dead_units"] == settings.hidden_size:
        warn("No unit responds to its input. Lower weight_decay, or train for longer.")
    save_json(paths.TRAINING, metrics)
    save_json(paths.METRICS / "autoencoder.json", {k: metrics[k] for k in HEADLINE})
    curve = [(step, round(J, 4)) for step, J in enumerate(result.curve, 1)]
    save_csv(paths.PLOTS / "training_curve.csv", ("step", "J"), curve)
    histogram = activation_histogram(result.cost.rho_hat)
    save_csv(paths.PLOTS / "mean_activations.csv", ("mean_activation", "units"), histogram)
    print(training_summary(result))
