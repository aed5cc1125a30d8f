"""Labels as tables: CSV like data/labels.csv, and Hugging Face's two."""

import json
from collections.abc import Sequence

from selftaught.core.storage import csv_lines
from selftaught.io.annotations.label_rows import BOX, NONE, LabelRow
from selftaught.io.annotations.statements import ExportedImage
from selftaught.io.csv_table import guarded

COLUMNS = ("file", "label", "set", "checked", "unknown", "group", *BOX, "shape")


def csv(images: Sequence[ExportedImage], several: bool, are_guesses: bool) -> str:
    """Return CSV with a row for each mark, and for each class that has none.

    Empty columns are left out, but `unknown` shows a reader that an image may have several rows,
    and that no name is a list.
    """
    rows = []
    for image in images:
        marked = {label for label, _, _ in image.marks}
        labels = image.labels or [NONE] if image.is_labeled else []
        unmarked = [(label, None, "") for label in labels if label not in marked]
        for label, box, shape in (*unmarked, *image.marks, *image.strokes):
            row = LabelRow(
                0, _cell(image.file), label, image.set, None, image.checked, image.unknown
            )
            numbers = dict(zip(BOX, (f"{value:.10g}" for value in box or ()), strict=False))
            rows.append({**row.cells(), "group": image.group, **numbers, "shape": shape})
    kept = {title for row in rows for title, cell in row.items() if cell} | {"file", "label"}
    if several:
        kept.add("unknown")
    titles = [title for title in COLUMNS if title in kept]
    body = [[guarded(row.get(title, "")) for title in titles] for row in rows]
    return "".join(csv_lines([titles, *body]))


def metadata_csv(images: Sequence[ExportedImage], several: bool, are_guesses: bool) -> str:
    """Return Hugging Face's metadata.csv: one row an image, with several labels as a JSON list."""

    def cell(value: object) -> str:
        return guarded(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))

    records = _records([image for image in images if image.is_labeled], several)
    titles = list(records[0]) if records else ["file_name", "label"]
    rows = [list(map(cell, record.values())) for record in records]
    return "".join(csv_lines([titles, *rows]))


def metadata_jsonl(images: Sequence[ExportedImage], several: bool, are_guesses: bool) -> str:
    """Return Hugging Face's metadata.jsonl: one line an image, with its boxes if any has some."""
    has_marks = any(image.marks or image.strokes for image in images)
    has_shapes = any(shape for image in images for *_, shape in (*image.marks, *image.strokes))
    lines = []
    for image, record in zip(images, _records(images, several), strict=True):
        marks = *image.marks, *image.strokes
        objects: dict[str, object] = {"bbox": [list(map(float, box)) for _, box, _ in marks]}
        objects["categories"] = [label for label, _, _ in marks]
        if has_shapes:
            objects["shapes"] = [shape for _, _, shape in marks]
        if has_marks:
            record["objects"] = objects
        if not image.is_labeled:
            record["label"] = None
        lines.append(json.dumps(record) + "\n")
    return "".join(lines)


def _cell(file: str) -> str:
    """Readers drop the spaces that a cell starts with."""
    return f"./{file}" if file[:1].isspace() else file


def _records(images: Sequence[ExportedImage], several: bool) -> list[dict[str, object]]:
    """Return a record for each image. All have the same keys, as Hugging Face's reader needs."""
    extras = {"set": "set", "group": "group", "unknown_classes": "unknown", "checked": "checked"}
    used = {key: name for key, name in extras.items() if any(getattr(i, name) for i in images)}
    return [
        {"file_name": _cell(image.file), "label": image.labels if several else image.labels[0]}
        | {key: getattr(image, name) for key, name in used.items()}
        for image in images
    ]
