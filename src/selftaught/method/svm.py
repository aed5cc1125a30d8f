"""A linear support vector machine: each class against the rest, with the squared hinge.

S = X Wᵀ + b
J = Σ (T ∘ max(0, 1 − S)² + (1 − T) ∘ max(0, 1 + S)²) / m  +  λ/2 ‖W‖²
"""

import numpy as np

from selftaught.core.arrays import Floats


def svm_cost(theta: Floats, X: Floats, T: Floats, weight_decay: float) -> tuple[float, Floats]:
    """Return J and its gradient at theta, which is the matrix [W b], flattened.

    X has shape (m, features), and the one-hot targets T (m, classes).
    """
    weights = theta.reshape(T.shape[1], -1).astype(X.dtype)
    W, b = weights[:, :-1], weights[:, -1]
    S = X @ W.T + b
    shortfall = np.maximum(0, 1 - S)  # the true class should score at least 1
    excess = np.maximum(0, 1 + S)  # and every other class at most −1
    hinge = np.sum(T * shortfall**2 + (1 - T) * excess**2, dtype=float) / len(X)
    J = hinge + weight_decay / 2 * np.sum(W**2, dtype=float)

    slope = 2 * ((1 - T) * excess - T * shortfall) / len(X)  # ∂J/∂S
    gradient = np.column_stack([slope.T @ X + weight_decay * W, slope.sum(axis=0)])
    return float(J), gradient.astype(theta.dtype).ravel()
