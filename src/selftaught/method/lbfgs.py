"""L-BFGS (Nocedal and Wright, Numerical Optimization, algorithms 7.4 and 7.5).

SciPy's is built for bounds and float64. On these problems its own work took longer than J did.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Floats

MEMORY = 10  # the number of past steps that approximate the Hessian
SUFFICIENT_DECREASE = 1e-4  # c₁ of the Wolfe conditions
CURVATURE = 0.9  # c₂ of the Wolfe conditions
MAX_TRIALS = 12  # of one line search


class Iterate(NamedTuple):
    """A point x, with the function's value and gradient there."""

    x: Floats
    value: float
    gradient: Floats


Function = Callable[[Floats], tuple[float, Floats]]


def lbfgs(
    function: Function, x: Floats, scales: Floats, first_length: float = 1
) -> Iterator[Iterate]:
    """Minimise `function`, which returns a value and a gradient, starting from the vector `x`.

    Yields the point after each iteration, until rounding allows no more progress. Each is the last
    one that `function` saw. `scales`, shaped like `x`, is a guess at the inverse Hessian's
    diagonal, up to a factor. `first_length` is the length of the first step that is tried.
    """
    current = Iterate(x, *function(x))
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)  # s, y and s·y
    while True:
        direction = -_inverse_hessian_times(current.gradient, history, scales)
        if not history:
            length = float(-direction @ current.gradient) ** 0.5
            direction *= first_length / (length + 1e-30)
        accepted = _line_search(function, current, direction)
        if accepted:
            s = accepted.x - current.x
            y = accepted.gradient - current.gradient
            curvature = float(s @ y)
            if curvature > 1e-30:
                history.append((s, y, curvature))
            current = accepted
            yield current
        elif history:  # a fresh start may go on
            history.clear()
        else:
            return


def _inverse_hessian_times(
    gradient: Floats, history: deque[tuple[Floats, Floats, float]], scales: Floats
) -> Floats:
    """Return H⁻¹ times the gradient, by the two-loop recursion (algorithm 7.4)."""
    q = gradient.copy()
    alphas = []
    for s, y, curvature in reversed(history):
        alphas.append(float(s @ q) / curvature)
        q -= alphas[-1] * y
    q *= scales
    if history:
        _, y, curvature = history[-1]
        q *= curvature / (float(y @ (scales * y)) + 1e-38)
    for (s, y, curvature), alpha in zip(history, reversed(alphas), strict=True):
        q += (alpha - float(y @ q) / curvature) * s
    return q


def _line_search(function: Function, start: Iterate, direction: Floats) -> Iterate | None:
    """Return a point along `direction` that meets the Wolfe conditions, or None if none is found.

    It must lower the value enough, and flatten the slope. The first trial usually does.
    """
    slope = float(start.gradient @ direction)
    if not slope < 0:
        return None
    step = 1.0
    too_short, too_long = 0.0, np.inf
    for trial in range(MAX_TRIALS):
        x = start.x + step * direction
        point = Iterate(x, *function(x))
        if not point.value < start.value + SUFFICIENT_DECREASE * step * slope:
            # Go back to the lowest point of a parabola, within bounds.
            too_long = step
            excess = point.value - start.value - step * slope
            share = -slope * step / (2 * excess) if np.isfinite(excess) and excess > 0 else 0
            step = too_short + (too_long - too_short) * min(max(share, 0.1), 0.5)
        elif point.gradient @ direction >= CURVATURE * slope or trial >= MAX_TRIALS // 2:
            return point
        else:
            too_short = step
            step = min(4 * step, (step + too_long) / 2)
    return None
