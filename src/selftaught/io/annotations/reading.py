"""Telling which format a file or folder of labels has, and reading it."""

import json
from collections.abc import Iterable
from pathlib import Path

from selftaught.core.progress import with_progress
from selftaught.io.annotations import clicks, coco, cvat_voc_labelme, label_studio
from selftaught.io.annotations.companion_files import NAME_LIST
from selftaught.io.annotations.folders import read_folder
from selftaught.io.annotations.image_finder import ImageFinder
from selftaught.io.annotations.shapes import is_stroke
from selftaught.io.annotations.statements import (
    Document,
    ImportOptions,
    Statement,
    UnknownFormat,
    reporting_format_errors,
)
from selftaught.io.annotations.tabular import read_csv, read_records
from selftaught.io.csv_table import read_text
from selftaught.io.images.listing import Listing
from selftaught.io.images.source import PICTURES

JSON_STARTS = '{"', "[{", "{\n", "[\n"


def read_document(
    path: Path, images: Listing, options: ImportOptions, outlines: bool = False
) -> Document:
    """Return what a file or folder of labels says about the `images`, whatever its format. Masks
    and polygons become boxes, unless their `outlines` are wanted."""
    document = _read(path, images, options, outlines)
    if not outlines:  # our own tables have shapes
        kept = (each for each in document.statements if not is_stroke(each.shape))
        document.statements = [each._replace(shape="") if each.shape else each for each in kept]
    return document


def _read(path: Path, images: Listing, options: ImportOptions, outlines: bool) -> Document:
    find = ImageFinder(images, path)
    suffix = path.suffix.lower()
    # Many a table is called labels.txt.
    if path.is_dir() or (NAME_LIST.fullmatch(path.name) and path.name.lower() != "labels.txt"):
        path.stat()  # which fails if it is not there
        return _box_document(read_folder(path, find, outlines))
    with reporting_format_errors(path):
        if suffix == ".xml":
            return _box_document(cvat_voc_labelme.xml(path, find, outlines))
        if suffix in (".xlsx", ".xls", ".ods", ".zip", ".parquet", *PICTURES):
            raise UnknownFormat
        text = read_text(path)
        if suffix in (".json", ".jsonl", ".ndjson") or text.lstrip().startswith(JSON_STARTS):
            return _json(path, text, find, options, outlines)
        if clicks.is_napari(text):
            return _box_document(clicks.napari_points(path, text, find))
        return read_csv(path, text, find, options)


def _json(
    path: Path, text: str, find: ImageFinder, options: ImportOptions, outlines: bool
) -> Document:
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        lines = [line for line in text.split("\n") if line.strip()]
        content = list(map(json.loads, with_progress("lines", lines, len(lines), 1)))
    else:
        content = json.loads(text)
    if isinstance(content, dict) and "images" in content:
        return coco.read(content, outlines)
    if isinstance(content, dict) and "shapes" in content:
        return _box_document(cvat_voc_labelme.labelme(path, content, find, outlines))
    if isinstance(content, dict) and isinstance(content.get("labels"), dict):
        return _box_document(cvat_voc_labelme.fiftyone(content))
    if not (
        isinstance(content, list) and content and all(isinstance(row, dict) for row in content)
    ):
        raise UnknownFormat
    if isinstance(content[0].get("data"), dict):
        return label_studio.read(content, options.file_column, outlines)
    return read_records(path, content, find, options)


def _box_document(statements: Iterable[Statement]) -> Document:
    """Return the document of a format in which several classes on one image are no
    contradiction."""
    return Document(list(statements), has_boxes=True)
