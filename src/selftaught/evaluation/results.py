"""A report as the tables that a run writes, and the lines that it ends with."""

import json
from collections.abc import Mapping
from dataclasses import astuple
from pathlib import Path

from selftaught.core.storage import save_csv
from selftaught.evaluation.report import Report
from selftaught.evaluation.scores import ENOUGH_TEST_IMAGES, verdict
from selftaught.project import paths

BESIDE = ("balanced", "backbone", "untrained", "raw_pixel", "cv")
CURVE_COLUMNS = ("labels_per_class", "accuracy", "lowest", "highest")
CURVE_COLUMNS_OF_PIXELS = ("raw_pixel_accuracy", "raw_pixel_lowest", "raw_pixel_highest")


def save_tables(report: Report, predictions: Path, plots: Path) -> None:
    header = "file", "label", "confidence", "true_label"
    save_csv(predictions, header, report.predictions.by_image())
    save_csv(plots / "recall.csv", ("class", "recall", "images"), report.predictions.by_class())
    points = (
        [round(value, 4) for value in (*astuple(learned), *astuple(pixels)[1:])]
        for learned, pixels in zip(*report.curves.values(), strict=True)
    )
    save_csv(plots / "label_efficiency.csv", CURVE_COLUMNS + CURVE_COLUMNS_OF_PIXELS, points)


def summary(metrics: Mapping[str, float]) -> str:
    keys = [key for name in BESIDE if (key := f"{name}_accuracy") in metrics]
    decimals = 2 * (metrics["n_test"] >= ENOUGH_TEST_IMAGES)
    lines = [f"{key:<20}{metrics[key]:7.{decimals}%}" for key in keys]
    return "\n".join([*lines, verdict(metrics.get("accuracy", 0), int(metrics["n_test"]))])


if __name__ == "__main__":  # for `make`, since `dvc metrics show` is wider than a terminal
    print(f"\n{summary(json.loads(paths.EVALUATION.read_bytes()))}")
