"""Training the sparse autoencoder: a warm-up with Adam on minibatches, then full-batch L-BFGS.

Both optimisers move the centred variables that `Centring` describes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from selftaught.core.arrays import Floats
from selftaught.core.blocks import LOCAL, Rows, Workers, gather, single_threaded_blas
from selftaught.core.errors import UserError
from selftaught.method import adam
from selftaught.method.autoencoder import Cost, Objective
from selftaught.method.autoencoder_blocks import BlockedRows, fits_in_memory, require_right_gradient
from selftaught.method.autoencoder_weights import Centring, Weights
from selftaught.method.lbfgs import lbfgs

MAX_WEIGHTS = 30_000_000  # L-BFGS keeps about 150 bytes for each
FIRST_STEP_LENGTH = 0.05  # of L-BFGS. It is short, since the warm-up has ended close to the minimum
MIN_ITERATIONS = 5  # L-BFGS learns the curvature from these, and gains little meanwhile


@dataclass(frozen=True)
class TrainingSettings:
    """The objective, and the parameters of the same names in params.yaml."""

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
    moments: Floats  # Adam's first and second moments: (2, len(theta))
    trend: Floats  # the running average of ρ̂
    curve: list[float]  # J at each warm-up step (on its batch), then after each iteration


@dataclass(frozen=True)
class TrainingResult:
    """The trained weights, with their cost and the learning curve."""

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
    """Train an autoencoder by minimising J on `inputs`, which read as float32 (m, inputs).

    `on_step` is given the state after every step. Pass such a state as `resume` to carry on from
    it.
    """
    hidden = settings.hidden_size
    width = inputs[:1].read().size
    if 2 * hidden * width > MAX_WEIGHTS:
        raise UserError(
            f"hidden_size: {hidden:,} units on {width:,} inputs pass the limit of "
            f"{MAX_WEIGHTS:,} weights. Lower hidden_size or image_size, or set patch_size."
        )
    if fits_in_memory(inputs, hidden):
        inputs = Rows(gather(LOCAL.map(Rows.read, inputs.blocks()), len(inputs)))

    with single_threaded_blas:
        require_right_gradient(settings.objective)
        run = _TrainingRun(inputs, settings, resume, on_step)
        run.warm_up()
        X = BlockedRows(settings.objective, inputs, hidden, workers)
        return run.run_lbfgs(partial(settings.objective.cost, X=X))


def patience(rows: int) -> int:
    """Return the number of iterations over which J must gain `tolerance`.

    Ten, but down to two on large data, where the warm-up ends closer and each pass costs more.
    """
    return int(np.clip(500_000 // rows, 2, 10))


class _TrainingRun:
    """The state of one run of `train`, with a method for each of its two phases."""

    def __init__(
        self,
        inputs: Rows,
        settings: TrainingSettings,
        resume: TrainingState | None,
        on_step: Callable[[TrainingState], None],
    ) -> None:
        self.inputs = inputs
        self.settings = settings
        self.on_step = on_step
        self.hidden = settings.hidden_size
        self.objective = settings.objective
        # Any centre leaves J unchanged, so a sample's mean is as good as the true one.
        sample_size = max(256, 2**22 // inputs[:1].read().size)
        sample = inputs.sample(sample_size, settings.seed).read()
        self.centring = Centring(sample.mean(axis=0), self.objective.rho)
        self.input_spread = float(np.abs(sample - self.centring.input_mean).sum(axis=1).mean())
        theta = self.centring.start(self.hidden, self.objective.linear_decoder, settings.seed)
        moments = np.zeros((2, len(theta)), np.float32)
        trend = np.full(self.hidden, self.objective.rho)
        self.state = resume or TrainingState(theta, moments, trend, [])

    def evaluate(self, objective: Callable[[Weights], Cost], theta: Floats) -> tuple[Cost, Floats]:
        """Return the cost at the centred variables `theta`, and its gradient in those."""
        cost = objective(self.centring.weights(theta, self.hidden))
        return cost, self.centring.gradient(cost.gradient)

    def warm_up(self) -> None:
        """Take those of Adam's `warmup_steps` that have not been taken yet."""
        state = self.state
        steps = self.settings.warmup_steps
        rates = adam.peak_rates(state.theta, self.hidden, self.input_spread)
        batches = adam.batches(len(self.inputs), steps, self.settings.seed)
        # Runs with a linear decoder keep the plain gradient, and so the features that they had.
        smooth = None
        if not self.objective.linear_decoder:
            rho, beta = self.objective.rho, self.objective.beta
            smooth = partial(adam.smoothed_rho_hat, trend=state.trend, rho=rho, beta=beta)

        for batch in islice(batches, len(state.curve), None):
            X = BlockedRows(self.objective, self.inputs[batch], self.hidden)
            batch_objective = partial(self.objective.cost, X=X, smooth=smooth)
            cost, gradient = self.evaluate(batch_objective, state.theta)
            state.curve.append(cost.J)
            adam.adam_step(state.theta, state.moments, gradient, rates, len(state.curve), steps)
            self.on_step(state)

    @property
    def history(self) -> list[float]:
        """The value of J after each iteration of L-BFGS."""
        return self.state.curve[self.settings.warmup_steps :]

    def reason_to_stop(self) -> str | None:
        """Return the parameter that ends the training now, or None to go on."""
        history = self.history
        window = patience(len(self.inputs))
        if len(history) >= self.settings.max_iter:
            return "max_iter"
        if len(history) > window:
            gain = history[-1 - window] - history[-1]
            if gain < self.settings.tolerance * history[-1]:
                return "tolerance"
        # A run that starts at the minimum need not wait for a whole window to show it. It stops
        # if even twice its latest pace would be too slow.
        elif len(history) >= MIN_ITERATIONS:
            gain_per_iteration = (history[-3] - history[-1]) / 2
            if 2 * gain_per_iteration * window < self.settings.tolerance * history[-1]:
                return "tolerance"
        return None

    def run_lbfgs(self, objective: Callable[[Weights], Cost]) -> TrainingResult:
        """Minimise J on all the inputs, until there is a reason to stop."""
        state = self.state
        latest: Cost | None = None  # at the last point tried
        accepted: Cost | None = None  # at state.theta

        def value_and_gradient(theta: Floats) -> tuple[float, Floats]:
            nonlocal latest
            latest, gradient = self.evaluate(objective, theta)
            return latest.J, gradient

        scales = np.ones_like(state.theta)
        iterates = lbfgs(value_and_gradient, state.theta, scales, FIRST_STEP_LENGTH)
        while not (reason := self.reason_to_stop()):
            iterate = next(iterates, None)
            if iterate is None:  # rounding allows no more progress
                break
            state.theta = iterate.x
            accepted = latest
            state.curve.append(iterate.value)
            self.on_step(state)

        weights = self.centring.weights(state.theta, self.hidden)
        cost = accepted or objective(weights)
        return TrainingResult(weights, cost, state.curve, len(self.history), reason or "precision")
