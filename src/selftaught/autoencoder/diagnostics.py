"""What a finished run reports about itself."""

import numpy as np

from selftaught.autoencoder.objective import encode
from selftaught.autoencoder.training import Result, Settings
from selftaught.compute.blocks import Rows, rows_per_block
from selftaught.core.arrays import Floats

HEADLINE = "objective", "sparsity"


def metrics(result: Result, inputs: Rows, settings: Settings) -> dict[str, float | str]:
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


def summary(result: Result) -> str:
    """Why it stopped is told only if more iterations would have helped."""
    line = f"Trained for {len(result.curve):,} steps, to the objective J = {result.cost.J:.4f}."
    was_cut_short = result.stopped_by == "max_iter" and result.iterations > 0
    return line + " It reached max_iter: a higher one may lower J further." * was_cut_short


def activation_histogram(rho_hat: Floats) -> list[tuple[float, int]]:
    """The middle of each bin of mean activation, and the number of units in it."""
    counts, edges = np.histogram(rho_hat, bins=20)
    middles = (edges[:-1] + edges[1:]) / 2
    return list(zip(middles.round(6).tolist(), counts.tolist(), strict=True))
