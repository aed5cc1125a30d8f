"""Labels as tables: CSV like data/labels.csv, and Hugging Face's two."""

import json
from collections.abc import Sequence

from selftaught.core.storage import csv_lines
from selftaught.exchange.statements import Image
from selftaught.labels.marks import BOX
from selftaught.labels.rows import NONE, Row
from selftaught.labels.table import guarded


def csv(images: Sequence[Image], several: bool, are_guesses: bool) -> str:
    """A row for each mark, and for each class that has none. Empty columns are left out."""
    rows = []
    for image in images:
        unmarked = [
            (label, None) for label in image.labels or [NONE] if label not in dict(image.marks)
        ]
        for label, box in (*unmarked, *image.marks):
            row = Row(0, image.file, label, image.set, None, image.checked, image.unknown)
            numbers = dict(zip(BOX, (f"{value:.10g}" for value in box or ()), strict=False))
            rows.append({**row.cells(), "group": image.group, **numbers})
    titles = [
        "file",
        "label",
        *(t for t in ("set", "checked", "unknown", "group", *BOX) if any(r.get(t) for r in rows)),
    ]
    return "".join(
        csv_lines([titles, *([guarded(row.get(t, "")) for t in titles] for row in rows)])
    )


def metadata_csv(images: Sequence[Image], several: bool, are_guesses: bool) -> str:
    """One row an image, with several labels as a JSON list."""
    cells = (
        [image.file, json.dumps(image.labels, ensure_ascii=False) if several else image.labels[0]]
        for image in images
    )
    return "".join(csv_lines([["file_name", "label"], *(list(map(guarded, row)) for row in cells)]))


def metadata_jsonl(images: Sequence[Image], several: bool, are_guesses: bool) -> str:
    has_marks, lines = any(image.marks for image in images), []
    for image in images:
        record: dict[str, object] = {
            "file_name": image.file,
            "label": image.labels if several else image.labels[0],
        }
        if has_marks:
            boxes = [list(map(float, box)) for _, box in image.marks]
            record["objects"] = {"bbox": boxes, "categories": [label for label, _ in image.marks]}
        lines.append(json.dumps(record) + "\n")
    return "".join(lines)
