"""The whole self-taught learning exercise, as the tutorial has you write it.

    python examples/exercise.py

It works in float64 on whole matrices, and takes about ten minutes. It shares no code with the
library, so it is also the tests' oracle and the benchmarks' yardstick. Rows are samples.
"""

import gzip
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.optimize import minimize
from scipy.special import log_softmax

MNIST = Path(__file__).parents[1] / "data/sources/mnist"


def load_mnist():
    pixels = gzip.decompress((MNIST / "train-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((MNIST / "train-labels-idx1-ubyte.gz").read_bytes())
    X = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 28 * 28) / 255
    return X, np.frombuffer(labels, np.uint8, offset=8)


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def lbfgs(function, theta, iterations):
    """`function` gives J and its gradient. SciPy's result has the best theta as `x`."""
    return minimize(function, theta, jac=True, method="L-BFGS-B", options={"maxiter": iterations})


def pack(*parts):
    return np.concatenate([part.ravel() for part in parts], dtype=np.float64)


def unpack(theta, inputs, hidden):
    W1, b1, W2, b2 = np.split(theta, np.cumsum([hidden * inputs, hidden, inputs * hidden]))
    return W1.reshape(hidden, inputs), b1, W2.reshape(inputs, hidden), b2


def start(inputs, hidden, seed=0):
    limit = np.sqrt(6 / (inputs + hidden + 1))
    W1, W2 = np.random.default_rng(seed).uniform(-limit, limit, (2, hidden * inputs))
    return pack(W1, np.zeros(hidden), W2, np.zeros(inputs))


def cost(theta, X, hidden=200, rho=0.1, beta=3.0, weight_decay=3e-3, linear=False):
    """The sparse autoencoder's J and its gradient, which docs/method.md derives."""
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
    theta = start(X.shape[1], hidden)
    return lbfgs(lambda theta: cost(theta, X, hidden, **settings), theta, iterations)


def softmax_cost(theta, A, labels, weight_decay=1e-4):
    W = theta.reshape(-1, A.shape[1])
    log_P, T = log_softmax(A @ W.T, axis=1), np.eye(len(W))[labels]
    J = -np.sum(T * log_P) / len(A) + weight_decay / 2 * np.sum(W**2)
    return J, pack((np.exp(log_P) - T).T @ A / len(A) + weight_decay * W)


def train_softmax(A, labels, iterations=100):
    W = np.zeros((labels.max() + 1, A.shape[1]))
    result = lbfgs(lambda theta: softmax_cost(theta, A, labels), pack(W), iterations)
    return result.x.reshape(W.shape)


def save_filters(W1, path, columns=20):
    """Each row of W1 as a picture, in which grey is zero."""
    cells = (0.5 + W1 / (2 * np.abs(W1).max(axis=1, keepdims=True))).reshape(-1, 28, 28)
    cells = np.pad(cells, [(0, -len(cells) % columns), (0, 1), (0, 1)], constant_values=1)
    grid = np.vstack([np.hstack(row) for row in cells.reshape(-1, columns, 29, 29)])
    Image.fromarray(np.uint8(255 * grid)).save(path)


def main(X, y, hidden=200, iterations=400):
    # Digits 5 to 9 are unlabeled. The others are halved, for training and for the test.
    unlabeled = X[y >= 5]
    training, test = np.array_split(np.flatnonzero(y < 5), 2)

    print(f"Training the autoencoder on {len(unlabeled):,} images, for {iterations} iterations.")
    result = train(unlabeled, hidden, iterations)
    W1, b1, _, _ = unpack(result.x, X.shape[1], hidden)
    save_filters(W1, "filters.png")
    print(f"J = {result.fun:.4f}. filters.png shows W1.")

    A = sigmoid(X @ W1.T + b1)  # the features
    W = train_softmax(A[training], y[training])

    predicted = (A[test] @ W.T).argmax(axis=1)
    print(f"Test accuracy: {np.mean(predicted == y[test]):.2%}")


if __name__ == "__main__":
    main(*load_mnist())
