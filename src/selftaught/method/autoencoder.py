"""The hidden layer, for training and for every kind of feature: A = f(X Wᵀ + b).

The sparse autoencoder's objective and its gradient. Rows are samples.

    A = f(X W1ᵀ + b1)               f is `activate`, the sigmoid
    X̂ = sigmoid(A W2ᵀ + b2)         or without the sigmoid: the linear decoder
    ρ̂ = the mean of A over the m rows
    J = ‖X̂ − T‖² / 2m  +  λ/2 (‖W1‖² + ‖W2‖²)  +  β Σⱼ KL(ρ ‖ ρ̂ⱼ)

`Objective.cost` returns J and its gradient, which docs/method.md derives. The inputs X are the
targets T, unless you change `Objective.inputs`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from selftaught.core.arrays import Floats, sigmoid
from selftaught.method.autoencoder_weights import Weights

activate = sigmoid  # f. It may overwrite its argument. The sparsity term needs 0 < f < 1

STRIP_VALUES = 2**17  # few enough to stay in a core's cache from one elementwise step to the next


def through_activation(delta: Floats, A: Floats) -> None:
    """Multiply delta, in place, by f′ where f is A."""
    delta *= A
    delta *= 1 - A


def hidden_layer(X: Floats, W: Floats, b: Floats) -> Floats:
    Z = X @ W.T
    Z += b
    return activate(Z)


@dataclass(frozen=True)
class Cost:
    """J and its gradient at some weights, with J's three terms and each unit's mean activation."""

    J: float
    gradient: Weights
    reconstruction: float
    decay: float
    sparsity: float
    rho_hat: Floats  # (hidden,)


class TrainingRows(Protocol):
    """The m rows of X. They may be too many for memory, so J asks only for sums over them."""

    m: int

    def sum_activations(self, weights: Weights) -> Floats:
        """The sum of A over all rows: (hidden,)."""

    def sum_reconstruction(self, weights: Weights, sparsity_slope: Floats) -> tuple[float, Floats]:
        """The sum of `Objective.reconstruction` over all rows."""


@dataclass(frozen=True)
class Objective:
    """The constants of J, named as in params.yaml, with a method for each of its terms."""

    rho: float
    beta: float
    weight_decay: float
    linear_decoder: bool

    def cost(
        self, weights: Weights, X: TrainingRows, steady: Callable[[Floats], Floats] | None = None
    ) -> Cost:
        """J and its gradient at these weights.

        On a minibatch, `steady` turns its ρ̂ into a less noisy one for the gradient to use.
        """
        rho_hat = X.sum_activations(weights) / X.m
        sparsity, sparsity_slope = self.sparsity(rho_hat)
        if steady:
            _, sparsity_slope = self.sparsity(steady(rho_hat))

        error, gradient_sum = X.sum_reconstruction(weights, sparsity_slope)
        reconstruction = error / X.m
        mean_gradient = np.multiply(gradient_sum, 1 / X.m, dtype=weights.theta.dtype)
        gradient = Weights(mean_gradient, weights.hidden)

        decay = self.decay(weights, gradient)
        J = reconstruction + decay + sparsity
        return Cost(J, gradient, reconstruction, decay, sparsity, rho_hat)

    def inputs(self, T: Floats) -> Floats:
        """X, from which T is to be rebuilt. The same T must give the same X, and stay as it is."""
        return T

    def reconstruction(
        self, weights: Weights, X: Floats, A: Floats, T: Floats, sparsity_slope: Floats
    ) -> tuple[float, Floats]:
        """‖X̂ − T‖² / 2, and backpropagation, both summed over the rows of X."""
        error, delta_out = self.output_layer(weights, A, T)
        delta_hidden = delta_out @ weights.W2
        delta_hidden += sparsity_slope
        through_activation(delta_hidden, A)

        gradient = Weights(np.empty_like(weights.theta), weights.hidden)
        np.matmul(delta_hidden.T, X, out=gradient.W1)
        np.matmul(delta_out.T, A, out=gradient.W2)
        gradient.b1[:] = column_sums(delta_hidden)
        gradient.b2[:] = column_sums(delta_out)
        return error, gradient.theta

    def output_layer(self, weights: Weights, A: Floats, T: Floats) -> tuple[float, Floats]:
        """‖X̂ − T‖² / 2, and its slope in A W2ᵀ. Each strip of that product becomes its slope."""
        Z, error = A @ weights.W2.T, 0.0
        height = max(1, STRIP_VALUES // T.shape[1])
        for top in range(0, len(T), height):
            strip = slice(top, top + height)
            X_hat = Z[strip] + weights.b2
            if not self.linear_decoder:
                sigmoid(X_hat)
            delta = np.subtract(X_hat, T[strip], out=Z[strip])
            error += float(np.vecdot(delta, delta).sum(dtype=np.float64)) / 2
            if not self.linear_decoder:
                delta *= X_hat
                delta *= 1 - X_hat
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
    return hidden_layer(X, weights.W1, weights.b1)


def decode(weights: Weights, A: Floats, linear: bool) -> Floats:
    Z = A @ weights.W2.T
    Z += weights.b2
    return Z if linear else sigmoid(Z)


def column_sums(matrix: Floats) -> Floats:
    return np.ones(len(matrix), matrix.dtype) @ matrix  # BLAS is faster than sum(axis=0)
