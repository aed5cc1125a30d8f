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
LARGEST_ERROR = 1e-6  # of a gradient that passes for right


def fits_in_memory(inputs: Rows, hidden: int) -> bool:
    return len(inputs) * (inputs[:1].read().size + hidden) <= FLOAT_BUDGET


def equal_blocks(inputs: Rows) -> list[Rows]:
    """An even number of them, so that no thread waits at the end."""
    count = 2 * ceil(len(inputs) / (2 * BLOCK_ROWS))
    return inputs.blocks(ceil(len(inputs) / count))


class BlockedRows:
    """The rows of X, kept in blocks that threads or a cluster's workers share out."""

    def __init__(
        self, objective: Objective, inputs: Rows, hidden: int, workers: Workers = LOCAL
    ) -> None:
        self.m = len(inputs)
        remember = fits_in_memory(inputs, hidden)
        blocks = [_Block(objective, rows, remember) for rows in equal_blocks(inputs)]
        self.sum_over_blocks = workers.hold(blocks)

    def sum_activations(self, weights: Weights) -> Floats:
        """The sum of A over all rows: (hidden,)."""
        (sums,) = self.sum_over_blocks(partial(_Block.forward, weights=weights))
        return np.asarray(sums)

    def sum_reconstruction(self, weights: Weights, sparsity_slope: Floats) -> tuple[float, Floats]:
        """The sum of `Objective.reconstruction` over all rows."""
        slope = sparsity_slope.astype(weights.theta.dtype)
        error, gradient = self.sum_over_blocks(
            partial(_Block.backward, weights=weights, slope=slope)
        )
        return float(error), gradient


def require_right_gradient(objective: Objective) -> None:
    """On a tiny network, by the very code that trains. A wrong one would train without a sign."""
    rng, inputs, hidden = np.random.default_rng(0), 4, 2
    X = BlockedRows(objective, Rows(rng.random((12, inputs))), hidden)

    def cost(theta: Floats) -> tuple[float, Floats]:
        found = objective.cost(Weights(theta, hidden), X)
        return found.J, found.gradient.theta

    error = check_gradient(cost, rng.normal(0, 0.5, 2 * inputs * hidden + inputs + hidden))
    if not error < LARGEST_ERROR:
        raise UserError(
            f"The autoencoder's gradient is wrong: it differs from the numerical one by {error:.1e}"
            ", where a right one gives about 1e-9. In method/autoencoder.py, change "
            "J and its gradient together, and give any noise a fixed seed."
        )


class _Block:
    """Rows that, memory allowing, remember the first pass's work for the second."""

    def __init__(self, objective: Objective, rows: Rows, remember: bool) -> None:
        self.objective, self.rows, self.remember = objective, rows, remember
        self.remembered: tuple[Floats, Floats, Floats, Floats] | None = None

    def encoded(self, weights: Weights) -> tuple[Floats, Floats, Floats]:
        """The inputs, their activations, and the targets."""
        if self.remembered:
            theta, X, A, T = self.remembered
            if theta is weights.theta or np.array_equal(theta, weights.theta):
                return X, A, T
        X = self.objective.inputs(T := self.rows.read())
        return X, encode(weights, X), T

    def forward(self, weights: Weights) -> tuple[Floats]:
        self.remembered = None
        X, A, T = self.encoded(weights)
        if self.remember:
            self.remembered = weights.theta, X, A, T
        return (column_sums(A),)

    def backward(self, weights: Weights, slope: Floats) -> tuple[float, Floats]:
        return self.objective.reconstruction(weights, *self.encoded(weights), slope)
