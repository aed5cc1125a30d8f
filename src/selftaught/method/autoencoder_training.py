"""The training loop: a minibatch warm-up, then full-batch L-BFGS, both in centred variables."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from selftaught.core.arrays import Floats
from selftaught.core.blocks import LOCAL, Rows, Workers, gather, single_threaded_blas
from selftaught.core.errors import UserError
from selftaught.method import adam as warmup
from selftaught.method.autoencoder import Cost, Objective
from selftaught.method.autoencoder_blocks import BlockedRows, fits_in_memory, require_right_gradient
from selftaught.method.autoencoder_weights import Centring, Weights
from selftaught.method.lbfgs import lbfgs

MAX_WEIGHTS = 30_000_000  # L-BFGS keeps about 150 bytes for each
FIRST_STEP = 0.05  # its length: the warm-up has ended close to the minimum
FEWEST_ITERATIONS = 5


@dataclass(frozen=True)
class TrainingSettings:
    objective: Objective
    hidden_size: int
    warmup_steps: int
    max_iter: int
    tolerance: float
    seed: int


@dataclass
class TrainingState:
    """All that training needs to carry on after an interruption."""

    theta: Floats  # in centred variables
    moments: Floats  # Adam's
    trend: Floats  # the running average of ρ̂
    curve: list[float]  # J at each warm-up step (on its batch), then after each iteration


@dataclass(frozen=True)
class TrainingResult:
    weights: Weights
    cost: Cost  # on all the inputs
    curve: list[float]
    iterations: int
    stopped_by: str  # "tolerance", "max_iter" or "precision"


def train(
    inputs: Rows,
    settings: TrainingSettings,
    *,
    workers: Workers = LOCAL,
    resume: TrainingState | None = None,
    on_step: Callable[[TrainingState], None] = lambda state: None,
) -> TrainingResult:
    """Minimise J on `inputs`, which read as float32 rows of shape (m, inputs)."""
    hidden, width = settings.hidden_size, inputs[:1].read().size
    if 2 * hidden * width > MAX_WEIGHTS:
        raise UserError(
            f"hidden_size: {hidden:,} units on {width:,} inputs pass the limit of "
            f"{MAX_WEIGHTS:,} weights. Lower hidden_size or image_size, or set patch_size."
        )
    if fits_in_memory(inputs, hidden):
        inputs = Rows(gather(LOCAL.map(Rows.read, inputs.blocks()), len(inputs)))

    with single_threaded_blas:
        require_right_gradient(settings.objective)
        run = _Run(inputs, settings, resume, on_step)
        run.warm_up()
        X = BlockedRows(settings.objective, inputs, hidden, workers)
        return run.descend(partial(settings.objective.cost, X=X))


def patience(rows: int) -> int:
    """The number of iterations over which J must gain `tolerance`.

    Ten, but down to two on large data, where the warm-up ends closer and each pass costs more.
    """
    return int(np.clip(500_000 // rows, 2, 10))


class _Run:
    def __init__(
        self,
        inputs: Rows,
        settings: TrainingSettings,
        resume: TrainingState | None,
        on_step: Callable[[TrainingState], None],
    ) -> None:
        self.inputs, self.settings, self.on_step = inputs, settings, on_step
        self.hidden, self.objective = settings.hidden_size, settings.objective
        # Any centre leaves J unchanged, so a sample's mean is as good as the true one.
        sample = inputs.sample(max(256, 2**22 // inputs[:1].read().size), settings.seed).read()
        self.centring = Centring(sample.mean(axis=0), self.objective.rho)
        self.spread = float(np.abs(sample - self.centring.input_mean).sum(axis=1).mean())
        theta = self.centring.start(self.hidden, self.objective.linear_decoder, settings.seed)
        moments, trend = (
            np.zeros((2, len(theta)), np.float32),
            np.full(self.hidden, self.objective.rho),
        )
        self.state = resume or TrainingState(theta, moments, trend, [])

    def evaluate(self, objective: Callable[[Weights], Cost], theta: Floats) -> tuple[Cost, Floats]:
        cost = objective(self.centring.weights(theta, self.hidden))
        return cost, self.centring.gradient(cost.gradient)

    def warm_up(self) -> None:
        state, steps = self.state, self.settings.warmup_steps
        rates = warmup.peak_rates(state.theta, self.hidden, self.spread)
        batches = warmup.batches(len(self.inputs), steps, self.settings.seed)
        # Runs with a linear decoder keep the plain gradient, and so the features that they had.
        rho, beta = self.objective.rho, self.objective.beta
        steady = partial(warmup.steadied, trend=state.trend, rho=rho, beta=beta)
        used = None if self.objective.linear_decoder else steady
        for batch in islice(batches, len(state.curve), None):
            X = BlockedRows(self.objective, self.inputs[batch], self.hidden)
            cost, gradient = self.evaluate(
                partial(self.objective.cost, X=X, steady=used), state.theta
            )
            state.curve.append(cost.J)
            warmup.adam_step(state.theta, state.moments, gradient, rates, len(state.curve), steps)
            self.on_step(state)

    @property
    def history(self) -> list[float]:
        return self.state.curve[self.settings.warmup_steps :]

    def reason_to_stop(self) -> str | None:
        history, window = self.history, patience(len(self.inputs))
        if len(history) >= self.settings.max_iter:
            return "max_iter"
        if len(history) > window:
            gain = history[-1 - window] - history[-1]
            if gain < self.settings.tolerance * history[-1]:
                return "tolerance"
        # A run that starts at the minimum need not wait for a whole window to show it.
        elif len(history) >= FEWEST_ITERATIONS:
            pace = (history[0] - history[-1]) / (len(history) - 1)
            if 3 * pace * window < self.settings.tolerance * history[-1]:
                return "tolerance"
        return None

    def descend(self, objective: Callable[[Weights], Cost]) -> TrainingResult:
        state = self.state
        latest: Cost | None = None  # at the last point tried
        accepted: Cost | None = None  # at state.theta

        def value_and_gradient(theta: Floats) -> tuple[float, Floats]:
            nonlocal latest
            latest, gradient = self.evaluate(objective, theta)
            return latest.J, gradient

        points = lbfgs(value_and_gradient, state.theta, np.ones_like(state.theta), FIRST_STEP)
        while not (reason := self.reason_to_stop()) and (point := next(points, None)):
            state.theta, accepted = point.x, latest
            state.curve.append(point.value)
            self.on_step(state)

        weights = self.centring.weights(state.theta, self.hidden)
        cost = accepted or objective(weights)
        return TrainingResult(weights, cost, state.curve, len(self.history), reason or "precision")
