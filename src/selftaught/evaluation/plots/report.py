"""All the pictures that `evaluate` draws."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from selftaught.autoencoder.weights import Weights
from selftaught.compute.blocks import Rows
from selftaught.core.arrays import Array, Integers
from selftaught.dataset.sets import Pool
from selftaught.evaluation.efficiency import Point
from selftaught.evaluation.plots.autoencoder import plot_filters, plot_reconstructions
from selftaught.evaluation.plots.classifier import (
    plot_confusion,
    plot_findings,
    plot_label_efficiency,
    plot_look_alikes,
    plot_mistakes,
)
from selftaught.evaluation.plots.tradeoff import plot_precisions, plot_sorting
from selftaught.evaluation.plots.units import plot_token_reconstruction, plot_units
from selftaught.evaluation.report import Report
from selftaught.evaluation.tagging import Tagged
from selftaught.evaluation.verdict import has_repeats, leading
from selftaught.features.inputs import Inputs
from selftaught.features.store import FeatureStore
from selftaught.features.tokens import Tokens
from selftaught.heads.softmax import Softmax


def plot_report(folder: Path, report: Report, images: Rows, uses_unlabeled: bool) -> None:
    side = "test" if "accuracy" in report.metrics else "held-out training"
    plot_confusion(
        folder / "confusion.png",
        report.predictions,
        f"{side.capitalize()} images{', by file' * has_repeats(report.metrics)}",
    )
    plot_mistakes(folder / "mistakes.png", report.predictions, images.array)
    plot_sorting(folder / "tradeoff.png", report.predictions)
    pairs = report.outlook.pairs if report.outlook else np.empty((0, 2), int)
    plot_look_alikes(folder / "look_alikes.png", pairs, images.array)
    name = leading(report.metrics) if report.outlook else "accuracy"
    shipped = report.metrics.get(f"{name}_by_file") if uses_unlabeled else None
    measure = f"{side} {name.replace('_', ' ')}{' by file' * bool(len(pairs))}"
    plot_label_efficiency(folder / "label_efficiency.png", report.curves, shipped, measure)


def plot_tagged(
    folder: Path,
    tagged: Tagged,
    curves: Mapping[str, Sequence[Point]],
    pairs: Integers,
    images: Rows,
    side: str,
) -> None:
    plot_findings(folder / "confusion.png", tagged, f"{side.capitalize()} images")
    plot_mistakes(folder / "mistakes.png", tagged, images.array)
    plot_precisions(folder / "tradeoff.png", tagged)
    plot_look_alikes(folder / "look_alikes.png", pairs, images.array)
    measure = f"{side} mean average precision"
    plot_label_efficiency(folder / "label_efficiency.png", curves, None, measure)


def plot_autoencoder(
    folder: Path,
    weights: Weights,
    inputs: Inputs,
    store: FeatureStore,
    pool: Pool,
    head: Softmax,
    classes: Array,
) -> None:
    filters, reconstructions = folder / "filters.png", folder / "reconstructions.png"
    if isinstance(inputs.source, Tokens):
        rows = Rows(pool.training_side).sample(5000, seed=0).read()
        plot_units(filters, inputs.source, store, rows, head, classes)
        plot_token_reconstruction(reconstructions, weights, inputs)
    else:
        plot_filters(filters, weights, inputs)
        plot_reconstructions(reconstructions, weights, inputs)
