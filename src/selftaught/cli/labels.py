"""`selftaught labels`: importing, exporting and repairing the tables."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.core.params import Params
from selftaught.core.progress import with_progress
from selftaught.dataset.catalog import Collection
from selftaught.dataset.groups import group_names
from selftaught.dataset.label_id_updates import as_told
from selftaught.dataset.sources import open_sources
from selftaught.dataset.split import Split
from selftaught.dataset.user_rows import split_images
from selftaught.inference.answers import answers_of
from selftaught.inference.model import open_model
from selftaught.io.annotations import coco, label_studio
from selftaught.io.annotations import table_writers as tables_out
from selftaught.io.annotations.label_rows import NONE, label_rows, label_table
from selftaught.io.annotations.matching import match_documents
from selftaught.io.annotations.reading import read_document
from selftaught.io.annotations.shapes import Mark, is_stroke
from selftaught.io.annotations.statements import UNNAMED, ExportedImage, ImportOptions
from selftaught.io.csv_table import read_text
from selftaught.io.images.listing import NO_LABEL, listing_of
from selftaught.pipeline.outputs import outputs
from selftaught.project.freshness import require_learned
from selftaught.project.labels.importing import add_to_tables
from selftaught.project.labels.store import LabelStore
from selftaught.project.looking import read_images
from selftaught.project.stages.running import is_read, load_collection, stored_images
from selftaught.project.workspace import project_params

WRITERS: dict[str, Callable[[Sequence[ExportedImage], bool, bool], str]] = {
    "csv": tables_out.csv,
    "metadata.csv": tables_out.metadata_csv,
    "metadata.jsonl": tables_out.metadata_jsonl,
    "label-studio": label_studio.write,
    "coco": coco.write,
}
SIDES = ("", "train", "test")


def import_labels(files: Sequence[Path], overwrite: bool, **answers: Any) -> None:
    """Add the labels in other tools' files. `answers` are the fields of `ImportOptions`."""
    params, options = project_params(), ImportOptions(**answers)
    if params.several_labels and options.several_labels is None:
        options = replace(options, several_labels=True)
    sources = open_sources(params)
    images = listing_of(sources)
    classes = {row.label for row in label_rows(label_table(paths.LABELS, read_text(paths.LABELS)))}
    documents = [(path, read_document(path, images, options, params.outline)) for path in files]
    for _, document in documents if params.uses_marks_alone else ():
        if {each.label for each in document.statements} <= {UNNAMED, NONE, ""}:
            document.name_unnamed(classes - {NONE, ""})
    imported = match_documents(documents, images, options, classes)
    if imported.has_several and not params.several_labels:
        raise UserError(
            f"{files[0]}: gives images several classes, and this project has one an image. Set "
            "several_labels to true in params.yaml, and import it again."
        )
    print(add_to_tables(imported, sources, params, overwrite))


def export_labels(format: str, guesses: bool) -> None:
    """Write the user's labels, or the model's `guesses`, in another tool's format."""
    params = project_params()
    if guesses:
        require_learned(open_model(paths.MODEL, paths.cache()).labels_digest)
    else:
        read_images()
    collection, split = _current_split(params)
    images = list(
        _guessed(collection, split, params.normal)
        if guesses
        else _labeled(collection, split, params.group_by)
    )
    sys.stdout.write(WRITERS[format](images, params.several_labels, guesses))


def _current_split(params: Params) -> tuple[Collection, Split]:
    collection = load_collection()
    given = LabelStore(collection.resolver, params.several_labels).whole_rows()
    return collection, split_images(collection, given, params)


def _labeled(collection: Collection, split: Split, group_by: str | None) -> Iterator[ExportedImage]:
    labels, marks = split.labels, defaultdict[int, list[Mark]](list)
    rows = {entry: row for row, entry in labels.matched}
    groups = group_names(collection.catalog, split.grouped, group_by)
    for row, entry in labels.marks:
        marks[entry] += [(row.label, row.box, row.shape)] if row.box else []
    disputed, sets = set(chain(*split.conflicting_duplicates)), split.sets()
    entries = [e for e in np.flatnonzero(labels.labels != NO_LABEL).tolist() if e not in disputed]
    for entry, image in zip(entries, _unlabeled(collection, entries), strict=True):
        present, unknown = labels.tags_of(entry)
        strokes = tuple(mark for mark in marks[entry] if is_stroke(mark[2]))
        is_labeled = unknown is not None or len(strokes) < len(marks[entry])
        if not is_labeled:
            present = unknown = frozenset()
        elif unknown is None:
            unknown = frozenset(labels.classes.tolist()) - {NONE} - present
        yield image._replace(
            labels=sorted(present),
            marks=[mark for mark in marks[entry] if not is_stroke(mark[2])],
            strokes=strokes,
            is_labeled=is_labeled,
            set=SIDES[sets[entry]],
            group=groups.get(entry, "").removeprefix("group "),
            unknown=tuple(sorted(unknown)),
            checked=entry in rows and rows[entry].checked,
        )


def _guessed(collection: Collection, split: Split, normal: str | None) -> Iterator[ExportedImage]:
    """For the unlabeled training images. Seen with a guess, a test image would be labeled like
    it."""
    model = open_model(paths.MODEL, paths.cache())
    entries = np.flatnonzero((split.labels.labels == NO_LABEL) & ~split.on_test_side)
    images = list(_unlabeled(collection, entries.tolist()))
    viewed = stored_images(collection.catalog.rows[entries])
    rows = collection.catalog.rows[entries].tolist() if model.predictor.has_own_scale else []
    originals = list(map(outputs.load_images().original, rows))
    blocks = answers_of(model, viewed, [image.size for image in images], originals)
    answers = chain.from_iterable(with_progress("guessing", blocks, len(entries)))
    for image, answer in zip(images, answers, strict=True):
        marks = [mark for mark in answer.marks if mark[0] != normal]
        labels = list(dict.fromkeys(each.label for each in answer.found if each.label != NONE))
        yield image._replace(labels=labels, marks=marks, set="train")


def _unlabeled(collection: Collection, entries: list[int]) -> Iterator[ExportedImage]:
    catalog = collection.catalog
    files = catalog.files_of(entries)
    # Label Studio serves only the folders below its root, and no file in the root itself.
    roots = catalog.roots[np.unique(catalog.origins[files])].tolist() or ["."]
    parents = [Path(os.path.abspath(root)).parent for root in roots]
    drives = {parent.drive for parent in parents}  # which have no folder in common
    above = {d: os.path.commonpath([p for p in parents if p.drive == d]) for d in drives}
    columns = collection.resolver.names.shortest(entries), catalog.names(entries)
    for file, path, (height, width) in zip(*columns, catalog.sizes[files].tolist(), strict=True):
        served_as = Path(os.path.relpath(path, above[Path(os.path.abspath(path)).drive])).as_posix()
        yield ExportedImage(file, (height, width), [], [], served_as=served_as)


def edited(files: Sequence[str]) -> None:
    """Record that changed files show the same pictures as before."""
    print(f"{_tell(files, is_edit=True):,} pictures keep their rows.")


def replaced(files: Sequence[str]) -> None:
    """Record that changed files show other pictures."""
    print(f"{_tell(files, is_edit=False):,} pictures are new, and get none of the old rows.")


def _tell(files: Sequence[str], is_edit: bool) -> int:
    store = _store(is_current=True)
    with store.locked():
        given = store.rows()
        memory, count = as_told(given.memory, store.resolver, given.rows(), files, is_edit)
        store.update_label_ids(lambda rows: memory)
    return count


def restore() -> None:
    """Put back the rows that have vanished from the tables."""
    print(f"The labels of {_store().settle(restore=True):,} images are back.")


def forget() -> None:
    """Accept that the rows which have vanished are gone."""
    print(f"The labels of {_store().settle(restore=False):,} images stay out.")


def _store(is_current: bool = False) -> LabelStore:
    """On the images as the last run read them, unless they must be current."""
    params = project_params()
    if is_current or not is_read():
        read_images()
    return LabelStore(load_collection().resolver, params.several_labels)
