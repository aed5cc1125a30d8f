"""All the pictures of a report."""

from pathlib import Path

from selftaught.core.blocks import Rows
from selftaught.evaluation.report import Report
from selftaught.plots.classifier import plot_confusion, plot_label_efficiency, plot_mistakes


def plot_report(folder: Path, report: Report, images: Rows, uses_unlabeled: bool) -> None:
    side = "test" if "accuracy" in report.metrics else "held-out training"
    plot_confusion(folder / "confusion.png", report.predictions, f"{side.capitalize()} images")
    plot_mistakes(folder / "mistakes.png", report.predictions, images.array)
    shipped = report.metrics.get("accuracy") if uses_unlabeled else None
    plot_label_efficiency(
        folder / "label_efficiency.png", report.curves, shipped, f"{side} accuracy"
    )
