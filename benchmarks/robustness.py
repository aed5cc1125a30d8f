"""The default optimiser against the textbook's, away from the default settings.

The textbook's 400 iterations run a case to a core, to save an hour. Its time is found beforehand,
with the machine to itself: that of its first evaluations, scaled up to all that it made.
A quick run does not repeat the 400 iterations, whose J depends on nothing of ours.
"""

from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from dataclasses import dataclass
from multiprocessing import get_context

import numpy as np

from benchmarks.measure import stage_usage, table, timed
from examples import exercise as textbook
from selftaught.core import paths
from selftaught.core.blocks import single_threaded_blas
from selftaught.core.cpu import CORES
from selftaught.core.params import load_params
from selftaught.pipeline.outputs import outputs
from tests.support.drawn import fashion_folder, unlabeled_digits
from tests.support.project import Project

IMAGES = 10_000
CHANGES = (
    *({"rho": rho} for rho in (0.02, 0.3)),
    *({"beta": beta} for beta in (10, 1, 0)),
    {"preprocessing": "zca"},
    *({"hidden_size": size} for size in (25, 400)),
)
# What 400 iterations take on the exercise. Quick runs scale a few evaluations up to these.
EVALUATIONS = 420
RECORDED_J = {
    "500 images": 9.811,
    "Fashion-MNIST": 11.477,
    "rho=0.02": 18.864,
    "rho=0.3": 8.944,
    "beta=10": 11.906,
    "beta=1": 11.317,
    "beta=0": 8.233,
    "preprocessing=zca": 17.120,
    "hidden_size=25": 17.142,
    "hidden_size=400": 10.475,
}


@dataclass
class Case:
    name: str
    X: np.ndarray
    settings: dict
    our_J: float
    our_seconds: float
    seconds_an_evaluation: float


def prepare(scratch, name, images, **changes):
    source = scratch / "unlabeled.npy"
    np.save(source, images)
    project = Project.create(scratch / name, unlabeled_source=str(source), **changes)
    project.stages(last="fit_preprocessing")
    our_seconds = stage_usage(project, ["train_autoencoder"])["train_autoencoder"].seconds

    params = load_params(project / paths.PARAMS)
    with chdir(project.root):
        inputs = outputs.load_inputs(outputs.load_source(), outputs.load_pool())
    X = inputs.rows.read().astype(float)
    settings = {"hidden": params.hidden_size, "rho": params.rho, "beta": params.beta}
    settings["linear"] = inputs.need_linear_decoder
    our_J, _ = textbook.cost(
        textbook.pack(*project.arrays(paths.AUTOENCODER).values()), X, **settings
    )
    seconds, start = timed(textbook.train, X, iterations=4, **settings)
    return Case(name, X, settings, our_J, our_seconds, seconds / start.nfev)


def compare(case):
    with single_threaded_blas:
        result = textbook.train(case.X, **case.settings)
    return row(case, result.fun, result.nfev)


def row(case, J, evaluations):
    seconds = case.seconds_an_evaluation * evaluations
    objectives = f"{J:.3f}", f"{case.our_J:.3f}", f"{case.our_J / J - 1:+.2%}"
    times = f"{seconds:.0f}", f"{case.our_seconds:.1f}", f"1/{seconds / case.our_seconds:.1f}"
    return case.name, *objectives, *times


def main(scratch, quick=False):
    digits = unlabeled_digits()[:IMAGES]
    cases = [
        prepare(scratch, "500 images", digits[:500]),
        prepare(scratch, "Fashion-MNIST", unlabeled_digits(fashion_folder())[:IMAGES]),
    ]
    for change in CHANGES:
        name = "".join(f"{key}={value}" for key, value in change.items())
        cases.append(prepare(scratch, name, digits, **change))

    header = "Change", "Textbook's J", "Our J", "Difference", "Its seconds", "Ours", "Ratio"
    if quick:
        return table(header, (row(c, RECORDED_J[c.name], EVALUATIONS) for c in cases))
    with ProcessPoolExecutor(CORES, get_context("spawn")) as pool:
        table(header, pool.map(compare, cases))
