"""L-BFGS (Nocedal and Wright, Numerical Optimization, algorithms 7.4 and 7.5).

SciPy's is built for bounds and float64. On these problems its own work took longer than J did.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Floats

MEMORY = 10
DECREASE, CURVATURE = 1e-4, 0.9  # the Wolfe conditions' constants
TRIALS = 12


class Iterate(NamedTuple):
    x: Floats
    value: float
    gradient: Floats


Function = Callable[[Floats], tuple[float, Floats]]


def lbfgs(
    function: Function, x: Floats, scales: Floats, first_length: float = 1
) -> Iterator[Iterate]:
    """The point after each iteration, until rounding allows no more progress. Each is the last one
    that `function` saw. `scales` is a guess at the inverse Hessian's diagonal, up to a factor."""
    here = Iterate(x, *function(x))
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)  # s, y and s·y
    while True:
        direction = -_inverse_hessian_times(here.gradient, history, scales)
        if not history:
            direction *= first_length / (float(-direction @ here.gradient) ** 0.5 + 1e-30)
        if there := _line_search(function, here, direction):
            s, y = there.x - here.x, there.gradient - here.gradient
            if (curvature := float(s @ y)) > 1e-30:
                history.append((s, y, curvature))
            yield (here := there)
        elif history:  # a fresh start may go on
            history.clear()
        else:
            return


def _inverse_hessian_times(
    gradient: Floats, history: deque[tuple[Floats, Floats, float]], scales: Floats
) -> Floats:
    q, alphas = gradient.copy(), []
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


def _line_search(function: Function, here: Iterate, direction: Floats) -> Iterate | None:
    """A step that lowers the value enough and flattens the slope. The first usually does."""
    slope, step, short, long = float(here.gradient @ direction), 1.0, 0.0, np.inf
    for trial in range(TRIALS if slope < 0 else 0):
        x = here.x + step * direction
        there = Iterate(x, *function(x))
        excess = there.value - here.value - step * slope
        if not there.value < here.value + DECREASE * step * slope:
            long = step  # to the lowest point of a parabola, within bounds
            share = -slope * step / (2 * excess) if np.isfinite(excess) and excess > 0 else 0
            step = short + (long - short) * min(max(share, 0.1), 0.5)
        elif there.gradient @ direction >= CURVATURE * slope or trial >= TRIALS // 2:
            return there
        else:
            short, step = step, min(4 * step, (step + long) / 2)
    return None
