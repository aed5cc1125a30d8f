"""The sums that the autoencoder's J needs, over any number of rows, a block at a time.

Every row's error depends on ρ̂, a mean over all rows. So one evaluation makes two passes:
the first finds ρ̂, and the second backpropagates.
"""

from functools import partial
from math import ceil

import numpy as np

from selftaught.core.arrays import Floats
from selftaught.core.blocks import LOCAL, Rows, Workers
from selftaught.core.errors import UserError
from selftaught.method.autoencoder import Objective, column_sums, encode
from selftaught.method.autoencoder_weights import Weights
from selftaught.method.gradient_check import check_gradient

BLOCK_ROWS = 2048
FLOAT_BUDGET = 2**26  # inputs and activations kept in memory: 256 MB of float32
LARGEST_ERROR = 1e-6  # the largest relative error that passes the gradient check


def fits_in_memory(inputs: Rows, hidden: int) -> bool:
    """Return whether all the inputs and their activations fit in `FLOAT_BUDGET`."""
    return len(inputs) * (inputs[:1].read().size + hidden) <= FLOAT_BUDGET


def equal_blocks(inputs: Rows) -> list[Rows]:
    """Cut the rows into an even number of equal blocks, so that no thread waits at the end."""
    count = 2 * ceil(len(inputs) / (2 * BLOCK_ROWS))
    return inputs.blocks(ceil(len(inputs) / count))


class BlockedRows:
    """The rows of X, kept in blocks that threads or a cluster's workers share out."""

    def __init__(
        self, objective: Objective, inputs: Rows, hidden: int, workers: Workers = LOCAL
    ) -> None:
        self.m = len(inputs)
        keep_forward_pass = fits_in_memory(inputs, hidden)
        blocks = [_Block(objective, rows, keep_forward_pass) for rows in equal_blocks(inputs)]
        self.sum_over_blocks = workers.hold(blocks)

    def sum_activations(self, weights: Weights) -> Floats:
        """Return the sum of A over all rows: (hidden,)."""
        (sums,) = self.sum_over_blocks(partial(_Block.forward, weights=weights))
        return np.asarray(sums)

    def sum_reconstruction(self, weights: Weights, sparsity_slope: Floats) -> tuple[float, Floats]:
        """Return the sum over all rows of both results of `Objective.reconstruction`."""
        slope = sparsity_slope.astype(weights.theta.dtype)
        error, gradient = self.sum_over_blocks(
            partial(_Block.backward, weights=weights, slope=slope)
        )
        return float(error), gradient


def require_right_gradient(objective: Objective) -> None:
    """Check the gradient numerically on a tiny network, and raise `UserError` if it is wrong.

    The check runs the very code that trains. A wrong gradient would train without any sign.
    """
    rng = np.random.default_rng(0)
    inputs, hidden = 4, 2
    X = BlockedRows(objective, Rows(rng.random((12, inputs))), hidden)

    def cost(theta: Floats) -> tuple[float, Floats]:
        result = objective.cost(Weights(theta, hidden), X)
        return result.J, result.gradient.theta

    theta = rng.normal(0, 0.5, 2 * inputs * hidden + inputs + hidden)
    error = check_gradient(cost, theta)
    if not error < LARGEST_ERROR:
        raise UserError(
            f"The autoencoder's gradient is wrong: it differs from the numerical one by {error:.1e}"
            ", where a right one gives about 1e-9. In method/autoencoder.py, change "
            "J and its gradient together, and give any noise a fixed seed."
        )


class _Block:
    """A block of rows. Memory allowing, it keeps its forward pass for the backward pass."""

    def __init__(self, objective: Objective, rows: Rows, keep_forward_pass: bool) -> None:
        self.objective = objective
        self.rows = rows
        self.keep_forward_pass = keep_forward_pass
        self.kept: tuple[Floats, Floats, Floats, Floats] | None = None  # theta, X, A and T

    def encoded(self, weights: Weights) -> tuple[Floats, Floats, Floats]:
        """Return the inputs X, their activations A, and the targets T."""
        if self.kept:
            theta, X, A, T = self.kept
            if theta is weights.theta or np.array_equal(theta, weights.theta):
                return X, A, T
        T = self.rows.read()
        X = self.objective.inputs(T)
        return X, encode(weights, X), T

    def forward(self, weights: Weights) -> tuple[Floats]:
        """Return the sum of A over this block's rows."""
        self.kept = None
        X, A, T = self.encoded(weights)
        if self.keep_forward_pass:
            self.kept = weights.theta, X, A, T
        return (column_sums(A),)

    def backward(self, weights: Weights, slope: Floats) -> tuple[float, Floats]:
        """Return the sums of the reconstruction error and the gradient over this block's rows."""
        X, A, T = self.encoded(weights)
        return self.objective.reconstruction(weights, X, A, T, slope)
