"""The sparse autoencoder as the exercise has you write it: float64 and whole matrices.

It shares no code with the library, so it is both the benchmarks' yardstick and the tests' oracle.
"""

import numpy as np
from scipy.optimize import minimize

# What 400 iterations take on the exercise. Quick runs scale a few evaluations up to these.
EVALUATIONS = 420


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def unpack(theta, inputs, hidden):
    W1, b1, W2, b2 = np.split(theta, np.cumsum([hidden * inputs, hidden, inputs * hidden]))
    return W1.reshape(hidden, inputs), b1, W2.reshape(inputs, hidden), b2


def pack(W1, b1, W2, b2):
    return np.concatenate([W1.ravel(), b1, W2.ravel(), b2], dtype=np.float64)


def start(inputs, hidden, seed=0):
    limit = np.sqrt(6 / (inputs + hidden + 1))
    W1, W2 = np.random.default_rng(seed).uniform(-limit, limit, (2, hidden * inputs))
    return pack(W1, np.zeros(hidden), W2, np.zeros(inputs))


def cost(theta, X, hidden=200, rho=0.1, beta=3.0, weight_decay=3e-3, linear=False):
    m, inputs = X.shape
    W1, b1, W2, b2 = unpack(theta, inputs, hidden)

    A = sigmoid(X @ W1.T + b1)
    X_hat = A @ W2.T + b2 if linear else sigmoid(A @ W2.T + b2)
    rho_hat = A.mean(axis=0)
    kl = rho * np.log(rho / rho_hat) + (1 - rho) * np.log((1 - rho) / (1 - rho_hat))
    decay = weight_decay / 2 * (np.sum(W1**2) + np.sum(W2**2))
    J = np.sum((X_hat - X) ** 2) / (2 * m) + decay + beta * kl.sum()

    delta_out = X_hat - X if linear else (X_hat - X) * X_hat * (1 - X_hat)
    sparsity = beta * (-rho / rho_hat + (1 - rho) / (1 - rho_hat))
    delta_hidden = (delta_out @ W2 + sparsity) * A * (1 - A)
    return J, pack(
        delta_hidden.T @ X / m + weight_decay * W1,
        delta_hidden.mean(axis=0),
        delta_out.T @ A / m + weight_decay * W2,
        delta_out.mean(axis=0),
    )


def train(X, hidden=200, iterations=400, **settings):
    """L-BFGS from the exercise's start; returns SciPy's result."""
    return minimize(
        lambda theta: cost(theta, X, hidden, **settings),
        start(X.shape[1], hidden),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": iterations},
    )
