"""The images, labels and parameters that `selftaught.fit` takes, in the forms that `init` has."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import Array
from selftaught.core.errors import UserError
from selftaught.core.params import Params, check_each, checked_params
from selftaught.inference.python_inputs import Images, is_path, listed, pixels_of
from selftaught.io.annotations.image_finder import ImageFinder
from selftaught.io.annotations.label_rows import NONE
from selftaught.io.annotations.statements import (
    Document,
    ImportOptions,
    Statement,
    reporting_format_errors,
)
from selftaught.io.annotations.tabular import read_records
from selftaught.io.images.listing import Listing
from selftaught.io.images.source import Source, open_source
from selftaught.io.images.stack import Entry, Stack, in_memory
from selftaught.io.images.view import page_number
from selftaught.pipeline.presets import Values, preset_values
from selftaught.pipeline.settings import TEST_FRACTION, suited_settings
from selftaught.pipeline.survey import SOURCE_KEYS, LabelSource, Survey

# A path, several, a mapping from name to label, a sequence in the images' order, or a data frame.
Labels = str | os.PathLike[str] | Mapping[Any, Any] | Iterable[Any]

IN_MEMORY = "images"  # the name of a source that is no file
LABELS = Path("labels")  # the same for labels
UNKNOWN = -1  # in a matrix with a column for each class


def pile_name(items: Sequence[Any]) -> str:
    """Return the path that holds these `listed` images, or a name for images in memory."""
    files = [os.path.abspath(item) for item in items if is_path(item)]
    on_one_drive = [file for file in files if Path(file).drive == Path(files[0]).drive]
    return os.path.commonpath(on_one_drive) if files else IN_MEMORY


def surveyed(
    images: Images, labels: Labels | None, arguments: Mapping[str, Any]
) -> tuple[Survey, Params]:
    """Survey the images and labels, and choose the parameters as `init` does.

    `arguments` are the options of an import, and parameters, which override those choices.
    """
    given = {key: _plain(value) for key, value in arguments.items()}
    options = _import_options(given)
    if "source" in given:
        raise UserError("fit: source is not a parameter here. Give the images first.")
    check_each(given, "fit")

    items = listed(images)
    given["source"] = pile_name(items)
    if given.get("unlabeled_source"):
        given["unlabeled_source"] = os.path.abspath(given["unlabeled_source"])
    values = preset_values("default") | given
    where = checked_params({key: values[key] for key in SOURCE_KEYS}, "fit")
    sources = None if is_path(images) else _sources(images, items, where)
    has_order = not any(is_path(item) and os.path.isdir(item) for item in items)
    label_sources = _label_sources(labels, options, has_order)
    survey = Survey(where, label_sources, options, sources, values["outline"])
    survey.describe()

    backbone = (given.pop("backbone") or "none") if "backbone" in given else None
    fraction = given.get("test_fraction", TEST_FRACTION)
    values = suited_settings(values, survey, backbone, False, True, fraction)
    if given.get("detail") or given.get("image_size"):  # either replaces the other
        values |= {"detail": None, "image_size": None}
    return survey, checked_params(values | given, "fit")


def _plain(value: Any) -> Any:
    """Return a value as YAML or JSON would hold it. NaN and pandas' NA become None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(each) for each in value]
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, str | int | None):
        return value
    if str(value) in ("nan", "<NA>", "NaT"):
        return None
    return value if isinstance(value, float) else str(value)


def _import_options(given: Values) -> ImportOptions:
    """Take the options of an import out of `given`."""
    names = [field.name for field in fields(ImportOptions)]
    options = ImportOptions(**{name: given.pop(name) for name in names if name in given})
    if options.na not in (None, "class", "missing"):
        raise UserError(f"fit: na is {options.na!r}. It must be 'class' or 'missing'.")
    check_each({"several_labels": options.several_labels or False}, "fit")
    return (
        replace(options, several_labels=True)
        if given.get("count") or given.get("outline")
        else options
    )


def _sources(images: Images, items: Sequence[Any], params: Params) -> list[Source]:
    """Return the sources of images that are not one file or folder. No folder names a class."""
    opened = partial(
        open_source, with_labels=False, exclude=params.patterns, every_page=params.pages == "all"
    )
    entries: list[Entry] = []
    for index, item in enumerate(items):
        if is_path(item):
            entries += opened(Path(item).absolute()).entries
        elif item is images and hasattr(item, "__array__"):  # one array of all the images
            entries.append(Stack(in_memory(IN_MEMORY, np.asarray(item))))
        else:
            pixels = pixels_of(item, page_number(params.pages))
            entries.append(Stack(in_memory(f"{IN_MEMORY}-{index}", pixels[None])))
    folder = Path(params.source)
    sources = [Source(folder.parent if folder.is_file() else folder, entries)]
    if not len(sources[0]):
        raise UserError("images: is empty. Give a folder, a list of pictures, or an array.")
    if not paths.is_same(params.unlabeled_source, paths.NO_SOURCE):
        sources.append(opened(Path(params.unlabeled_source)))
    return sources


def _label_sources(labels: Any, options: ImportOptions, has_order: bool) -> list[LabelSource]:
    """Tell which form the labels have. `has_order` is false if a folder is among the images."""
    if labels is None:
        return []
    if is_path(labels):
        return [Path(labels)]
    if hasattr(labels, "columns"):
        return [partial(_from_records, _frame_records(labels), options)]
    if isinstance(labels, Mapping) or _is_indexed_by_name(labels):
        return [partial(_from_pairs, list(labels.items()), options)]
    if not isinstance(labels, Iterable):
        raise UserError(f"labels: is {labels!r}. Give a file, a mapping, a list or a data frame.")

    each = list(labels)
    if each and all(isinstance(item, Mapping) for item in each):
        return [partial(_from_records, _plain(each), options)]
    if each and all(map(_is_label_file, each)):
        return list(map(Path, each))
    if not has_order:
        raise UserError(
            "labels: are in the order of the images, but a folder has no order. Give the images "
            "as a list of files, or the labels as a mapping from each file's name."
        )
    return [partial(_from_sequence, _plain(each), options)]


def _is_label_file(item: object) -> bool:
    """Text needs a suffix too, since a class may well have the name of a folder."""
    if isinstance(item, str):
        return bool(Path(item).suffix) and os.path.isfile(item)
    return isinstance(item, os.PathLike)


def _is_indexed_by_name(table: Any) -> bool:
    """Return whether this is a pandas series or frame whose index holds more than row numbers."""
    index = getattr(table, "index", None)
    return isinstance(index, Iterable) and not all(isinstance(_plain(key), int) for key in index)


def _frame_records(frame: Any) -> list[dict[str, Any]]:
    if _is_indexed_by_name(frame):
        frame = frame.reset_index()
    titles = [str(title) for title in frame.columns]
    columns = [_plain(list(frame[title])) for title in frame.columns]
    return [dict(zip(titles, row, strict=True)) for row in zip(*columns, strict=True)]


def _from_records(
    records: Sequence[Mapping[str, Any]], options: ImportOptions, listing: Listing
) -> Document:
    if not records:
        raise UserError("labels: holds no labels. Give some.")
    with reporting_format_errors(LABELS):
        return read_records(LABELS, records, ImageFinder(listing, LABELS), options)


def _from_pairs(
    pairs: Iterable[tuple[Any, Any]], options: ImportOptions, listing: Listing
) -> Document:
    records = [{"file": _plain(name), "label": _plain(label)} for name, label in pairs]
    labeled = [record for record in records if record["label"] is not None]
    return _from_records(
        labeled, replace(options, file_column="file", label_column="label"), listing
    )


def _from_sequence(labels: Sequence[Any], options: ImportOptions, listing: Listing) -> Document:
    names = listing.names(np.arange(listing.source_count), short=True)
    if len(labels) != len(names):
        raise UserError(
            f"labels: has {len(labels):,} items for {len(names):,} images. Give one for each, "
            "with None for an image that has no label."
        )
    if _is_indicator_matrix(labels):
        return _from_indicators(np.array(labels), names)
    return _from_pairs(zip(names, labels, strict=True), options, listing)


def _is_indicator_matrix(labels: Sequence[Any]) -> bool:
    widths = {len(row) if isinstance(row, list) else 0 for row in labels}
    if len(widths) > 1 or min(widths) < 2:
        return False
    return all(value in (0, 1, UNKNOWN) for row in labels for value in row)


def _from_indicators(states: Array, names: Sequence[str]) -> Document:
    """Return the document for a matrix (images, classes). A class's name is its column's number."""
    document = Document(has_several=True)
    for index, (name, row) in enumerate(zip(names, states, strict=True)):
        present = [str(column) for column in np.flatnonzero(row == 1)]
        unknown = tuple(str(column) for column in np.flatnonzero(row == UNKNOWN))
        if len(unknown) < len(row):
            document.statements += [
                Statement(f"row {index}", name, label, unknown=unknown)
                for label in present or [NONE]
            ]
    return document
