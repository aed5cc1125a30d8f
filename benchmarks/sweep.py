"""The exercise over seeds and over three settings. Draws docs/sweep.png."""

from matplotlib.figure import Figure

from benchmarks.measure import table
from selftaught.core import paths
from selftaught.core.params import Params
from selftaught.evaluation.plots.autoencoder import as_greys
from selftaught.evaluation.plots.figures import show_mosaic
from tests.support.project import ROOT, Project

SWEEPS = {"beta": (0, 3, 10), "rho": (0.02, 0.1, 0.3), "hidden_size": (25, 200, 400)}
SHOWN, COLUMNS = 24, 6


def percent(metrics, *keys):
    return [f"{100 * metrics[key]:.2f}" for key in keys]


def seeds(project):
    for seed in reversed(range(5)):
        project.set(seed=seed, representation="concatenate").stages()
        beside = percent(project.metrics(), "accuracy")
        project.set(representation="replace").stages("extract_features")
        metrics = project.metrics()
        scores = percent(metrics, "accuracy", "raw_pixel_accuracy", "untrained_accuracy")
        yield seed, f"{metrics['objective']:.3f}", *scores, *beside


def outcome(project):
    return project.metrics(), project.arrays(paths.AUTOENCODER)["W1"][:SHOWN]


def settings(project, panels):
    """Starts from a finished default run."""
    default = outcome(project)
    for (key, values), row in zip(SWEEPS.items(), panels, strict=True):
        for value, axes in zip(values, row, strict=True):
            if value == getattr(Params(), key):
                metrics, W1 = default
            else:
                project.set(**{key: value}).stages("train_autoencoder")
                metrics, W1 = outcome(project)
            show_mosaic(axes, as_greys(W1).reshape(-1, 28, 28, 1), COLUMNS)
            axes.set_title(f"{key} = {value}: {metrics['cv_accuracy']:.1%}")
            terms = (f"{metrics[term]:.2f}" for term in ("objective", "reconstruction"))
            scores = percent(metrics, "cv_accuracy", "accuracy")
            yield f"`{key}={value}`", *terms, metrics["dead_units"], *scores
        project.set(**{key: getattr(Params(), key)})


def main(scratch):
    project = Project.create(scratch / "sweep")
    header = "Seed", "J", "Features", "Raw pixels", "Untrained encoder", "Features and pixels"
    table(header, sorted(seeds(project)))

    drawing = Figure((10, 7.6), layout="constrained")
    header = "Setting", "J", "Reconstruction", "Dead units", "`cv_accuracy`", "`accuracy`"
    table(header, settings(project, drawing.subplots(3, 3)))
    drawing.savefig(ROOT / "docs/sweep.png")
