"""What is measured of a trained autoencoder."""

import numpy as np

from selftaught.core.blocks import Rows, rows_per_block
from selftaught.core.errors import warn
from selftaught.method.autoencoder import encode
from selftaught.method.autoencoder_training import TrainingResult, TrainingSettings


def training_metrics(
    result: TrainingResult, inputs: Rows, settings: TrainingSettings
) -> dict[str, float | str]:
    """Return the terms of J, the number of dead units, and why training stopped."""
    sample = inputs.sample(max(256, 4 * rows_per_block(inputs.array.shape[1:])), settings.seed)
    # A dead unit gives the same answer to every input: always off, or always at rho.
    variation = encode(result.weights, sample.read()).std(axis=0)
    dead_units = int(np.sum(variation < settings.objective.rho / 20))
    if dead_units == settings.hidden_size:
        warn("No unit responds to its input. Lower weight_decay, or train for longer.")
    cost = result.cost
    return {
        "objective": round(cost.J, 6),
        "reconstruction": round(cost.reconstruction, 6),
        "decay": round(cost.decay, 6),
        "sparsity": round(cost.sparsity, 6),
        "dead_units": dead_units,
        "iterations": result.iterations,
        "stopped_by": result.stopped_by,
    }
