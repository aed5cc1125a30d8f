"""Softmax regression. Rows are samples, and T holds each row's target probabilities.

P = softmax(X Wᵀ + b)
J = −Σ T ∘ log P / m  +  λ/2 ‖W‖²
"""

from dataclasses import dataclass

import numpy as np

from selftaught.core.arrays import Floats, Integers
from selftaught.core.blocks import LOCAL, rows_per_block, single_threaded_blas


@dataclass(frozen=True)
class Softmax:
    W: Floats  # (classes, features)
    b: Floats

    def log_probabilities(self, X: Floats) -> Floats:
        # Classes run down the rows here: sums over a few long rows beat sums over many short ones.
        scores = np.ascontiguousarray((X @ self.W.T).T)
        scores += self.b[:, None]
        scores -= scores.max(axis=0)
        scores -= np.log(np.exp(scores).sum(axis=0))
        return scores.T

    def scores(self, X: Floats) -> Floats:
        return X @ self.W.T + self.b

    def probabilities(self, X: Floats) -> Floats:
        return np.exp(self.log_probabilities(X))

    def predict(self, X: Floats) -> Integers:
        return np.asarray(self.scores(X).argmax(axis=1))

    def times(self, factor: float) -> "Softmax":
        return Softmax(factor * self.W, factor * self.b)


def normalised(scores: Floats) -> Floats:
    """Each row of scores as probabilities."""
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def one_hot(labels: Integers, classes: int) -> Floats:
    return np.asarray(labels[:, None] == np.arange(classes), np.float32)


def softmax_cost(theta: Floats, X: Floats, T: Floats, weight_decay: float) -> tuple[float, Floats]:
    """J and its gradient at theta, which is the matrix [W b], flattened."""
    weights = theta.reshape(T.shape[1], -1).astype(X.dtype)
    softmax = Softmax(np.ascontiguousarray(weights[:, :-1]), weights[:, -1])

    def block_sums(rows: slice) -> tuple[float, Floats, Floats]:
        log_P = softmax.log_probabilities(X[rows])
        error = np.exp(log_P.clip(min=-40)) - T[rows]  # denormals would slow the next product
        return -(T[rows] * log_P).sum(dtype=float), error.T @ X[rows], error.sum(axis=0)

    step = 2 * rows_per_block(X.shape[1:])
    blocks = [slice(start, start + step) for start in range(0, len(X), step)]
    entropy, W_gradient, b_gradient = (total / len(X) for total in LOCAL.sum(block_sums, blocks))
    J = entropy + weight_decay / 2 * np.square(softmax.W).sum(dtype=float)
    return float(J), np.column_stack([W_gradient + weight_decay * softmax.W, b_gradient]).ravel()


@dataclass(frozen=True)
class SoftmaxTrainer:
    classes: int
    weight_decay: float
    max_iter: int

    def fit(self, X: Floats, labels: Integers) -> Softmax:
        return self.fit_targets(X, one_hot(labels, self.classes))

    def fit_targets(self, X: Floats, T: Floats) -> Softmax:
        from scipy.optimize import minimize  # slow to import, and prediction does without it

        scales = np.tile(_scales(X, self.weight_decay), self.classes)

        def scaled_cost(scaled: Floats) -> tuple[float, Floats]:
            J, gradient = softmax_cost(scaled * scales, X, T, self.weight_decay)
            return J, gradient * scales

        with single_threaded_blas:
            result = minimize(
                scaled_cost,
                np.zeros_like(scales),
                jac=True,
                method="L-BFGS-B",
                options={"maxiter": self.max_iter, "gtol": 1e-6},
            )
        weights = (result.x * scales).reshape(self.classes, -1).astype(np.float32)
        return Softmax(weights[:, :-1].copy(), weights[:, -1].copy())


def _scales(X: Floats, weight_decay: float) -> Floats:
    """Units for [W b] in which J curves about equally every way, so that L-BFGS ends sooner.

    The curvature is λ + P (1 − P) x², and P (1 − P) is small while few rows are easily fitted.
    """
    sample = X[:: 1 + len(X) // 2000]
    squares = np.append(np.square(sample).mean(axis=0, dtype=float), 1)
    curvature = weight_decay + 1e-7 + 0.01 * min(1, len(X) / 30_000) * squares
    return np.asarray(np.sqrt(curvature.max() / curvature))
