"""The hidden layer, for training and for every kind of feature: A = f(X Wᵀ + b)."""

from selftaught.core.arrays import Floats, sigmoid

activate = sigmoid  # f. It may overwrite its argument. The sparsity term needs 0 < f < 1


def through_activation(delta: Floats, A: Floats) -> None:
    """Multiply delta, in place, by f′ where f is A."""
    delta *= A
    delta *= 1 - A


def hidden_layer(X: Floats, W: Floats, b: Floats) -> Floats:
    Z = X @ W.T
    Z += b
    return activate(Z)
