"""A linear support vector machine: each class against the rest, with the squared hinge.

S = X Wᵀ + b
J = Σ (T ∘ max(0, 1 − S)² + (1 − T) ∘ max(0, 1 + S)²) / m  +  λ/2 ‖W‖²
"""

import numpy as np

from selftaught.core.arrays import Floats
from selftaught.heads.softmax import SoftmaxTrainer


class SvmTrainer(SoftmaxTrainer):
    """Only the loss differs."""

    def cost(self, theta: Floats, X: Floats, T: Floats) -> tuple[float, Floats]:
        weights = theta.reshape(self.classes, -1).astype(X.dtype)
        W, b = weights[:, :-1], weights[:, -1]
        S = X @ W.T + b
        short, over = np.maximum(0, 1 - S), np.maximum(0, 1 + S)
        hinge = np.sum(T * short**2 + (1 - T) * over**2, dtype=float) / len(X)
        J = hinge + self.weight_decay / 2 * np.sum(W**2, dtype=float)

        slope = 2 * ((1 - T) * over - T * short) / len(X)
        gradient = np.column_stack([slope.T @ X + self.weight_decay * W, slope.sum(axis=0)])
        return float(J), gradient.astype(theta.dtype).ravel()
