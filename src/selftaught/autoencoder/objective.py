"""The sparse autoencoder's objective and its gradient. Rows are samples.

    A = sigmoid(X W1ᵀ + b1)
    X̂ = sigmoid(A W2ᵀ + b2)         or without the sigmoid: the linear decoder
    ρ̂ = the mean of A over the m rows
    J = ‖X̂ − X‖² / 2m  +  λ/2 (‖W1‖² + ‖W2‖²)  +  β Σⱼ KL(ρ ‖ ρ̂ⱼ)

docs/method.md derives the gradient. `blocked` feeds these functions a block of rows at a time.
"""

from dataclasses import dataclass

import numpy as np

from selftaught.autoencoder.weights import Weights
from selftaught.core.arrays import Floats, sigmoid

STRIP_VALUES = 2**17  # few enough to stay in a core's cache from one elementwise step to the next


@dataclass(frozen=True)
class Objective:
    """The constants of J, with a method for each of its terms."""

    rho: float
    beta: float
    weight_decay: float
    linear_decoder: bool

    def reconstruction(
        self, weights: Weights, X: Floats, A: Floats, sparsity_slope: Floats
    ) -> tuple[float, Floats]:
        """‖X̂ − X‖² / 2, and backpropagation, both summed over the rows of X."""
        error, delta_out = self.output_layer(weights, X, A)
        delta_hidden = delta_out @ weights.W2
        delta_hidden += sparsity_slope
        through_sigmoid(delta_hidden, A)

        gradient = Weights(np.empty_like(weights.theta), weights.hidden)
        np.matmul(delta_hidden.T, X, out=gradient.W1)
        np.matmul(delta_out.T, A, out=gradient.W2)
        gradient.b1[:] = column_sums(delta_hidden)
        gradient.b2[:] = column_sums(delta_out)
        return error, gradient.theta

    def output_layer(self, weights: Weights, X: Floats, A: Floats) -> tuple[float, Floats]:
        """‖X̂ − X‖² / 2, and its slope in A W2ᵀ. Each strip of that product becomes its slope."""
        Z, error = A @ weights.W2.T, 0.0
        height = max(1, STRIP_VALUES // X.shape[1])
        for top in range(0, len(X), height):
            strip = slice(top, top + height)
            X_hat = Z[strip] + weights.b2
            if not self.linear_decoder:
                sigmoid(X_hat)
            delta = np.subtract(X_hat, X[strip], out=Z[strip])
            error += float(np.vecdot(delta, delta).sum(dtype=np.float64)) / 2
            if not self.linear_decoder:
                through_sigmoid(delta, X_hat)
        return error, Z

    def sparsity(self, rho_hat: Floats) -> tuple[float, Floats]:
        """β Σⱼ KL(ρ ‖ ρ̂ⱼ), and its slope in each ρ̂ⱼ."""
        rho = self.rho
        rho_hat = np.clip(rho_hat, 1e-8, 1 - 1e-8)  # a saturated unit has an infinite KL
        kl = rho * np.log(rho / rho_hat) + (1 - rho) * np.log((1 - rho) / (1 - rho_hat))
        slope = -rho / rho_hat + (1 - rho) / (1 - rho_hat)
        return self.beta * float(kl.sum()), self.beta * slope

    def decay(self, weights: Weights, gradient: Weights) -> float:
        """λ/2 (‖W1‖² + ‖W2‖²). Adds its share to `gradient`. Biases are not decayed."""
        gradient.W1 += self.weight_decay * weights.W1
        gradient.W2 += self.weight_decay * weights.W2
        squares = sum(np.vecdot(W, W).sum(dtype=np.float64) for W in (weights.W1, weights.W2))
        return self.weight_decay / 2 * float(squares)


def encode(weights: Weights, X: Floats) -> Floats:
    Z = X @ weights.W1.T
    Z += weights.b1
    return sigmoid(Z)


def decode(weights: Weights, A: Floats, linear: bool) -> Floats:
    Z = A @ weights.W2.T
    Z += weights.b2
    return Z if linear else sigmoid(Z)


def through_sigmoid(delta: Floats, output: Floats) -> None:
    """Multiply delta, in place, by the sigmoid's derivative."""
    delta *= output
    delta *= 1 - output


def column_sums(matrix: Floats) -> Floats:
    return np.ones(len(matrix), matrix.dtype) @ matrix  # BLAS is faster than sum(axis=0)
