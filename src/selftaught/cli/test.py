"""`selftaught test`."""

import json as json_format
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
from selftaught.config.params import load_params
from selftaught.core.arrays import Array
from selftaught.core.errors import UserError, listing, warn
from selftaught.core.progress import reported
from selftaught.dataset.catalog import Catalog, under_two_classes
from selftaught.dataset.sets import LabeledSet
from selftaught.dataset.targets import marks_of, states_of, unfinished_of
from selftaught.exchange.matching import Imported, matched
from selftaught.exchange.reading import read_document
from selftaught.exchange.statements import Options
from selftaught.formats.decoding import stack_blocks
from selftaught.formats.listing import NO_LABEL, Listing, listing_of
from selftaught.formats.source import Source, open_source
from selftaught.formats.stack import Entry, Stack
from selftaught.inference.answers import Answers
from selftaught.inference.model import Model
from selftaught.labels.assignment import Labels, assigned
from selftaught.labels.groups import NO_GROUP, named_groups
from selftaught.labels.resolve import Matched
from selftaught.labels.rows import Row
from selftaught.pipeline.merging import in_pixels
from selftaught.pipeline.project import is_project
from selftaught.pixels.view import EVERY_PAGE
from selftaught.tasks import task_of
from selftaught.tasks.answer import Answer
from selftaught.tasks.task import Trial


def test(images: Path, labels: Path | None, json: bool, **choice: Any) -> None:
    model = chosen_model(**choice)
    source = open_source(
        images,
        with_labels=True,
        exclude=load_params().patterns if is_project() else (),
        classes=set() if labels else None,
        every_page=model.view.page == EVERY_PAGE,
    )
    found, imported = listing_of([source]), Imported({}, False)
    if labels:
        options = Options(model.predictor.finds_several, skip_unmatched=True)
        with redirect_stdout(sys.stderr):
            imported = matched([(labels, read_document(labels, found, options))], found, options)
    entries = sorted({*imported.by_entry, *np.flatnonzero(found.labels != NO_LABEL).tolist()})
    if not entries:
        raise UserError(f"{images}: has no labels. Give a folder for each class, or --labels FILE.")

    answers, unreadable = _answers(model, source, found, entries)
    truth = _truth(model, found, imported, answers)
    task = task_of(model.predictor)
    said = [answers[entry] for entry in truth.rows.tolist()]
    figures = task.judge(Trial(model.predictor, said, truth.in_terms_of(model.classes))).figures
    verdict = task.verdict(figures)
    paragraphs = filter(None, [*verdict.remarks, verdict.unknown, *verdict.lines])
    told = [f"The model {model.id} on {images}:", *(fill(text, 100) for text in paragraphs)]
    print("\n".join(told), file=sys.stderr if json else sys.stdout)
    if json:
        print(json_format.dumps(figures | {"model": model.id}, indent=2, allow_nan=False))
    unreadable.require_all("are not in the figures")


def _answers(
    model: Model, source: Source, found: Listing, entries: Sequence[int]
) -> tuple[dict[int, Answer], Answers]:
    """By entry, for the files that hold these. Each has its id."""
    places = np.unique(found.files_of(entries)).tolist()
    files: list[Entry] = [source.entries[place] for place in places]
    every = [entry for place in places for entry in range(*found.starts[place : place + 2])]
    entry_of = dict(zip(map(Path, found.names(every)), every, strict=True))
    stacks = (stack_blocks(file, model.view) for file in files if isinstance(file, Stack))
    ids = (id for _, digests in chain.from_iterable(stacks) for id in digests().tolist())
    answers = Answers(
        replace(model, familiarity=None), files
    )  # they are no stream, to find change in
    return {
        entry_of[Path(answer.name)]: answer._replace(maps=None, id=answer.id or next(ids))
        for answer in chain.from_iterable(reported("answers", answers, len(every)))
    }, answers


def _truth(
    model: Model, found: Listing, imported: Imported, answers: dict[int, Answer]
) -> LabeledSet:
    """Its rows are entries."""
    ids, sizes = np.zeros(len(found.labels), np.uint64), np.ones((len(found.files), 2), int)
    for entry, answer in answers.items():
        ids[entry] = answer.id or 0
    if answers:
        sizes[found.files_of(list(answers))] = [answer.size for answer in answers.values()]
    listed, rows = {f.name: getattr(found, f.name) for f in fields(Listing)}, np.arange(len(ids))
    prints = np.where(ids, ids, rows.astype(np.uint64))
    catalog = Catalog(**listed, rows=rows, sizes=sizes, prints=prints, tile_owners=rows[:0])
    said, marks, grouped = _rows(imported, answers)
    labels = assigned(found, ids, said, marks, model.predictor.finds_several)
    named = named_groups(found, grouped, None)
    groups = np.where(named == NO_GROUP, ids, named)

    entries = np.flatnonzero(_is_fair(model, catalog, labels, ids, groups))
    entries = entries[np.sort(np.unique(ids[entries], return_index=True)[1])]  # copies count once
    if not len(entries):
        raise UserError("No labeled picture is left to test on. Give some that are new to it.")
    classes = sorted({name for entry in entries.tolist() for name in labels.tags_of(entry).present})
    if (
        strange := set(classes) - set(model.classes.tolist())
    ) and not model.predictor.tells_strangers:
        warn(f"The model has no class {listing(sorted(strange))}, so it gets those wrong.")
    place_of = {name: place for place, name in enumerate(classes)}
    return LabeledSet(
        entries,
        np.array([place_of.get(n, len(classes)) for n in labels.classes[labels.labels[entries]]]),
        np.array(classes, str),
        np.array([name.encode(errors="backslashreplace") for name in found.names(entries)], bytes),
        groups[entries],
        states_of(labels, entries, classes),
        marks_of(catalog, labels, entries, classes),
        unfinished=unfinished_of(catalog, labels, entries),
    )


def _rows(imported: Imported, answers: dict[int, Answer]) -> tuple[Matched, Matched, Matched]:
    """As the tables of labels, marks and groups would hold them."""
    labels, marks, groups = Matched(), Matched(), Matched()
    for entry in (entry for entry in imported.by_entry if entry in answers):
        said, names = imported.by_entry[entry], imported.labels_of(entry)
        row = Row(0, said[0].file, "", unknown=tuple({n for each in said for n in each.unknown}))
        labels += [(row._replace(label=name), entry) for name in names]
        for each in (each for each in said if each.box and (each.label or len(names) == 1)):
            x, y, width, height = in_pixels(each, np.array(answers[entry].size))
            mark = row._replace(label=each.label or names[0], box=(x, y, width, height))
            marks.append((mark, entry))
        if group := max(each.group for each in said):
            groups.append((row._replace(label=f"group {group}"), entry))
    return labels, marks, groups


def _is_fair(model: Model, catalog: Catalog, labels: Labels, ids: Array, groups: Array) -> Array:
    is_fair = (labels.labels != NO_LABEL) & (ids != 0)
    is_fair[labels.unfinished()] = False  # they could show no class to be found wrongly
    if disputed := list(chain(*under_two_classes(catalog, labels))):
        names = listing(catalog.names(disputed), 4)
        warn(f"The same picture is under two classes, so it is left out: {names}")
        is_fair[disputed] = False
    if model.learned is None or not model.labels_digest:
        warn("This model does not say which pictures it learned from. Any of those flatter it.")
    elif count := np.sum(known := is_fair & np.isin([ids, groups], model.learned).any(axis=0)):
        warn(f"{count:,} pictures are left out: the model learned from them, or their groups.")
        is_fair &= ~known
    return np.asarray(is_fair)
