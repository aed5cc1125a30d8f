"""Softmax regression: the classifier, its objective J with the gradient, and its training.

X has shape (m, features), one sample a row. T (m, classes) holds each row's target probabilities,
which are one-hot for plain labels.

    P = softmax(X Wᵀ + b)
    J = −Σ T ∘ log P / m  +  λ/2 ‖W‖²
    ∇W = (P − T)ᵀ X / m  +  λ W
    ∇b = the mean of the rows of P − T

Start at `softmax_cost`, which returns J and its gradient.

To add a kind of classifier, write a `Trainer`. Every kind gives a `Softmax`, with a weight for each
class and feature, so the model file, the export, cross-validation and the page need not change.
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
STRIP_ROWS = 32  # few enough for BLAS to multiply them without a copy
# From theta, X, T and λ to J and its gradient
CostFunction = Callable[[Floats, Floats, Floats, float], tuple[float, Floats]]


@dataclass(frozen=True)
class Softmax:
    """A linear classifier, whose scores X Wᵀ + b are the logits of a softmax."""

    W: Floats  # (classes, features)
    b: Floats  # (classes,)

    def log_probabilities(self, X: Floats) -> Floats:
        """Return log P (m, classes) for X (m, features)."""
        # Classes run down the rows here: sums over a few long rows beat sums over many short ones.
        scores = np.ascontiguousarray(_product(X, self.W).T)
        scores += self.b[:, None]
        scores -= scores.max(axis=0)  # which leaves P as it is, and keeps exp from overflowing
        scores -= np.log(np.exp(scores).sum(axis=0))
        return scores.T

    def scores(self, X: Floats) -> Floats:
        """Return the logits (m, classes) for X (m, features)."""
        return X @ self.W.T + self.b

    def probabilities(self, X: Floats) -> Floats:
        """Return P (m, classes) for X (m, features)."""
        return np.exp(self.log_probabilities(X))

    def times(self, factor: float) -> "Softmax":
        """Return the classifier whose logits are `factor` times as large."""
        return Softmax(factor * self.W, factor * self.b)

    def arrays(self) -> dict[str, Array]:
        """Return W and b, by the names under which they are stored."""
        return {"softmax_W": self.W, "softmax_b": self.b}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "Softmax":
        """Return the classifier that `arrays` stored."""
        return cls(arrays["softmax_W"], arrays["softmax_b"])


def softmax_cost(theta: Floats, X: Floats, T: Floats, weight_decay: float) -> tuple[float, Floats]:
    """Return J and its gradient at theta, which is the matrix [W b], flattened.

    X is (m, features), T is (m, classes), and [W b] is (classes, features + 1).
    """
    m, classes = T.shape
    weights = theta.reshape(classes, -1).astype(X.dtype)
    W, b = np.ascontiguousarray(weights[:, :-1]), weights[:, -1]
    softmax = Softmax(W, b)

    def sums_over(rows: slice) -> tuple[float, Floats, Floats]:
        log_P = softmax.log_probabilities(X[rows])
        cross_entropy = -(T[rows] * log_P).sum(dtype=float)
        # P − T. Without the clip, denormals would slow the next product.
        error = np.exp(log_P.clip(min=-40)) - T[rows]
        return cross_entropy, error.T @ X[rows], error.sum(axis=0)

    # Threads share out blocks of rows.
    step = 2 * rows_per_block(X.shape[1:])
    blocks = [slice(start, start + step) for start in range(0, m, step)]
    cross_entropy, W_gradient, b_gradient = LOCAL.sum(sums_over, blocks)

    J = cross_entropy / m + weight_decay / 2 * np.square(W).sum(dtype=float)
    gradient = np.column_stack([W_gradient / m + weight_decay * W, b_gradient / m])
    return float(J), gradient.astype(theta.dtype).ravel()


def softmax_rows(scores: Floats) -> Floats:
    """Return the softmax of each row of `scores` (m, classes)."""
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    probabilities: Floats = powers / powers.sum(axis=1, keepdims=True)
    return probabilities


def margins(scores: Floats) -> Floats:
    """Return how far each row's best score is ahead of its second: (m, classes) → (m,)."""
    top = np.partition(scores, -2, axis=1)
    return np.asarray(top[:, -1] - top[:, -2])


def one_hot(labels: Integers, classes: int) -> Floats:
    """Return float32 targets (m, classes), with a 1 in the column of each row's label."""
    return np.asarray(labels[:, None] == np.arange(classes), np.float32)


@dataclass(frozen=True)
class SoftmaxTrainer:
    """Fits a `Softmax` by minimising `cost` with L-BFGS."""

    classes: int
    weight_decay: float
    max_iter: int
    cost: CostFunction = softmax_cost

    def __repr__(self) -> str:
        """Return a text that is the same in every process, since it is part of a cache's key."""
        return f"SoftmaxTrainer{self.classes, self.weight_decay, self.max_iter, self.cost.__name__}"

    def fit(self, X: Floats, labels: Integers) -> Softmax:
        """Return the classifier that is fitted to X (m, features) and `labels` (m,)."""
        return self.fit_targets(X, one_hot(labels, self.classes))

    def fit_targets(self, X: Floats, T: Floats) -> Softmax:
        """Return the classifier that is fitted to X (m, features) and soft targets (m, classes)."""
        with single_threaded_blas:
            if 4 * len(X) < X.shape[1]:
                # The best W is a linear combination of the few rows, so fit it in their span.
                axes = _row_space(X)
                reduced = self._minimise(X @ axes, T)
                return Softmax(reduced.W @ axes.T, reduced.b)
            return self._minimise(X, T)

    def _minimise(self, X: Floats, T: Floats) -> Softmax:
        # As in the autoencoder, the optimiser moves b′ = b + W mean(X), and so ends sooner.
        sample = X[:: 1 + len(X) // 2000]
        mean = sample.mean(axis=0)

        def uncentred(centred: Floats) -> Floats:
            weights = centred.reshape(self.classes, -1).copy()
            weights[:, -1] -= weights[:, :-1] @ mean
            return weights

        def centred_cost(centred: Floats) -> tuple[float, Floats]:
            J, flat_gradient = self.cost(uncentred(centred).ravel(), X, T, self.weight_decay)
            gradient = flat_gradient.reshape(self.classes, -1)  # a view
            gradient[:, :-1] -= gradient[:, -1:] * mean
            return J, flat_gradient

        scales = np.tile(_scales(sample - mean, len(X), self.weight_decay), self.classes)
        theta = np.zeros_like(scales)
        previous_J = np.inf
        for iterate in islice(lbfgs(centred_cost, theta, scales), self.max_iter):
            theta = iterate.x
            if previous_J - iterate.value < TOLERANCE * iterate.value:
                break
            previous_J = iterate.value
        weights = uncentred(theta)
        return Softmax(weights[:, :-1].copy(), weights[:, -1].copy())


def _row_space(X: Floats) -> Floats:
    """Return orthonormal columns (features, rank) that span the rows of X."""
    eigenvalues, eigenvectors = np.linalg.eigh(np.asarray(X @ X.T, float))
    kept = eigenvalues >= 1e-6 * eigenvalues[-1]
    coefficients = eigenvectors[:, kept] / np.sqrt(eigenvalues[kept] + 1e-30)
    return np.asarray(X.T @ coefficients.astype(X.dtype))


def _scales(sample: Floats, rows: int, weight_decay: float) -> Floats:
    """Return a preconditioner for L-BFGS: roughly 1 / J's curvature in each column of [W b].

    The curvature is λ + P (1 − P) x², and P (1 − P) is small while few rows are easily fitted.
    """
    squares = np.append(np.square(sample).mean(axis=0, dtype=float), 1)
    curvature = weight_decay + 1e-7 + 0.01 * min(1, rows / 30_000) * squares
    return np.asarray(curvature.max() / curvature, np.float32)


def _product(X: Floats, W: Floats) -> Floats:
    """Return X Wᵀ, computed in strips of rows.

    BLAS would first copy the whole of X, which for so few classes takes as long as the sums. It
    leaves small strips where they are.
    """
    in_strips = len(X) - len(X) % STRIP_ROWS
    columns = np.ascontiguousarray(W.T)
    strips = X[:in_strips].reshape(-1, STRIP_ROWS, X.shape[1]) @ columns
    return np.concatenate([strips.reshape(in_strips, len(W)), X[in_strips:] @ columns])


class Trainer(Protocol):
    """A supervised learner: it fits a classifier to X (m, features) and `labels` (m,)."""

    @property
    def classes(self) -> int: ...

    def fit(self, X: Floats, labels: Integers) -> Softmax: ...


class SemiSupervisedTrainer(Protocol):
    """A learner that holds all the features. It is given the labels of the rows at `indices`, and
    learns from the unlabeled rows too."""

    def fit(self, indices: Integers, labels: Integers) -> Softmax: ...


def predict_labels(head: Softmax, X: Floats) -> Integers:
    """Return the index of the highest-scoring class (m,) for X (m, features)."""
    labels: Integers = head.scores(X).argmax(axis=1)
    return labels
