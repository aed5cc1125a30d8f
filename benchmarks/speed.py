"""The exercise, trained by the textbook's code, by plain PyTorch and by this library."""

from dataclasses import replace
from functools import partial
from itertools import count

import torch

from benchmarks.beside_release import compare_experiments
from benchmarks.measure import best_times, stage_usage, table, timed, usage
from benchmarks.robustness import EVALUATIONS
from examples import exercise as textbook
from selftaught.core.arrays import pixel_rows
from selftaught.core.blocks import LOCAL, Rows, single_threaded_blas
from selftaught.core.params import Params
from selftaught.features.autoencoder_inputs import training_settings
from selftaught.method.autoencoder_blocks import BlockedRows, equal_blocks
from selftaught.method.autoencoder_training import train
from selftaught.method.autoencoder_weights import Weights
from tests.support.drawn import unlabeled_digits
from tests.support.project import Project, stage_command

TEXTBOOK_J = 11.650  # as a full run found it, for a quick one
EXPERIMENTS = ("beta=5", "beta=1", "beta=10", "rho=0.05", "rho=0.2")
P = Params()
SETTINGS = training_settings(P, linear_decoder=False)
OBJECTIVE = SETTINGS.objective


def torch_version(X):
    """Its weights, and a function that finds J and its gradient at them."""
    X, start = torch.from_numpy(X), textbook.start(X.shape[1], P.hidden_size)
    weights = W1, b1, W2, b2 = [
        torch.tensor(part, dtype=torch.float32, requires_grad=True)
        for part in textbook.unpack(start, X.shape[1], P.hidden_size)
    ]

    def evaluate():
        for part in weights:
            part.grad = None
        A = torch.sigmoid(X @ W1.T + b1)
        error, rho_hat = torch.sigmoid(A @ W2.T + b2) - X, A.mean(dim=0)
        kl = P.rho * (P.rho / rho_hat).log() + (1 - P.rho) * ((1 - P.rho) / (1 - rho_hat)).log()
        decay = P.weight_decay / 2 * (W1.square().sum() + W2.square().sum())
        J = error.square().sum() / (2 * len(X)) + decay + P.beta * kl.sum()
        J.backward()
        return J.detach()

    return weights, evaluate


def train_torch(X, iterations=400):
    """Its J, and how many evaluations it made."""
    weights, evaluate = torch_version(X)
    options = {"max_iter": iterations, "history_size": 10, "line_search_fn": "strong_wolfe"}
    (optimiser := torch.optim.LBFGS(weights, **options)).step(evaluate)
    return float(evaluate()), optimiser.state[weights[0]]["func_evals"] + 1


def products(X, weights):
    """The five matrix products of an evaluation, and nothing else."""
    A = X @ weights.W1.T
    out = A @ weights.W2.T
    return (out @ weights.W2).T @ X, out.T @ A


def one_evaluation(X):
    weights = Weights.random(X.shape[1], P.hidden_size, P.seed)
    ours = partial(OBJECTIVE.cost, X=BlockedRows(OBJECTIVE, Rows(X), P.hidden_size))
    blocks = equal_blocks(Rows(X))

    def blocked_products():
        for _ in LOCAL.map(lambda block: products(block.read(), weights), blocks):
            pass

    with single_threaded_blas:
        our_time, blocked = best_times(lambda: ours(weights), blocked_products, repeats=20)
    X64, theta, (_, by_torch) = X.astype(float), weights.theta.astype(float), torch_version(X)
    versions = {
        "Matrix products, whole": lambda: products(X, weights),
        "PyTorch": by_torch,
        "Textbook": lambda: textbook.cost(theta, X64),
    }
    times = {"Ours": our_time, "Matrix products, in blocks": blocked}
    times |= {name: best_times(version, repeats=4)[0] for name, version in versions.items()}
    limit = min(blocked, times["Matrix products, whole"])
    rows = [(name, f"{time:.3f}", f"{time / limit:.2f}") for name, time in times.items()]
    table(("One evaluation", "Seconds", "× the products"), rows)


def rivals(X, quick):
    """Name, seconds and J. If `quick`, the time of some evaluations is scaled up to all."""
    X64 = X.astype(float)
    if quick:
        seconds, result = timed(textbook.train, X64, iterations=15)
        yield "Textbook, scaled up", seconds * EVALUATIONS / result.nfev, TEXTBOOK_J
        seconds, (_, evaluations) = timed(train_torch, X, iterations=15)
        yield "PyTorch, scaled up", seconds * EVALUATIONS / evaluations, None
    else:
        seconds, result = timed(textbook.train, X64)
        yield "Textbook, 400 iterations", seconds, result.fun
        seconds, (J, _) = timed(train_torch, X)
        yield "PyTorch, 400 iterations", seconds, J


def our_trainings(scratch, X, textbook_J):
    for iterations in count():
        seconds, ours = timed(train, Rows(X), replace(SETTINGS, max_iter=iterations, tolerance=0))
        if textbook_J >= ours.cost.J:
            break
    yield "Ours, until it has passed the textbook's J", seconds, ours.cost.J

    default = Project.create(scratch / "default")
    cold, J = usage(default, "dvc", "repro").seconds, default.metrics()["objective"]
    stage = usage(default, *stage_command("train_autoencoder"))
    yield "The `train_autoencoder` stage", stage.seconds, J
    yield "A cold `dvc repro`", cold, J
    for change in EXPERIMENTS:
        experiment = usage(default, "dvc", "exp", "run", "-S", change)
        yield f"`dvc exp run -S {change}`", experiment.seconds, default.metrics()["objective"]
        default.set(beta=P.beta, rho=P.rho)

    few = Project.create(scratch / "few-labels", "--preset", "few-labels")
    yield "A cold `dvc repro`, preset `few-labels`", usage(few, "dvc", "repro").seconds, None


def main(scratch, quick=False):
    X = pixel_rows(unlabeled_digits())
    one_evaluation(X)

    results = list(rivals(X, quick))
    results += our_trainings(scratch, X, textbook_J=results[0][2])
    table(
        ("", "Seconds", "Of the textbook's time", "J"),
        (
            (name, f"{seconds:.1f}", f"1/{results[0][1] / seconds:.3g}", f"{J:.3f}" if J else "")
            for name, seconds, J in results
        ),
    )

    compare_experiments(scratch, EXPERIMENTS)

    default, few = (stage_usage(Project(scratch / name)) for name in ("default", "few-labels"))
    table(
        ("Stage", "`default`", "`few-labels`"),
        (
            [
                name,
                *(f"{u.seconds:.1f} s, {u.resident_mb:.0f} MB" for u in (default[name], few[name])),
            ]
            for name in default
        ),
    )
