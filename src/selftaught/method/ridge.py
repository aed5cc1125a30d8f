"""The softmax's weights by least squares, with every class counting equally. Rows are samples.

    J = Σᵢ wᵢ ‖xᵢ Wᵀ + b − tᵢ‖² / 2 Σᵢ wᵢ  +  λ/2 (‖W‖² + ‖b‖²)

tᵢ marks row i's class, and wᵢ is larger in a rarer class. This has a closed form, and so has each
answer when some rows are left out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, duplicate_indices
from selftaught.method.softmax import Softmax, one_hot

INVERSE_TEMPERATURE = (
    5  # turns its scores, which run from about 0 to 1, into a first guess at confidence
)


@dataclass(frozen=True)
class RidgeTrainer:
    classes: int
    weight_decay: float
    balance: float = 1  # 0 makes every row count equally instead

    def fit(self, X: Floats, labels: Integers, trust: Floats | None = None) -> Softmax:
        """`trust` says how much each row counts, before the classes are balanced."""
        return self.solve(X, labels, trust).head

    def solve(self, X: Floats, labels: Integers, trust: Floats | None = None) -> "RidgeFit":
        trust = np.ones(len(X)) if trust is None else trust
        w = trust / np.bincount(labels, trust)[labels] ** self.balance
        return RidgeFit(X, one_hot(labels, self.classes) - 1 / self.classes, w, self.weight_decay)


class RidgeFit:
    """The least-squares fit of some `targets`, which also knows what each row did to it."""

    def __init__(self, X: Floats, targets: Floats, w: Floats, weight_decay: float) -> None:
        self.X, self.targets, self.roots = X, targets, np.sqrt(w / w.sum())[:, None]
        self.A = A = np.empty((len(X), X.shape[1] + 1), np.float32)
        A[:, :-1], A[:, -1] = X, 1
        A *= self.roots.astype(np.float32)

        self.is_wide = len(A) <= A.shape[1]  # solve on the smaller side
        self.square = np.asarray(A @ A.T if self.is_wide else A.T @ A, float)
        self.decay = weight_decay + 1e-7 * np.trace(self.square)  # float32's rounding must not win
        self.square[np.diag_indices_from(self.square)] += self.decay
        right = self.roots * targets
        solved = np.linalg.solve(self.square, right if self.is_wide else A.T @ right.astype("f"))
        weights = np.asarray(A.T @ solved.astype("f") if self.is_wide else solved, np.float32).T
        self.head = Softmax(weights[:, :-1], weights[:, -1]).times(INVERSE_TEMPERATURE)

    def left_out(self, groups: Array | None = None) -> Floats:
        """Each row's scores, as they would be without that row and the rest of its group."""
        # Without it, a row's error grows by 1 / (1 − its leverage).
        rest = (
            self.decay * self._inverse.diagonal()
            if self.is_wide
            else 1 - np.vecdot(self._pulls, self.A)
        )
        scores = INVERSE_TEMPERATURE * self.targets - self._errors / rest.clip(min=1e-6)[:, None]
        for members in duplicate_indices(groups) if groups is not None else ():
            scores[members] = self._without(self.X[members], members)
        return np.asarray(scores)

    def without(self, X: Floats, removed: Sequence[Integers]) -> Floats:
        """The scores of each row of X, as they would be without its own set of the fitted rows."""
        scores = self.head.scores(X)
        for place, rows in enumerate(removed):
            if len(rows):
                scores[place] = self._without(X[place : place + 1], rows)[0]
        return scores

    def _without(self, X: Floats, rows: Integers) -> Floats:
        """By Woodbury's identity, on the smaller side again."""
        A, errors = self.A[rows], self.roots[rows] * self._errors[rows]
        if len(rows) > A.shape[1]:
            change = np.linalg.solve(self.square - A.T @ A, A.T @ errors)
            return np.asarray(self.head.scores(X) - X @ change[:-1] - change[-1])
        pulls = self._pulls[rows]
        rest = np.eye(len(rows)) - pulls @ A.T
        rest = self.decay * self._inverse[np.ix_(rows, rows)] if self.is_wide else rest
        reach = X @ pulls[:, :-1].T + pulls[:, -1]
        return np.asarray(self.head.scores(X) - reach @ np.linalg.solve(rest, errors))

    @cached_property
    def _inverse(self) -> Floats:
        return np.linalg.inv(self.square)

    @cached_property
    def _pulls(self) -> Floats:
        """How each row's target moves the weights."""
        inverse = self._inverse.astype(np.float32)
        return np.asarray(inverse @ self.A if self.is_wide else self.A @ inverse)

    @cached_property
    def _errors(self) -> Floats:
        return np.asarray(INVERSE_TEMPERATURE * self.targets - self.head.scores(self.X))


def linear_probe(
    X: Floats, labels: Integers, trainer: RidgeTrainer
) -> tuple[RidgeFit, Callable[[Floats], Floats]]:
    """A fit to features of any scale, and the map that gives other rows the same scale."""
    mean = X.mean(axis=0)
    spread = np.sqrt(np.square(X - mean).sum(axis=1).mean()) + np.float32(1e-12)

    def scaled(rows: Floats) -> Floats:
        return np.asarray((rows.reshape(-1, len(mean)) - mean) / spread)

    return trainer.solve(scaled(X), labels), scaled
