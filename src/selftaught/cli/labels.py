"""`selftaught labels`."""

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
from selftaught.core.errors import UserError, short_list
from selftaught.core.params import Params
from selftaught.core.progress import reported
from selftaught.dataset.catalog import Collection
from selftaught.dataset.groups import group_names
from selftaught.dataset.label_id_updates import as_told
from selftaught.dataset.label_ids import save_label_ids
from selftaught.dataset.sources import open_sources
from selftaught.dataset.split import Split
from selftaught.dataset.splitting import split_images
from selftaught.inference.answers import answers_of
from selftaught.inference.model import open_model
from selftaught.io.annotations import coco, label_studio
from selftaught.io.annotations import table_writers as tables_out
from selftaught.io.annotations.label_rows import NONE, Box, label_rows, label_table
from selftaught.io.annotations.matching import match_documents
from selftaught.io.annotations.reading import read_document
from selftaught.io.annotations.statements import ExportedImage, ImportOptions
from selftaught.io.csv_table import read_text
from selftaught.io.images.listing import NO_LABEL, listing_of
from selftaught.project.freshness import require_learned
from selftaught.project.labels.detail import raise_detail
from selftaught.project.labels.importing import add_to_tables
from selftaught.project.labels.tables import Tables
from selftaught.project.stages.running import load_collection, stored_images
from selftaught.project.workspace import project_params, start

WRITERS: dict[str, Callable[[Sequence[ExportedImage], bool, bool], str]] = {
    "csv": tables_out.csv,
    "metadata.csv": tables_out.metadata_csv,
    "metadata.jsonl": tables_out.metadata_jsonl,
    "label-studio": label_studio.write,
    "coco": coco.write,
}
SIDES = ("", "train", "test")


def import_labels(files: Sequence[Path], overwrite: bool, **answers: Any) -> None:
    params, options = project_params(), ImportOptions(**answers)
    if params.several_labels and options.several_labels is None:
        options = replace(options, several_labels=True)
    sources = open_sources(params)
    images = listing_of(sources)
    classes = {row.label for row in label_rows(label_table(paths.LABELS, read_text(paths.LABELS)))}
    documents = [(path, read_document(path, images, options)) for path in files]
    imported = match_documents(documents, images, options, classes)
    if imported.has_several and not params.several_labels:
        raise UserError(
            f"{files[0]}: gives images several classes, and this project has one an image. Set "
            "several_labels to true in params.yaml, and import it again."
        )
    print(add_to_tables(imported, sources, params, overwrite))

    def current_split() -> Split:
        _read_images()
        return _current_split(params)[1]

    if change := raise_detail(current_split, params):
        print(change)


def export_labels(format: str, guesses: bool) -> None:
    params = project_params()
    if guesses:
        require_learned(open_model(paths.MODEL, paths.cache()).labels_digest)
    else:
        _read_images()
    collection, split = _current_split(params)
    images = list(
        _guessed(collection, split, params.normal)
        if guesses
        else _labeled(collection, split, params.group_by)
    )
    sys.stdout.write(WRITERS[format](images, params.several_labels, guesses))


def _current_split(params: Params) -> tuple[Collection, Split]:
    collection = load_collection()
    (tables := Tables(collection.resolver, params.several_labels)).mend()
    return collection, split_images(collection, tables.given(), params)


def _read_images() -> None:
    if start("dvc", "repro", "--quiet", "fetch_mnist", stdout=sys.stderr).wait():
        raise UserError("The images could not be read. The cause is above.")


def _labeled(collection: Collection, split: Split, group_by: str | None) -> Iterator[ExportedImage]:
    labels, marks = split.labels, defaultdict[int, list[tuple[str, Box]]](list)
    rows = {entry: row for row, entry in labels.matched}
    groups = group_names(collection.catalog, split.grouped, group_by)
    for row, entry in labels.marks:
        marks[entry] += [(row.label, row.box)] if row.box else []
    disputed, sets = set(chain(*split.disputed)), split.sets()
    entries = [e for e in np.flatnonzero(labels.labels != NO_LABEL).tolist() if e not in disputed]
    for entry, image in zip(entries, _unlabeled(collection, entries), strict=True):
        present, unknown = labels.tags_of(entry)
        unknown = frozenset(labels.classes.tolist()) - {NONE} if unknown is None else unknown
        yield image._replace(
            labels=sorted(present),
            marks=marks[entry],
            set=SIDES[sets[entry]],
            group=groups.get(entry, "").removeprefix("group "),
            unknown=tuple(sorted(unknown - present)),
            checked=entry in rows and rows[entry].checked,
        )


def _guessed(collection: Collection, split: Split, normal: str | None) -> Iterator[ExportedImage]:
    """For the unlabeled training images. Seen with a guess, a test image would be labeled like
    it."""
    model = open_model(paths.MODEL, paths.cache())
    entries = np.flatnonzero((split.labels.labels == NO_LABEL) & ~split.on_test_side)
    images = list(_unlabeled(collection, entries.tolist()))
    viewed = stored_images(collection.catalog.rows[entries])
    blocks = answers_of(model, viewed, [image.size for image in images])
    answers = chain.from_iterable(reported("guessing", blocks, len(entries)))
    for image, answer in zip(images, answers, strict=True):
        found = [each for each in answer.found if each.label != NONE]
        marks: list[tuple[str, Box]] = [
            (each.label, (each.x, each.y, 0, 0))
            for each in found
            if each.x is not None and each.y is not None and each.label != normal
        ]
        labels = list(dict.fromkeys(each.label for each in found))
        yield image._replace(labels=labels, marks=marks, set="train")


def _unlabeled(collection: Collection, entries: list[int]) -> Iterator[ExportedImage]:
    catalog = collection.catalog
    files = catalog.files_of(entries)
    # Label Studio serves only the folders below its root, and no file in the root itself.
    roots = catalog.roots[np.unique(catalog.origins[files])].tolist() or ["."]
    above = os.path.commonpath([os.path.dirname(os.path.abspath(root)) for root in roots])
    columns = collection.resolver.names.shortest(entries), catalog.names(entries)
    for file, path, (height, width) in zip(*columns, catalog.sizes[files].tolist(), strict=True):
        served_as = Path(os.path.relpath(path, above)).as_posix()
        yield ExportedImage(file, (height, width), [], [], served_as=served_as)


def edited(files: Sequence[str]) -> None:
    print(f"{_tell(files, is_edit=True):,} pictures keep their rows.")


def replaced(files: Sequence[str]) -> None:
    print(f"{_tell(files, is_edit=False):,} pictures are new, and get none of the old rows.")


def _tell(files: Sequence[str], is_edit: bool) -> int:
    several = project_params().several_labels
    _read_images()
    resolver = load_collection().resolver
    given = Tables(resolver, several).given()
    changed = {entry for _, _, entry in resolver.changed(given.rows(), given.memory)}
    named = {name: changed.intersection(resolver.names.entries(name)) for name in files}
    if others := [name for name, entries in named.items() if len(entries) != 1]:
        raise UserError(
            f"{short_list(others, 5)}: is no file that has changed under its row. Give the names "
            "that `dvc repro` lists."
        )
    entries = set(chain(*named.values()))
    memory, count = as_told(given.memory, resolver, given.rows(), entries, is_edit)
    save_label_ids(paths.LABEL_IDS, memory)
    return count


def restore() -> None:
    print(f"The labels of {_settle(restore=True):,} images are back.")


def forget() -> None:
    print(f"The labels of {_settle(restore=False):,} images stay out.")


def _settle(restore: bool) -> int:
    several = project_params().several_labels
    return Tables(load_collection().resolver, several).ledger.settle_lost(restore)
