"""The classifier of single pixels: a network with one hidden layer.

logits = relu(standardised(x) W1 + b1) W2 + b2
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Floats, Integers
from selftaught.method.adam import adam_step

HIDDEN = 48
LEARNING_RATE = 0.01
WEIGHT_DECAY = 1e-3


class PixelNetwork(NamedTuple):
    """Its weights. The standardisation is folded into W1 and b1."""

    W1: Floats  # (features, hidden)
    b1: Floats
    W2: Floats  # (hidden, labels)
    b2: Floats

    def __call__(self, X: Floats) -> Floats:
        """Turn pixels' features (n, features) into logits (n, labels)."""
        hidden = X @ self.W1
        hidden += self.b1
        logits: Floats = np.maximum(hidden, 0, out=hidden) @ self.W2 + self.b2
        return logits


def softmax(logits: Floats, axis: int) -> Floats:
    """Turn logits into probabilities."""
    odds = np.exp((logits - logits.max(axis=axis, keepdims=True)).clip(min=-50))
    probabilities: Floats = odds / odds.sum(axis=axis, keepdims=True)
    return probabilities


def gradient_of(network: PixelNetwork, X: Floats, y: Integers) -> PixelNetwork:
    """Return the gradient of the mean cross-entropy plus (λ/2)(‖W1‖² + ‖W2‖²)."""
    W1, b1, W2, b2 = network
    hidden = np.maximum(X @ W1 + b1, 0)
    error = softmax(hidden @ W2 + b2, axis=1)
    error[np.arange(len(y)), y] -= 1
    error /= len(y)
    back = error @ W2.T * (hidden > 0)
    return PixelNetwork(
        X.T @ back + WEIGHT_DECAY * W1,
        back.sum(axis=0),
        hidden.T @ error + WEIGHT_DECAY * W2,
        error.sum(axis=0),
    )


def train_network(
    batch: Callable[[], tuple[Floats, Integers]], labels: int, steps: int, seed: int
) -> PixelNetwork:
    """Train by Adam. Each call of `batch` draws features (n, features) and their labels (n,)."""
    sample = np.vstack([batch()[0] for _ in range(8)])
    mean, spread = sample.mean(axis=0), sample.std(axis=0) + np.float32(1e-4)
    shapes = (len(mean), HIDDEN), (HIDDEN,), (HIDDEN, labels), (labels,)
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    theta = 0.1 * np.random.default_rng(seed).standard_normal(ends[-1], np.float32)
    network = PixelNetwork(*map(np.reshape, np.split(theta, ends[:-1]), shapes))  # views of theta
    moments, rates = np.zeros((2, len(theta)), np.float32), np.full_like(theta, LEARNING_RATE)
    for step in range(1, steps + 1):
        X, y = batch()
        gradient = np.concatenate(gradient_of(network, (X - mean) / spread, y), axis=None)
        adam_step(theta, moments, gradient, rates, step, steps)
    W1 = network.W1 / spread[:, None]
    return network._replace(W1=W1, b1=network.b1 - mean @ W1)
