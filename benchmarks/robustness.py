"""The default optimiser against the textbook's, away from the default settings."""

import numpy as np

from benchmarks import textbook
from benchmarks.drawn import fashion_folder, unlabeled_digits
from benchmarks.measure import stage_usage, table, timed
from benchmarks.project import Project
from selftaught.core.blocks import Rows
from selftaught.features.inputs import Inputs
from selftaught.project import paths
from selftaught.project.params import load_params

IMAGES = 10_000
CHANGES = (
    *({"beta": beta} for beta in (0, 1, 10)),
    *({"rho": rho} for rho in (0.02, 0.3)),
    *({"hidden_size": size} for size in (25, 400)),
    {"preprocessing": "zca"},
)


def compare(scratch, name, images, **changes):
    np.save(scratch / "unlabeled.npy", images)
    project = Project.create(
        scratch / name, unlabeled_source=str(scratch / "unlabeled.npy"), **changes
    )
    project.stages(last="fit_preprocessing")
    our_time = stage_usage(project, ["train_autoencoder"])["train_autoencoder"].seconds

    params = load_params(project / paths.PARAMS)
    stored = Rows(np.load(project / paths.IMAGES), project.arrays(paths.UNLABELED)["rows"])
    inputs = Inputs.from_arrays(project.arrays(paths.PREPROCESSING), stored)
    X = inputs.rows.read().astype(float)
    settings = {"rho": params.rho, "beta": params.beta, "linear": inputs.need_linear_decoder}
    time, result = timed(textbook.train, X, params.hidden_size, **settings)
    theta = textbook.pack(**project.arrays(paths.AUTOENCODER))
    J, _ = textbook.cost(theta, X, params.hidden_size, **settings)
    difference = f"{J / result.fun - 1:+.2%}"
    times = f"{time:.0f}", f"{our_time:.1f}", f"1/{time / our_time:.1f}"
    return name, f"{result.fun:.3f}", f"{J:.3f}", difference, *times


def main(scratch):
    digits = unlabeled_digits()[:IMAGES]

    def rows():
        yield compare(scratch, "500 images", digits[:500])
        for change in CHANGES:
            name = "".join(f"{key}={value}" for key, value in change.items())
            yield compare(scratch, name, digits, **change)
        yield compare(scratch, "Fashion-MNIST", unlabeled_digits(fashion_folder())[:IMAGES])

    header = "Change", "Textbook's J", "Our J", "Difference", "Its seconds", "Ours", "Ratio"
    table(header, rows())
