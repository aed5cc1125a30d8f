"""All the pictures that `evaluate` draws."""

from pathlib import Path

from selftaught.autoencoder.weights import Weights
from selftaught.classifier.softmax import Softmax
from selftaught.core.arrays import Array
from selftaught.core.blocks import Rows
from selftaught.evaluation.report import Report
from selftaught.features.inputs import Inputs
from selftaught.features.store import FeatureStore
from selftaught.features.tokens import Tokens
from selftaught.labels.sets import Pool
from selftaught.plots.autoencoder import plot_filters, plot_reconstructions
from selftaught.plots.classifier import plot_confusion, plot_label_efficiency, plot_mistakes
from selftaught.plots.units import plot_token_reconstruction, plot_units


def plot_report(folder: Path, report: Report, images: Rows, uses_unlabeled: bool) -> None:
    side = "test" if "accuracy" in report.metrics else "held-out training"
    plot_confusion(folder / "confusion.png", report.predictions, f"{side.capitalize()} images")
    plot_mistakes(folder / "mistakes.png", report.predictions, images.array)
    shipped = report.metrics.get("accuracy") if uses_unlabeled else None
    plot_label_efficiency(
        folder / "label_efficiency.png", report.curves, shipped, f"{side} accuracy"
    )


def plot_autoencoder(
    folder: Path,
    weights: Weights,
    inputs: Inputs,
    store: FeatureStore,
    pool: Pool,
    softmax: Softmax,
    classes: Array,
) -> None:
    filters, reconstructions = folder / "filters.png", folder / "reconstructions.png"
    if isinstance(inputs.source, Tokens):
        rows = Rows(pool.training_side).sample(5000, seed=0).read()
        plot_units(filters, inputs.source, store, rows, softmax, classes)
        plot_token_reconstruction(reconstructions, weights, inputs)
    else:
        plot_filters(filters, weights, inputs)
        plot_reconstructions(reconstructions, weights, inputs)
