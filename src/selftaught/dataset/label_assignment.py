"""Every entry's label: its folder's or array's, unless rows or marks say otherwise."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import Array, Integers
from selftaught.core.errors import UserError, short_list
from selftaught.core.limits import MAX_CLASSES
from selftaught.dataset.disputes import find_disputes
from selftaught.dataset.row_matching import Matched, refuse
from selftaught.io.annotations.label_rows import NONE, LabelRow
from selftaught.io.class_names import natural_order
from selftaught.io.images.listing import NO_LABEL, Listing

FREE, TRAIN, TEST = 0, 1, 2  # what the `set` column asks for
SETS = {"": FREE, "train": TRAIN, "test": TEST}


class Tags(NamedTuple):
    """What is known of an image that may have several classes."""

    present: frozenset[str]
    unknown: frozenset[str] | None  # None for all the others


@dataclass(frozen=True)
class Labels:
    """The label of each of a listing's entries, and what it came from."""

    classes: Array  # text
    labels: Integers  # each entry's index in `classes`, or NO_LABEL. Of several, its rarest
    sets: Integers  # for each entry FREE, TRAIN or TEST
    matched: Matched  # the rows that were used
    marks: Matched
    tags: Mapping[int, Tags] | None  # with several labels, for the entries that rows or marks name
    notes: Sequence[str]  # what keeps them from being learned. The page can mend it
    disputes: Mapping[int, Sequence[str]]  # the answers for entries on which people disagree

    def unfinished(self) -> list[int]:
        """Return the entries with some classes given, in which nobody looked for the rest."""
        every = set(self.classes.tolist()) - {NONE}
        return [
            entry
            for entry, (present, unknown) in (self.tags or {}).items()
            if unknown is None or (unknown & every and every <= present | unknown)
        ]

    def require_one_spelling(self) -> None:
        """Stop if two classes differ only in letter case."""
        for note in self.notes:
            raise UserError(note)

    def by_id(self, ids: Array) -> dict[int | None, Tags]:
        """Return the labels by the entries' `ids`, less the pictures whose copies disagree."""
        said = defaultdict(set)
        for entry in np.flatnonzero(self.labels != NO_LABEL).tolist():
            said[int(ids[entry])].add(self.tags_of(entry))
        return {id: tags.pop() for id, tags in said.items() if len(tags) == 1}

    def tags_of(self, entry: int) -> Tags:
        """Return an entry's classes, whether it may have one or several."""
        own = frozenset([str(self.classes[self.labels[entry]])] if self.labels[entry] >= 0 else [])
        return (self.tags or {}).get(entry, Tags(own - {NONE}, frozenset()))


def assign_labels(own: Listing, ids: Array, rows: Matched, marks: Matched, several: bool) -> Labels:
    """Combine the listing's `own` labels with the rows and marks. `ids` (entries,) tell copies.

    `several` allows an image several classes. One on which people disagree gets no label.
    """
    by_entry = _by_entry(rows)
    disputes = find_disputes(by_entry, _by_entry(marks), several)
    marks = [(mark, entry) for mark, entry in marks if entry not in disputes]
    for entry in disputes:
        side = max((row.set for row in by_entry[entry]), default="")
        by_entry[entry] = [LabelRow(0, "", "", side)]
    refuse(paths.LABELS, contradictions(by_entry, several))
    tags = _tags(own, by_entry, marks, several)
    if several:
        tags |= _in_several_folders(own, ids, [*by_entry, *tags])

    # Sets are stratified by one class an image, for which its rarest serves best.
    counts = Counter(name for each in tags.values() for name in each.present)
    said = {entry: found[0].label for entry, found in by_entry.items()}
    said |= {e: min(t.present, key=lambda n: (counts[n], n), default=NONE) for e, t in tags.items()}
    sides = {entry: SETS[max(row.set for row in found)] for entry, found in by_entry.items()}

    names = list(dict.fromkeys([*own.classes.tolist(), *sorted({*said.values(), *counts} - {""})]))
    index_of = {name: index for index, name in enumerate(names)} | {"": NO_LABEL}
    labels, sets = own.labels.astype(int), np.full(len(own.labels), FREE, np.int8)
    if said:  # a row also overrides the folders of its image's copies
        entries = np.array(list(said))
        entry_of = dict(zip(ids[entries].tolist(), said, strict=True))
        copies = np.flatnonzero((labels != NO_LABEL) & np.isin(ids, ids[entries])).tolist()
        for entry in (*copies, *said):
            source = entry if entry in said else entry_of[int(ids[entry])]
            labels[entry], sets[entry] = index_of[said[source]], sides.get(source, FREE)
            if source in tags:
                tags[entry] = tags[source]

    used = {*np.unique(labels[labels != NO_LABEL]).tolist(), *map(index_of.__getitem__, counts)}
    order = sorted(used, key=lambda index: natural_order(names[index]))
    renumbered = np.full(len(names) + 1, NO_LABEL, np.int32)
    renumbered[order] = range(len(order))
    classes = [names[index] for index in order]
    known = tags if several else None
    texts, notes = np.array(classes, str), _class_notes(classes)
    return Labels(texts, renumbered[labels], sets, rows, marks, known, notes, disputes)


def _by_entry(matched: Matched) -> dict[int, list[LabelRow]]:
    by_entry = defaultdict(list)
    for row, entry in matched:
        by_entry[entry].append(row)
    return by_entry


def contradictions(by_entry: Mapping[int, Sequence[LabelRow]], several: bool) -> list[str]:
    """Return a message for each entry whose rows cannot all hold."""
    messages = []
    for rows in (rows for rows in by_entry.values() if len(rows) > 1):
        labels = {row.label for row in rows}
        clash = len(labels) > 1 and (not several or labels & {"", NONE})
        if clash or len({row.set for row in rows} - {""}) > 1:
            lines = " and ".join(f"line {row.line}" for row in rows[:5])
            said = short_list((f"{row.label or 'no label'} {row.set}".strip() for row in rows), 5)
            messages.append(f"{lines} contradict each other on {rows[0].file}: {said}")
    if messages and not several:
        messages.append("If an image may have several classes, set several_labels to true.")
    return messages


def _tags(
    own: Listing, by_entry: Mapping[int, Sequence[LabelRow]], marks: Matched, several: bool
) -> dict[int, Tags]:
    """With one label an image, only those of the marked entries."""
    tags = {
        entry: Tags(
            frozenset(r.label for r in rows) - {NONE}, frozenset(n for r in rows for n in r.unknown)
        )
        for entry, rows in by_entry.items()
        if several and rows[0].label
    }
    problems = []
    for mark, entry in marks:
        rows = by_entry.get(entry, ())
        first = frozenset(row.label for row in rows) - {""}
        if several and not rows and own.labels[entry] != NO_LABEL:
            first = frozenset([str(own.classes[own.labels[entry]])])
        present, unknown = tags.get(entry, Tags(first, frozenset() if first else None))
        tags[entry] = Tags((present | {mark.label}) - {NONE}, unknown)  # _none: a background stroke
        if not several and (others := present - {mark.label}):
            problems.append(
                f"line {mark.line}: {mark.file} is marked {mark.label}, but is also {min(others)}. "
                "For several classes on an image, set several_labels to true"
            )
    refuse(paths.MARKS, problems)
    return tags


def _in_several_folders(own: Listing, ids: Array, named: Sequence[int]) -> dict[int, Tags]:
    """A picture has the classes of all its copies' folders, unless a row or a mark names it."""
    entries = np.flatnonzero(
        (own.labels != NO_LABEL) & (ids != 0) & ~np.isin(ids, ids[list(named)])
    )
    found = defaultdict(set)
    for id, name in zip(ids[entries].tolist(), own.classes[own.labels[entries]], strict=True):
        found[id].add(str(name))
    shared = ((entry, found[int(ids[entry])] - {NONE}) for entry in entries.tolist())
    return {entry: Tags(frozenset(names), frozenset()) for entry, names in shared if len(names) > 1}


def _class_notes(classes: Sequence[str]) -> list[str]:
    if len(classes) > MAX_CLASSES:
        raise UserError(
            f"There are {len(classes):,} classes ({short_list(classes, 5)}), past the limit of "
            f"{MAX_CLASSES:,}. Check that the folders and the label column hold classes."
        )
    spellings = Counter(name.strip().casefold() for name in classes)
    twins = [name for name in classes if len(name) > 1 < spellings[name.strip().casefold()]]
    note = (
        f"The classes {short_list(twins)} differ only in letter case. If they are one class, spell "
        "it one way in the folders and tables. If not, give one of them another name."
    )
    return [note] * bool(twins)
