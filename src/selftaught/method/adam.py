"""The autoencoder's warm-up: Adam (Kingma and Ba) on minibatches that grow.

It does most of the descent for the price of a few full passes, and L-BFGS does the rest.
"""

from collections.abc import Iterator

import numpy as np

from selftaught.core.arrays import Floats, Integers
from selftaught.method.autoencoder_weights import Weights

PEAK_LEARNING_RATE = 0.04
RAMP_STEPS = 20  # over which the learning rate rises to its peak
MOMENTUM = 0.8  # Adam's β₁
SQUARE_MOMENTUM = 0.99  # Adam's β₂
FIRST_BATCH_SIZE = 128
LAST_BATCH_SIZE = 1024
SAFE_SPREAD = 128  # the mean of ‖x − mean(X)‖₁ up to which the encoder bears the peak rate
TREND_RATE = 0.01  # each batch's weight in the running average of ρ̂


def smoothed_rho_hat(rho_hat: Floats, trend: Floats, rho: float, beta: float) -> Floats:
    """Return a ρ̂ (hidden,) for the gradient, from a batch's. Updates its running average `trend`.

    The sparsity term is stiff, so noise in the batch's ρ̂ would drown the rest of the gradient.
    The average alone answers too late, and oscillates. So the full β acts on the average, and
    only a small one on the batch's departure from it.
    """
    trend += TREND_RATE * (rho_hat - trend)
    batch_beta = max(0.6, 0.06 / rho)  # a unit that seldom fires needs more to hold it
    return trend + batch_beta / max(beta, batch_beta) * (rho_hat - trend)


def batches(rows: int, steps: int, seed: int) -> Iterator[Integers]:
    """Yield the row indices of each step's minibatch, from shuffled passes over the data.

    Small batches are enough far from the minimum. Later ones grow, because noise in a batch's
    ρ̂ biases the sparsity term; the more so where a full pass, which removes the bias, is dear.
    """
    rng = np.random.default_rng([seed, 1])
    last_size = LAST_BATCH_SIZE * max(1, rows / 30_000) ** 0.5
    unused = np.empty(0, int)
    for size in np.geomspace(FIRST_BATCH_SIZE, last_size, steps).astype(int).clip(max=rows):
        if len(unused) < size:
            unused = rng.permutation(rows)
        yield np.sort(unused[:size])
        unused = unused[size:]


def peak_rates(theta: Floats, hidden: int, input_spread: float) -> Floats:
    """Return the peak learning rate of each weight, laid out like `theta`.

    Adam moves all of a unit's weights at once, so on many or large inputs the encoder's rate must
    shrink, or the first steps saturate the units.
    """
    rates = Weights(np.full_like(theta, PEAK_LEARNING_RATE), hidden)
    rates.W1 *= SAFE_SPREAD / max(input_spread, SAFE_SPREAD)
    return rates.theta


def adam_step(
    theta: Floats, moments: Floats, gradient: Floats, rates: Floats, step: int, steps: int
) -> None:
    """Take step number `step` (from 1) of `steps`, updating `theta` and `moments` in place.

    The update is rates · schedule · m̂ / √v̂, for the bias-corrected moments m̂ and v̂. `gradient`
    is overwritten.
    """
    mean, mean_square = moments  # without their factors (1 − momentum), which `scale` restores
    mean *= MOMENTUM
    mean += gradient
    mean_square *= SQUARE_MOMENTUM
    mean_square += np.square(gradient, out=gradient)

    # The learning rate ramps up, holds, and falls linearly over the second half of the steps.
    schedule = min(step / RAMP_STEPS, 1, 2 * (steps - step + 1) / steps)
    scale = (1 - MOMENTUM) / (1 - MOMENTUM**step)
    scale /= ((1 - SQUARE_MOMENTUM) / (1 - SQUARE_MOMENTUM**step)) ** 0.5

    update = np.sqrt(mean_square, out=gradient)
    update += 1e-7
    np.divide(mean, update, out=update)
    update *= rates
    update *= schedule * scale
    theta -= update
