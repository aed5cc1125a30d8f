"""Softmax regression. Rows are samples, and T holds each row's target probabilities.

P = softmax(X Wᵀ + b)
J = −Σ T ∘ log P / m  +  λ/2 ‖W‖²

What a classifier must offer. To add a kind, write a `Trainer`, and name it in `kinds.py`.

Each gives a weight for every class and feature, so the model file, the export, cross-validation
and the page need know nothing of it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.blocks import LOCAL, rows_per_block, single_threaded_blas
from selftaught.method.lbfgs import lbfgs

TOLERANCE = 2e-5  # training stops when an iteration improves J by less than this share
STRIP_ROWS = 32
# From theta, X, T and λ to J and its gradient
CostFunction = Callable[[Floats, Floats, Floats, float], tuple[float, Floats]]


@dataclass(frozen=True)
class Softmax:
    W: Floats  # (classes, features)
    b: Floats

    def log_probabilities(self, X: Floats) -> Floats:
        # Classes run down the rows here: sums over a few long rows beat sums over many short ones.
        scores = np.ascontiguousarray(_product(X, self.W).T)
        scores += self.b[:, None]
        scores -= scores.max(axis=0)
        scores -= np.log(np.exp(scores).sum(axis=0))
        return scores.T

    def scores(self, X: Floats) -> Floats:
        return X @ self.W.T + self.b

    def probabilities(self, X: Floats) -> Floats:
        return np.exp(self.log_probabilities(X))

    def times(self, factor: float) -> "Softmax":
        return Softmax(factor * self.W, factor * self.b)

    def arrays(self) -> dict[str, Array]:
        return {"softmax_W": self.W, "softmax_b": self.b}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "Softmax":
        return cls(arrays["softmax_W"], arrays["softmax_b"])


def _product(X: Floats, W: Floats) -> Floats:
    """X Wᵀ. BLAS would first copy X, which for so few classes takes as long as the sums.
    It leaves small strips where they are."""
    whole, columns = len(X) - len(X) % STRIP_ROWS, np.ascontiguousarray(W.T)
    strips = X[:whole].reshape(-1, STRIP_ROWS, X.shape[1]) @ columns
    return np.concatenate([strips.reshape(whole, len(W)), X[whole:] @ columns])


def softmax_rows(scores: Floats) -> Floats:
    """Each row of scores as probabilities."""
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    probabilities: Floats = powers / powers.sum(axis=1, keepdims=True)
    return probabilities


def margins(scores: Floats) -> Floats:
    """How far each row's best score is ahead of its second."""
    top = np.partition(scores, -2, axis=1)
    return np.asarray(top[:, -1] - top[:, -2])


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
    gradient = np.column_stack([W_gradient + weight_decay * softmax.W, b_gradient])
    return float(J), gradient.astype(theta.dtype).ravel()


@dataclass(frozen=True)
class SoftmaxTrainer:
    classes: int
    weight_decay: float
    max_iter: int
    cost: CostFunction = softmax_cost

    def __repr__(self) -> str:
        """The same in every process, since it is part of a cache's key."""
        return f"SoftmaxTrainer{self.classes, self.weight_decay, self.max_iter, self.cost.__name__}"

    def fit(self, X: Floats, labels: Integers) -> Softmax:
        return self.fit_targets(X, one_hot(labels, self.classes))

    def fit_targets(self, X: Floats, T: Floats) -> Softmax:
        with single_threaded_blas:
            if 4 * len(X) < X.shape[1]:  # the best W is a mixture of the few rows
                axes = _row_space(X)
                narrow = self.fit_targets(X @ axes, T)  # which has at most as many columns as rows
                return Softmax(narrow.W @ axes.T, narrow.b)

            # As in the autoencoder, the optimiser moves b′ = b + W mean(X), and so ends sooner.
            sample = X[:: 1 + len(X) // 2000]
            mean = sample.mean(axis=0)

            def weights(centred: Floats) -> Floats:
                uncentred = centred.reshape(self.classes, -1).copy()
                uncentred[:, -1] -= uncentred[:, :-1] @ mean
                return uncentred

            def cost(centred: Floats) -> tuple[float, Floats]:
                J, flat = self.cost(weights(centred).ravel(), X, T, self.weight_decay)
                gradient = flat.reshape(self.classes, -1)
                gradient[:, :-1] -= gradient[:, -1:] * mean
                return J, flat

            scales = np.tile(_scales(sample - mean, len(X), self.weight_decay), self.classes)
            theta, J = np.zeros_like(scales), np.inf
            for point in islice(lbfgs(cost, theta, scales), self.max_iter):
                gain, (theta, J, _) = J - point.value, point
                if gain < TOLERANCE * J:
                    break
        return Softmax(weights(theta)[:, :-1].copy(), weights(theta)[:, -1].copy())


def _row_space(X: Floats) -> Floats:
    """Orthonormal columns that span X's rows."""
    squares, mixtures = np.linalg.eigh(np.asarray(X @ X.T, float))
    kept = squares >= 1e-6 * squares[-1]
    return np.asarray(X.T @ (mixtures[:, kept] / np.sqrt(squares[kept] + 1e-30)).astype(X.dtype))


def _scales(sample: Floats, rows: int, weight_decay: float) -> Floats:
    """The inverse of J's curvature in each column of [W b], roughly, so that L-BFGS ends sooner.

    The curvature is λ + P (1 − P) x², and P (1 − P) is small while few rows are easily fitted.
    """
    squares = np.append(np.square(sample).mean(axis=0, dtype=float), 1)
    curvature = weight_decay + 1e-7 + 0.01 * min(1, rows / 30_000) * squares
    return np.asarray(curvature.max() / curvature, np.float32)


class Trainer(Protocol):
    """Learns from labeled rows alone."""

    @property
    def classes(self) -> int: ...

    def fit(self, X: Floats, labels: Integers) -> Softmax: ...


class SemiSupervisedTrainer(Protocol):
    """Learns from the labels of some `places` in its features, and from all the other rows too."""

    def fit(self, places: Integers, labels: Integers) -> Softmax: ...


def predict_labels(head: Softmax, X: Floats) -> Integers:
    labels: Integers = head.scores(X).argmax(axis=1)
    return labels
