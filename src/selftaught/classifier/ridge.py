"""The softmax's weights by least squares, with every class counting equally. Rows are samples.

    J = Σᵢ wᵢ ‖xᵢ Wᵀ + b − tᵢ‖² / 2 Σᵢ wᵢ  +  λ/2 (‖W‖² + ‖b‖²)

tᵢ marks row i's class, and wᵢ is larger in a rarer class. This has a closed form, and so has each
row's answer when it is left out.
"""

from dataclasses import dataclass

import numpy as np

from selftaught.classifier.softmax import Softmax, one_hot
from selftaught.core.arrays import Floats, Integers

SHARPNESS = 5  # turns its scores, which run from about 0 to 1, into a first guess at confidence


@dataclass(frozen=True)
class RidgeTrainer:
    classes: int
    weight_decay: float
    balance: float = 1  # 0 makes every row count equally instead

    def fit(self, X: Floats, labels: Integers, trust: Floats | None = None) -> Softmax:
        """`trust` says how much each row counts, before the classes are balanced."""
        return self._solve(X, labels, trust, leave_out=False)[0]

    def fit_and_leave_out(self, X: Floats, labels: Integers) -> tuple[Softmax, Floats]:
        """Also each row's scores, as they would be without that row."""
        return self._solve(X, labels, None, leave_out=True)

    def _solve(
        self, X: Floats, labels: Integers, trust: Floats | None, leave_out: bool
    ) -> tuple[Softmax, Floats]:
        trust = np.ones(len(X)) if trust is None else trust
        w = trust / np.bincount(labels, trust)[labels] ** self.balance
        roots = np.sqrt(w / w.sum())[:, None]
        targets = one_hot(labels, self.classes) - 1 / self.classes
        A = np.empty((len(X), X.shape[1] + 1), np.float32)
        A[:, :-1], A[:, -1] = X, 1
        A *= roots.astype(np.float32)

        is_wide = len(A) <= A.shape[1]  # solve on the smaller side
        square = np.asarray(A @ A.T if is_wide else A.T @ A, float)
        decay = self.weight_decay + 1e-7 * np.trace(square)  # float32's rounding must not win
        square[np.diag_indices_from(square)] += decay
        right = roots * targets if is_wide else A.T @ (roots * targets).astype(np.float32)
        inverse = np.linalg.inv(square) if leave_out else None
        solved = np.linalg.solve(square, right) if inverse is None else inverse @ right
        weights = np.asarray(A.T @ solved.astype(np.float32) if is_wide else solved, np.float32).T
        softmax = Softmax(weights[:, :-1], weights[:, -1])

        scores = np.empty((0, self.classes))
        if inverse is not None:  # a row's error grows by 1 / (1 − its leverage) without it
            rest = (
                decay * inverse.diagonal() if is_wide else 1 - np.vecdot(A @ inverse.astype("f"), A)
            )
            scores = targets - (targets - softmax.scores(X)) / rest.clip(min=1e-6)[:, None]
        return softmax.times(SHARPNESS), SHARPNESS * scores
