"""A ridge classifier: the softmax's weights by least squares, with every class counting equally.

    J = Σᵢ wᵢ ‖xᵢ Wᵀ + b − tᵢ‖² / 2 Σᵢ wᵢ  +  λ/2 (‖W‖² + ‖b‖²)

Rows are samples. tᵢ marks row i's class, and wᵢ is larger in a rarer class. The minimum has a
closed form, and so have the leave-one-out and leave-one-group-out scores.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, duplicate_indices
from selftaught.method.softmax import Softmax, one_hot

# This factor turns the scores, which run from about 0 to 1, into a first guess at logits.
INVERSE_TEMPERATURE = 5


@dataclass(frozen=True)
class RidgeTrainer:
    """Fits ridge classifiers with one number of classes and one λ."""

    classes: int
    weight_decay: float
    balance: float = 1  # 0 makes every row count equally instead

    def fit(self, X: Floats, labels: Integers, sample_weight: Floats | None = None) -> Softmax:
        """Return the classifier that is fitted to X (m, features) and `labels` (m,).

        `sample_weight` (m,) says how much each row counts, before the classes are balanced.
        """
        return self.solve(X, labels, sample_weight).head

    def solve(self, X: Floats, labels: Integers, sample_weight: Floats | None = None) -> "RidgeFit":
        """Fit as `fit` does, but return the whole solution, which can also leave rows out."""
        sample_weight = np.ones(len(X)) if sample_weight is None else sample_weight
        class_totals = np.bincount(labels, sample_weight)
        w = sample_weight / class_totals[labels] ** self.balance
        targets = one_hot(labels, self.classes) - 1 / self.classes
        return RidgeFit(X, targets, w, self.weight_decay)


class RidgeFit:
    """The ridge regression of `targets` (m, classes) on X (m, features), with row weights w (m,).

    `head` is the fitted classifier. `leave_out_scores` and `scores_without` give the scores of a
    fit to fewer rows, without fitting again.
    """

    def __init__(self, X: Floats, targets: Floats, w: Floats, weight_decay: float) -> None:
        self.X = X
        self.targets = targets
        self.root_weights = np.sqrt(w / w.sum())[:, None]

        # The design matrix A is [X 1], with each row scaled by the root of its weight.
        A = np.empty((len(X), X.shape[1] + 1), np.float32)
        A[:, :-1] = X
        A[:, -1] = 1
        A *= self.root_weights.astype(np.float32)
        self.A = A

        # With few rows, the dual problem has the smaller Gram matrix.
        self.is_dual = len(A) <= A.shape[1]
        self.gram = np.asarray(A @ A.T if self.is_dual else A.T @ A, float)
        self.decay = weight_decay + 1e-7 * np.trace(self.gram)  # float32's rounding must not win
        self.gram[np.diag_indices_from(self.gram)] += self.decay

        T = self.root_weights * targets
        if self.is_dual:  # Aᵀ (A Aᵀ + λ I)⁻¹ T
            solution = A.T @ np.linalg.solve(self.gram, T).astype(np.float32)
        else:  # (Aᵀ A + λ I)⁻¹ Aᵀ T
            solution = np.linalg.solve(self.gram, A.T @ T.astype(np.float32))
        weights = np.asarray(solution, np.float32).T
        self.head = Softmax(weights[:, :-1], weights[:, -1]).times(INVERSE_TEMPERATURE)

    def log_evidence(self) -> float:
        """Return the targets' log marginal likelihood, up to a term that X does not change.

        That reads the regression as a Gaussian process, of whichever scale fits best. It compares
        features even on one label a class, where nothing can be left out.
        """
        misfit = np.sum(self.root_weights**2 * self.targets * self._residuals) / self.decay
        return float(-np.linalg.slogdet(self.gram)[1] - len(self.X) * np.log(max(misfit, 1e-12)))

    def leave_out_scores(self, groups: Array | None = None) -> Floats:
        """Return the leave-one-out scores (m, classes): each row's, from a fit without that row.

        With `groups` (m,) they are leave-one-group-out: the rest of its group is left out too.
        """
        # When a row is left out, its residual grows by 1 / (1 − its leverage).
        if self.is_dual:
            one_minus_leverage = self.decay * self._inverse_gram.diagonal()
        else:
            one_minus_leverage = 1 - np.vecdot(self._influence, self.A)
        residuals = self._residuals / one_minus_leverage.clip(min=1e-6)[:, None]
        scores = INVERSE_TEMPERATURE * self.targets - residuals
        if groups is not None:
            for members in duplicate_indices(groups):
                scores[members] = self._scores_without(self.X[members], members)
        return np.asarray(scores)

    def scores_without(self, X: Floats, removed: Sequence[Integers]) -> Floats:
        """Return scores (n, classes) for X (n, features): row i's from a fit without the training
        rows `removed[i]`."""
        scores = self.head.scores(X)
        for index, rows in enumerate(removed):
            if len(rows):
                scores[index] = self._scores_without(X[index : index + 1], rows)[0]
        return scores

    def _scores_without(self, X: Floats, rows: Integers) -> Floats:
        """Return the scores of X from a fit without these training rows."""
        A = self.A[rows]
        residuals = self.root_weights[rows] * self._residuals[rows]
        if len(rows) > A.shape[1]:  # the system over the features is the smaller one
            change = np.linalg.solve(self.gram - A.T @ A, A.T @ residuals)
            return np.asarray(self.head.scores(X) - X @ change[:-1] - change[-1])

        # Woodbury's identity needs I − H, where H is these rows' block of the hat matrix.
        influence = self._influence[rows]
        if self.is_dual:
            identity_minus_hat = self.decay * self._inverse_gram[np.ix_(rows, rows)]
        else:
            identity_minus_hat = np.eye(len(rows)) - influence @ A.T
        influence_on_scores = X @ influence[:, :-1].T + influence[:, -1]
        change = influence_on_scores @ np.linalg.solve(identity_minus_hat, residuals)
        return np.asarray(self.head.scores(X) - change)

    @cached_property
    def _inverse_gram(self) -> Floats:
        return np.linalg.inv(self.gram)

    @cached_property
    def _influence(self) -> Floats:
        """The effect of each row's target on the weights: (m, features + 1)."""
        inverse = self._inverse_gram.astype(np.float32)
        return np.asarray(inverse @ self.A if self.is_dual else self.A @ inverse)

    @cached_property
    def _residuals(self) -> Floats:
        return np.asarray(INVERSE_TEMPERATURE * self.targets - self.head.scores(self.X))


def linear_probe(
    X: Floats, labels: Integers, trainer: RidgeTrainer
) -> tuple[RidgeFit, Callable[[Floats], Floats]]:
    """Fit a ridge classifier to features X (m, features) of any scale, by normalising them.

    Returns the fit, and the function that normalises other rows in the same way.
    """
    mean = X.mean(axis=0)
    rms_norm = np.sqrt(np.square(X - mean).sum(axis=1).mean()) + np.float32(1e-12)

    def scaled(rows: Floats) -> Floats:
        return np.asarray((rows.reshape(-1, len(mean)) - mean) / rms_norm)

    return trainer.solve(scaled(X), labels), scaled
