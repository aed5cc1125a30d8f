"""The sparse autoencoder: its forward pass, its objective J, and backpropagation.

X has shape (m, inputs), one sample a row.

    A = f(X W1ᵀ + b1)               (m, hidden). f is `activate`, the sigmoid
    X̂ = sigmoid(A W2ᵀ + b2)         (m, inputs). The linear decoder has no sigmoid
    ρ̂ = the mean of A's rows        (hidden,)
    J = ‖X̂ − T‖² / 2m  +  λ/2 (‖W1‖² + ‖W2‖²)  +  β Σⱼ KL(ρ ‖ ρ̂ⱼ)

Start at `Objective.cost`, which returns J and its gradient. docs/tutorial.md derives that gradient.
The inputs X are the targets T, unless you change `Objective.inputs`.

The UFLDL notes put samples in columns, so each product here is the transpose of theirs. Their a⁽²⁾
is `A`, a⁽³⁾ is `X_hat`, δ⁽²⁾ is `delta_hidden`, and δ⁽³⁾ is `delta_out`.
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
    """Multiply `delta` (m, hidden) in place by f′(Z), which for the sigmoid is A (1 − A)."""
    delta *= A
    delta *= 1 - A


def hidden_layer(X: Floats, W: Floats, b: Floats) -> Floats:
    """Return the activations A = f(X Wᵀ + b), for training and for every kind of feature.

    X is (m, inputs), W is (hidden, inputs), b is (hidden,), and A is (m, hidden).
    """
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
        """Return the sum of A over all rows: (hidden,)."""

    def sum_reconstruction(self, weights: Weights, sparsity_slope: Floats) -> tuple[float, Floats]:
        """Return the sum over all rows of both results of `Objective.reconstruction`."""


@dataclass(frozen=True)
class Objective:
    """The constants of J, named as in params.yaml, with a method for each of its terms."""

    rho: float  # ρ, the mean activation that each hidden unit should have
    beta: float  # β, the weight of the sparsity term
    weight_decay: float  # λ
    linear_decoder: bool

    def cost(
        self, weights: Weights, X: TrainingRows, smooth: Callable[[Floats], Floats] | None = None
    ) -> Cost:
        """Return J and its gradient at these weights.

        On a minibatch, `smooth` turns its ρ̂ into a less noisy one for the gradient to use.
        """
        # The sparsity term comes first, since backpropagation needs its slope for every row.
        rho_hat = X.sum_activations(weights) / X.m
        sparsity, sparsity_slope = self.sparsity(rho_hat)
        if smooth:
            _, sparsity_slope = self.sparsity(smooth(rho_hat))

        error_sum, gradient_sum = X.sum_reconstruction(weights, sparsity_slope)
        reconstruction = error_sum / X.m
        mean_gradient = np.multiply(gradient_sum, 1 / X.m, dtype=weights.theta.dtype)
        gradient = Weights(mean_gradient, weights.hidden)

        decay = self.decay(weights, gradient)  # which adds λ W to the gradient
        J = reconstruction + decay + sparsity
        return Cost(J, gradient, reconstruction, decay, sparsity, rho_hat)

    def inputs(self, T: Floats) -> Floats:
        """Return the inputs X (m, inputs) from which the targets T are to be reconstructed.

        A denoising autoencoder adds its noise here. The same T must always give the same X, and T
        itself must not be changed.
        """
        return T

    def reconstruction(
        self, weights: Weights, X: Floats, A: Floats, T: Floats, sparsity_slope: Floats
    ) -> tuple[float, Floats]:
        """Return ‖X̂ − T‖² / 2 and the backpropagated gradient, both summed over the rows of X.

        X and T are (m, inputs), A is (m, hidden), and `sparsity_slope` is (hidden,). The gradient
        is laid out like `weights.theta`. It includes the sparsity term, but no weight decay.
        """
        error, delta_out = self.output_layer(weights, A, T)

        # δ_hidden = (δ_out W2 + the sparsity term's slope) ∘ f′
        delta_hidden = delta_out @ weights.W2
        delta_hidden += sparsity_slope
        through_activation(delta_hidden, A)

        gradient = Weights(np.empty_like(weights.theta), weights.hidden)
        np.matmul(delta_hidden.T, X, out=gradient.W1)  # ∇W1 = δ_hiddenᵀ X
        np.matmul(delta_out.T, A, out=gradient.W2)  # ∇W2 = δ_outᵀ A
        gradient.b1[:] = column_sums(delta_hidden)
        gradient.b2[:] = column_sums(delta_out)
        return error, gradient.theta

    def output_layer(self, weights: Weights, A: Floats, T: Floats) -> tuple[float, Floats]:
        """Return ‖X̂ − T‖² / 2, and δ_out (m, inputs): its gradient with respect to Z = A W2ᵀ.

        For speed this takes a strip of rows at a time, and overwrites that strip of Z with δ_out.
        """
        Z = A @ weights.W2.T
        error = 0.0
        strip_rows = max(1, STRIP_VALUES // T.shape[1])
        for start in range(0, len(T), strip_rows):
            strip = slice(start, start + strip_rows)
            X_hat = Z[strip] + weights.b2
            if not self.linear_decoder:
                sigmoid(X_hat)  # in place
            delta = np.subtract(X_hat, T[strip], out=Z[strip])
            error += float(np.vecdot(delta, delta).sum(dtype=np.float64)) / 2
            if not self.linear_decoder:  # δ_out = (X̂ − T) ∘ X̂ ∘ (1 − X̂)
                delta *= X_hat
                delta *= 1 - X_hat
        return error, Z

    def sparsity(self, rho_hat: Floats) -> tuple[float, Floats]:
        """Return β Σⱼ KL(ρ ‖ ρ̂ⱼ), and its slope with respect to each ρ̂ⱼ: (hidden,)."""
        rho = self.rho
        rho_hat = np.clip(rho_hat, 1e-8, 1 - 1e-8)  # a saturated unit has an infinite KL
        kl = rho * np.log(rho / rho_hat) + (1 - rho) * np.log((1 - rho) / (1 - rho_hat))
        slope = -rho / rho_hat + (1 - rho) / (1 - rho_hat)
        return self.beta * float(kl.sum()), self.beta * slope

    def decay(self, weights: Weights, gradient: Weights) -> float:
        """Return λ/2 (‖W1‖² + ‖W2‖²), and add λ W to `gradient`. Biases are not decayed."""
        gradient.W1 += self.weight_decay * weights.W1
        gradient.W2 += self.weight_decay * weights.W2
        squares = sum(np.vecdot(W, W).sum(dtype=np.float64) for W in (weights.W1, weights.W2))
        return self.weight_decay / 2 * float(squares)


def encode(weights: Weights, X: Floats) -> Floats:
    """Return the hidden activations A (m, hidden) of the inputs X (m, inputs)."""
    return hidden_layer(X, weights.W1, weights.b1)


def decode(weights: Weights, A: Floats, linear: bool) -> Floats:
    """Return the reconstruction X̂ (m, inputs) from the activations A (m, hidden)."""
    Z = A @ weights.W2.T
    Z += weights.b2
    return Z if linear else sigmoid(Z)


def column_sums(matrix: Floats) -> Floats:
    """Return the sum of a matrix's rows: (columns,)."""
    return np.ones(len(matrix), matrix.dtype) @ matrix  # BLAS is faster than sum(axis=0)
