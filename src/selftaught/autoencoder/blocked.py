"""J and its gradient over any number of rows, a block at a time.

Every row's error depends on ρ̂, a mean over all rows. So one evaluation makes two passes:
the first finds ρ̂, and the second backpropagates.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np

from selftaught.autoencoder.objective import Objective, column_sums, encode
from selftaught.autoencoder.weights import Weights
from selftaught.compute.blocks import LOCAL, Rows, Workers
from selftaught.core.arrays import Floats

BLOCK_ROWS = 2048
FLOAT_BUDGET = 2**26  # inputs and activations kept in memory: 256 MB of float32


@dataclass(frozen=True)
class Cost:
    """J's three terms at some weights, with the gradient and each unit's mean activation."""

    reconstruction: float
    decay: float
    sparsity: float
    gradient: Weights
    rho_hat: Floats

    @property
    def J(self) -> float:
        return self.reconstruction + self.decay + self.sparsity


def fits_in_memory(inputs: Rows, hidden: int) -> bool:
    return len(inputs) * (inputs[:1].read().size + hidden) <= FLOAT_BUDGET


def equal_blocks(inputs: Rows) -> list[Rows]:
    """An even number of them, so that no thread waits at the end."""
    count = 2 * ceil(len(inputs) / (2 * BLOCK_ROWS))
    return inputs.blocks(ceil(len(inputs) / count))


class BlockedObjective:
    """Call it with weights to get their `Cost` on `inputs`."""

    def __init__(
        self, objective: Objective, inputs: Rows, hidden: int, workers: Workers = LOCAL
    ) -> None:
        self.objective, self.m = objective, len(inputs)
        remember = fits_in_memory(inputs, hidden)
        blocks = [_Block(rows, remember) for rows in equal_blocks(inputs)]
        self.sum_over_blocks = workers.hold(blocks)

    def __call__(self, weights: Weights, steady: Callable[[Floats], Floats] | None = None) -> Cost:
        """For a minibatch, `steady` makes a less noisy ρ̂ for the gradient to use."""
        dtype = weights.theta.dtype
        (activation_sums,) = self.sum_over_blocks(partial(_Block.forward, weights=weights))
        rho_hat = activation_sums / self.m
        sparsity, slope = self.objective.sparsity(rho_hat)
        if steady:
            _, slope = self.objective.sparsity(steady(rho_hat))

        backward = partial(
            _Block.backward, objective=self.objective, weights=weights, slope=slope.astype(dtype)
        )
        error, gradient_sum = self.sum_over_blocks(backward)
        gradient = Weights(np.multiply(gradient_sum, 1 / self.m, dtype=dtype), weights.hidden)
        decay = self.objective.decay(weights, gradient)
        return Cost(float(error) / self.m, decay, sparsity, gradient, rho_hat)


class _Block:
    """Rows that, memory allowing, remember the first pass's work for the second."""

    def __init__(self, rows: Rows, remember: bool) -> None:
        self.rows, self.remember = rows, remember
        self.remembered: tuple[Floats, Floats, Floats] | None = None

    def encoded(self, weights: Weights) -> tuple[Floats, Floats]:
        if self.remembered:
            theta, X, A = self.remembered
            if theta is weights.theta or np.array_equal(theta, weights.theta):
                return X, A
        X = self.rows.read()
        return X, encode(weights, X)

    def forward(self, weights: Weights) -> tuple[Floats]:
        self.remembered = None
        X, A = self.encoded(weights)
        if self.remember:
            self.remembered = weights.theta, X, A
        return (column_sums(A),)

    def backward(
        self, objective: Objective, weights: Weights, slope: Floats
    ) -> tuple[float, Floats]:
        return objective.reconstruction(weights, *self.encoded(weights), slope)
