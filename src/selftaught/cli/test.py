"""`selftaught test`: scoring a model on labeled images that are new to it.

To avoid leakage, pictures that it learned from are left out, and so are their groups."""

import json as json_format
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import fields, replace
from itertools import chain
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np

from selftaught.cli.models import chosen_model
from selftaught.core.arrays import Array, Integers
from selftaught.core.errors import UserError, short_list, warn
from selftaught.core.hashing import bytes_digest, digests
from selftaught.core.params import load_params
from selftaught.core.progress import with_progress
from selftaught.dataset.catalog import Catalog, find_conflicting_duplicates
from selftaught.dataset.groups import NO_GROUP, group_key, group_names, named_groups, pattern_keys
from selftaught.dataset.label_assignment import Labels, assign_labels
from selftaught.dataset.row_matching import Matched
from selftaught.dataset.sets import LabeledSet
from selftaught.dataset.targets import marks_of, outlines_of, states_of, unfinished_of
from selftaught.inference.answers import Answers
from selftaught.inference.model import Model
from selftaught.io.annotations.label_rows import LabelRow
from selftaught.io.annotations.matching import Imported, match_documents
from selftaught.io.annotations.reading import read_document
from selftaught.io.annotations.statements import ImportOptions
from selftaught.io.images.decoding import decode, stack_blocks
from selftaught.io.images.listing import NO_LABEL, Listing, listing_of
from selftaught.io.images.source import Source, open_source
from selftaught.io.images.stack import Entry, Stack
from selftaught.io.images.video import FRAME_NAME, is_frame
from selftaught.io.images.view import EVERY_PAGE
from selftaught.project.workspace import is_project
from selftaught.tasks import task_of
from selftaught.tasks.answer import Answer
from selftaught.tasks.leakage import LeakageEstimate
from selftaught.tasks.task import Predictions


def test(
    images: Path, labels: Path | None, json: bool, fps: float | None, **arguments: Any
) -> None:
    """Print a model's figures on the `images`, whose labels are their folders or in `labels`."""
    options = ImportOptions(
        **{field.name: arguments.pop(field.name) for field in fields(ImportOptions)}
    )
    model = chosen_model(**arguments)
    params = load_params() if is_project() else None
    if params and params.group_by and not model.group_by:  # formats before 5 do not hold it
        model = replace(model, group_by=params.group_by)
    source = open_source(
        images,
        with_labels=True,
        exclude=params.patterns if params else (),
        classes=set() if labels else None,
        every_page=model.view.page == EVERY_PAGE,
        fps=fps or (params.fps if params else None),
    )
    listing = listing_of([source])
    imported = _imported(labels, listing, options, model) if labels else Imported({}, False)
    entries = sorted({*imported.by_entry, *np.flatnonzero(listing.labels != NO_LABEL).tolist()})
    if not entries:
        raise UserError(f"{images}: has no labels. Give a folder for each class, or --labels FILE.")

    catalog, ids = _catalog(model, source, listing, entries)
    truth = _test_set(model, catalog, ids, imported).in_terms_of(model.classes)
    task = task_of(model.predictor)
    answers = _answers(model, source, listing, truth.rows)
    if answers[0].counts is not None:
        truth = _with_hand_counts(truth, imported)
    evaluation = task.evaluate(Predictions(model.predictor, answers, truth))
    figures = LeakageEstimate(evaluation).figures
    summary = task.summary(figures)
    paragraphs = filter(None, [*summary.remarks, summary.unknown, *summary.lines])
    lines = [f"The model {model.id} on {images}:", *(fill(text, 100) for text in paragraphs)]
    print("\n".join(lines), file=sys.stderr if json else sys.stdout)
    if json:
        print(json_format.dumps(figures | {"model": model.id}, indent=2, allow_nan=False))
    if unreadable := np.sum(ids[entries] == 0):
        raise UserError(
            f"{unreadable:,} of the files could not be read, and are not in the figures."
        )


def _imported(path: Path, listing: Listing, options: ImportOptions, model: Model) -> Imported:
    if options.several_labels is None or not model.predictor.is_multilabel:
        options = replace(options, several_labels=model.predictor.is_multilabel)
    with redirect_stdout(sys.stderr):
        document = read_document(path, listing, options, model.predictor.has_masks)
        document.name_unnamed(model.classes.tolist())
        return match_documents([(path, document)], listing, options, model.classes.tolist())


def _with_hand_counts(truth: LabeledSet, imported: Imported) -> LabeledSet:
    """Return the set with a mark, which has no position, for each object that was only counted. On
    such an image, a class without a count is unknown."""
    classes = truth.classes.tolist()
    states, marks = truth.states.copy(), [truth.marks]
    for index, entry in enumerate(truth.rows.tolist()):
        counts: dict[str, int] = {}
        for statement in imported.by_entry.get(entry, ()):
            said = statement.hand_count
            if said and counts.setdefault(*said) != said[1]:
                raise UserError(
                    f"--labels: {statement.where} gives {statement.file} a second count of "
                    f"{said[0]}. Keep one."
                )
        if counts:
            states[index, (states[index] == 0) & ~np.isin(classes, list(counts))] = -1
        for name in counts.keys() & classes:
            mark = entry, classes.index(name), np.nan, np.nan, 0, 0
            marks.append(np.tile(mark, (counts[name], 1)))
    return replace(truth, states=states, marks=np.vstack(marks))


def _files(
    source: Source, listing: Listing, entries: Sequence[int] | Integers
) -> tuple[list[Entry], dict[Path, int]]:
    """Return the files that hold these entries, and the entry of each image in them by name."""
    indices = np.unique(listing.files_of(entries)).tolist()
    every = [entry for index in indices for entry in range(*listing.starts[index : index + 2])]
    entry_of = dict(zip(map(Path, listing.names(every)), every, strict=True))
    return [source.entries[index] for index in indices], entry_of


def _catalog(
    model: Model, source: Source, listing: Listing, entries: Sequence[int]
) -> tuple[Catalog, Array]:
    """Read these entries, and return a catalog with a row for every entry of the listing.

    Also return the ids (entries,), which are 0 for those that were not read."""
    files, entry_of = _files(source, listing, entries)
    rows = np.arange(len(listing.labels))
    ids = np.zeros(len(rows), np.uint64)
    prints = rows.astype(np.uint64)
    sizes = np.zeros((len(listing.files), 2), int)
    stacks = (stack_blocks(file, model.view) for file in files if isinstance(file, Stack))
    ids_in_stacks = (block_ids().tolist() for _, block_ids in chain.from_iterable(stacks))
    for batch in decode(files, model.view):
        for message in batch.unreadable:
            warn(message)
        if read := [entry_of[Path(name)] for name in batch.names]:
            ids[read] = batch.ids or next(ids_in_stacks)
            prints[read] = digests(batch.images)
            sizes[listing.files_of(read)] = batch.sizes
    listed = {field.name: getattr(listing, field.name) for field in fields(Listing)}
    return Catalog(**listed, rows=rows, sizes=sizes, prints=prints, tile_owners=rows[:0]), ids


def _answers(model: Model, source: Source, listing: Listing, entries: Integers) -> list[Answer]:
    files, entry_of = _files(source, listing, entries)
    # They are no stream that can drift.
    answers = Answers(replace(model, ood_detector=None, usual_light=None), files)
    blocks = with_progress("answers", answers, len(entry_of))
    by_entry = {entry_of[Path(a.name)]: replace(a, maps=None) for a in chain.from_iterable(blocks)}
    answers.require_all("have changed meanwhile")
    return [by_entry[entry] for entry in entries.tolist()]


def _test_set(model: Model, catalog: Catalog, ids: Array, imported: Imported) -> LabeledSet:
    """Return the labeled images that make a fair test. The set's rows are entries."""
    readable = {entry: statements for entry, statements in imported.by_entry.items() if ids[entry]}
    sizes = catalog.sizes[catalog.files_of(catalog.rows)]
    imported = replace(imported, by_entry=readable).in_pixels(catalog, sizes)
    rows, marks, grouped = _table_rows(imported)
    labels = assign_labels(catalog, ids, rows, marks, model.predictor.is_multilabel)
    pattern = _usable_pattern(model, catalog)
    named = named_groups(catalog, grouped, pattern)
    groups = np.where(named == NO_GROUP, ids, named)

    entries = _labeled_entries(catalog, labels, ids)
    if model.learned is None:
        warn("This model does not say which pictures it learned from. Any of those flatter it.")
    else:
        names = group_names(catalog, grouped, None)
        is_known = _is_learned(model, catalog, entries, [ids, groups], names)
        if count := is_known.sum():
            warn(f"{count:,} pictures are left out: the model learned from them, or their groups.")
        entries = entries[~is_known]
    entries = entries[np.sort(np.unique(ids[entries], return_index=True)[1])]  # copies count once
    if not len(entries):
        raise UserError("No labeled picture is left to test on. Give some that are new to it.")

    classes = sorted({name for entry in entries.tolist() for name in labels.tags_of(entry).present})
    if unknown := model.predictor.unknown_classes(classes):
        warn(f"The model has no class {short_list(unknown)}, so it gets those wrong.")
    index_of = {name: index for index, name in enumerate(classes)}
    return LabeledSet(
        entries,
        np.array([index_of.get(n, len(classes)) for n in labels.classes[labels.labels[entries]]]),
        np.array(classes, str),
        np.array([n.encode(errors="backslashreplace") for n in catalog.names(entries)], bytes),
        groups[entries],
        states_of(labels, entries, classes),
        marks_of(catalog, labels, entries, classes),
        entries[:0],
        unfinished_of(catalog, labels, entries),
        *outlines_of(catalog, labels, entries, classes),
    )


def _table_rows(imported: Imported) -> tuple[Matched, Matched, Matched]:
    """Return what the tables of labels, marks and groups would hold after this import."""
    labels, marks, groups = Matched(), Matched(), Matched()
    for entry, statements in imported.by_entry.items():
        names = imported.labels_of(entry)
        unknown = {name for statement in statements for name in statement.unknown}
        row = LabelRow(0, statements[0].file, "", unknown=tuple(unknown))
        labels += [(row._replace(label=name), entry) for name in names]
        for name, box, shape in imported.marks_of(entry, names):
            marks.append((row._replace(label=name, box=box, shape=shape), entry))
        if group := imported.group_of(entry):
            groups.append((row._replace(label=f"group {group}"), entry))
    return labels, marks, groups


def _usable_pattern(model: Model, catalog: Catalog) -> str | None:
    """Return the model's `group_by`, or None if these pictures are named in another way."""
    try:
        group_names(catalog, [], model.group_by)
    except UserError:
        warn(f"No name fits {model.group_by}, so other shots of training parts may be among them.")
        return None
    return model.group_by


def _labeled_entries(catalog: Catalog, labels: Labels, ids: Array) -> Integers:
    """Return the entries that were read, and whose labels are whole and beyond dispute."""
    is_usable = (labels.labels != NO_LABEL) & (ids != 0)
    is_usable[labels.unfinished()] = False  # they could show no class to be found wrongly
    if disputed := list(chain(*find_conflicting_duplicates(catalog, labels))):
        names = short_list(catalog.names(disputed), 4)
        warn(f"The same picture is under two classes, so it is left out: {names}")
        is_usable[disputed] = False
    return np.flatnonzero(is_usable)


def _is_learned(
    model: Model,
    catalog: Catalog,
    entries: Integers,
    hashes: Sequence[Array],
    groups: dict[int, str],
) -> Array:
    """Return a mask (entries,) of those that the model learned from, or whose group it did.

    Each of `hashes` has a value for every entry of the catalog, and `groups` names some of their
    groups."""
    assert model.learned is not None
    learned = set(model.learned.tolist())

    def is_learned(entry: int, path: str) -> bool:
        keys = [int(column[entry]) for column in (*hashes, catalog.prints)]
        if entry in groups:
            keys.append(group_key(groups[entry]))
        elif model.group_by:
            keys += pattern_keys(model.group_by, Path(path))
        if is_frame(path):  # the project may know its clip by more or fewer folders
            keys += pattern_keys(FRAME_NAME, Path(path))
        if model.format_version < 5 and os.path.isfile(path):  # a JPEG's id was its file's hash
            keys.append(bytes_digest(Path(path).read_bytes()))
        return not learned.isdisjoint(keys)

    return np.array(list(map(is_learned, entries.tolist(), catalog.names(entries))), bool)
