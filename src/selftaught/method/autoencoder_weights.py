"""The autoencoder's weights, and the centred variables in which they are trained."""

from dataclasses import dataclass

import numpy as np

from selftaught.core.arrays import Floats


class Weights:
    """The autoencoder's weights, or their gradient, as views of one flat vector `theta`.

    W1 is (hidden, inputs), b1 is (hidden,), W2 is (inputs, hidden), and b2 is (inputs,).
    """

    def __init__(self, theta: Floats, hidden: int) -> None:
        inputs = (len(theta) - hidden) // (2 * hidden + 1)
        b1_start = hidden * inputs
        W2_start = b1_start + hidden
        self.theta = theta
        self.hidden = hidden
        self.W1 = theta[:b1_start].reshape(hidden, inputs)
        self.b1 = theta[b1_start:W2_start]
        self.W2 = theta[W2_start:-inputs].reshape(inputs, hidden)
        self.b2 = theta[-inputs:]

    def __reduce__(self) -> tuple[type, tuple[Floats, int]]:
        # Pickled one by one, the four views would become copies.
        return Weights, (self.theta, self.hidden)

    @classmethod
    def of(cls, W1: Floats, b1: Floats, W2: Floats, b2: Floats) -> "Weights":
        """Return the four arrays, copied into one vector."""
        return cls(np.concatenate([W1.ravel(), b1, W2.ravel(), b2]), len(b1))

    @classmethod
    def random(cls, inputs: int, hidden: int, seed: int) -> "Weights":
        """Return the exercise's initialisation: small uniform weights and zero biases."""
        limit = np.sqrt(6 / (inputs + hidden + 1))
        W1, W2 = np.random.default_rng(seed).uniform(-limit, limit, (2, hidden * inputs))
        theta = np.concatenate([W1, np.zeros(hidden), W2, np.zeros(inputs)], dtype=np.float32)
        return cls(theta, hidden)

    def arrays(self) -> dict[str, Floats]:
        """Return the four arrays, by the names under which they are stored."""
        return {"W1": self.W1, "b1": self.b1, "W2": self.W2, "b2": self.b2}


@dataclass(frozen=True)
class Centring:
    """The change of variables b1 = b1' - W1 mean(X), b2 = b2' - rho W2 1.

    J stays the same function. But a step in W no longer shifts a unit's mean input, which is
    the direction of steepest curvature, so the optimisers need a quarter of the steps.
    """

    input_mean: Floats  # (inputs,)
    rho: float

    def start(self, hidden: int, linear_decoder: bool, seed: int) -> Floats:
        """Return centred variables at which units fire at rate rho, and X̂ is the mean input."""
        weights = Weights.random(len(self.input_mean), hidden, seed)
        weights.b1[:] = _logit(self.rho)
        weights.b2[:] = self.input_mean if linear_decoder else _logit(self.input_mean)
        return weights.theta

    def weights(self, centred: Floats, hidden: int) -> Weights:
        """Return the ordinary weights that the centred variables stand for."""
        weights = Weights(centred.astype(self.input_mean.dtype), hidden)
        weights.b1 -= weights.W1 @ self.input_mean
        weights.b2 -= weights.W2 @ np.full_like(weights.b1, self.rho)
        return weights

    def gradient(self, gradient: Weights) -> Floats:
        """Turn the weights' gradient into the centred variables', in place, by the chain rule."""
        gradient.W1 -= np.outer(gradient.b1, self.input_mean)
        gradient.W2 -= self.rho * gradient.b2[:, None]
        return gradient.theta


def _logit(p: Floats | float) -> Floats:
    bounded = np.clip(p, 1e-3, 1 - 1e-3)  # a pixel that is always 0 has no finite logit
    return np.asarray(np.log(bounded / (1 - bounded)))
