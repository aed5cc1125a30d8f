"""A report as the tables that a run writes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from pathlib import Path

from selftaught.core.arrays import Floats
from selftaught.core.storage import save_csv
from selftaught.evaluation.efficiency import Point
from selftaught.evaluation.report import Report
from selftaught.evaluation.tagging import Tagged

HEADER = "file", "label", "confidence", "true_label"
RECALL_COLUMNS = "class", "recall", "images"
TAGGED_COLUMNS = (
    *("recall_low", "recall_high", "precision", "precision_low", "precision_high"),
    *("average_precision", "threshold"),
)
WARY_COLUMN = "label_without_look_alikes"
CURVE_COLUMNS = ("labels_per_class", "labels", "accuracy", "lowest", "highest")
CURVE_COLUMNS_OF_PIXELS = ("raw_pixel_accuracy", "raw_pixel_lowest", "raw_pixel_highest")


def save_tables(report: Report, predictions: Path, plots: Path, oddness: Floats | None) -> None:
    header, columns, outlook = [*HEADER], list[Iterable[object]](), report.outlook
    if outlook and len(outlook.pairs):
        wary = dict(
            zip(outlook.places.tolist(), outlook.test.classes[outlook.answers], strict=True)
        )
        header.append(WARY_COLUMN)
        columns.append(wary.get(place, "") for place in range(len(outlook.test)))
    if oddness is not None:
        header.append("oddness")
        columns.append(f"{value:.4f}" for value in oddness)
    rows = zip(report.predictions.by_image(), *columns, strict=True)
    save_csv(predictions, header, ((*usual, *more) for usual, *more in rows))
    recalls = (outlook or report.predictions).by_class()
    save_csv(plots / "recall.csv", RECALL_COLUMNS, recalls)
    _save_curves(plots, report.curves)


def save_tagged(
    tagged: Tagged, curves: Mapping[str, Sequence[Point]], predictions: Path, plots: Path
) -> None:
    save_csv(predictions, HEADER, tagged.by_image())
    columns = RECALL_COLUMNS + TAGGED_COLUMNS
    save_csv(
        plots / "recall.csv", columns, (list(map(row.get, columns)) for row in tagged.by_class())
    )
    _save_curves(plots, curves)


def _save_curves(plots: Path, curves: Mapping[str, Sequence[Point]]) -> None:
    points = (
        [round(value, 4) for value in (*astuple(learned), *astuple(pixels)[2:])]
        for learned, pixels in zip(*curves.values(), strict=True)
    )
    save_csv(plots / "label_efficiency.csv", CURVE_COLUMNS + CURVE_COLUMNS_OF_PIXELS, points)
