"""Checking a gradient against finite differences."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from selftaught.core.arrays import Floats


def check_gradient(
    cost: Callable[[Floats], tuple[float, ArrayLike]], theta: ArrayLike, epsilon: float = 1e-4
) -> float:
    """Return ‖numerical − analytic‖ / ‖numerical + analytic‖ for `cost(theta) -> (J, gradient)`.

    A right gradient gives about 1e-9, a wrong one usually over 1e-4. `cost` is called twice for
    each element of theta, in float64, so check on a small network.
    """
    point = np.array(theta, dtype=np.float64)
    analytic = np.array(cost(point.copy())[1], dtype=np.float64)
    if analytic.shape != point.shape:
        raise ValueError(f"The gradient has shape {analytic.shape}, but theta has {point.shape}.")

    numerical = np.empty_like(point)
    for index in np.ndindex(point.shape):
        step = np.zeros_like(point)
        step[index] = epsilon
        numerical[index] = (cost(point + step)[0] - cost(point - step)[0]) / (2 * epsilon)
    size = max(float(np.linalg.norm(numerical + analytic)), 1e-300)
    return float(np.linalg.norm(numerical - analytic)) / size
