"""The tables of labels as values by key, which the page and imports read and replace.

A key is an image's id or a class's name. A value is what JSON can hold.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from selftaught.core import paths
from selftaught.dataset.groups import group_rows, group_table
from selftaught.dataset.label_ids import LabelIds
from selftaught.dataset.row_matching import Resolver
from selftaught.io.annotations.label_rows import (
    NONE,
    LabelRow,
    id_text,
    label_rows,
    label_table,
    mark_cells,
    mark_rows,
    mark_table,
    parse_id,
)
from selftaught.io.class_names import class_name
from selftaught.io.csv_table import Cells, Table, TableEditor, parse_table, plain
from selftaught.project.labels.log import Value

LABELS, MARKS, GROUPS, CLASSES = "labels", "marks", "groups", "classes"  # the sheets' names
DRAFTS = "drafts"
Edits = tuple[dict[int, Cells | None], list[Cells]]  # rows to change or remove by line, and to add


@dataclass(frozen=True)
class Context:
    """What it takes to tell which image a row means."""

    resolver: Resolver
    label_ids: LabelIds
    is_multilabel: bool


class Sheet(ABC):
    """One table's text, with its rows and values. Setting a value costs only its own rows."""

    path: ClassVar[Path]

    def __init__(self, text: str, context: Context) -> None:
        self.context, self.text = context, text
        table = self._table(text)
        self._editor = TableEditor(table)
        self._rows: dict[int, LabelRow] = {}  # by line
        self._lines: dict[str, dict[int, None]] = {}  # by key, as an ordered set
        self._keys: dict[tuple[object, ...], list[str]] = {}  # since many rows name one image
        self.values: dict[str, dict[str, Any]] = {}
        self._update(self._index(table))

    @property
    def rows(self) -> list[LabelRow]:
        """Every row, in the table's order."""
        return list(self._rows.values())

    def set_values(self, values: Mapping[str, Value]) -> None:
        """Give some keys new values. Every other byte of the text stays."""
        changed, added = dict[int, Cells | None](), list[Cells]()
        for key, value in values.items():
            own_changed, own_added = self._edits(self._rows_of(key), key, value)
            changed |= own_changed
            added += own_added
        stale = set[str]()
        for line, cells in changed.items():
            for key in self._keys_of(self._rows[line]):
                del self._lines[key][line]
                stale.add(key)
            if cells is None:
                del self._rows[line]
        written = self._index(self._editor.edit(changed, added))
        self._update([*stale, *written])
        self.text = self._editor.text()

    def _index(self, table: Table) -> dict[str, None]:
        """Take in a table's rows, and return their keys."""
        keys = dict[str, None]()
        for row in self._parse(table):
            self._rows[row.line] = row
            for key in self._keys_of(row):
                self._lines.setdefault(key, {})[row.line] = None
                keys[key] = None
        return keys

    def _update(self, keys: Iterable[str]) -> None:
        for key in keys:
            if rows := self._rows_of(key):
                self.values[key] = self._value(rows)
            else:
                self.values.pop(key, None)

    def _rows_of(self, key: str) -> list[LabelRow]:
        return [self._rows[line] for line in self._lines.get(key, ())]

    def _keys_of(self, row: LabelRow) -> list[str]:
        """A row whose image is not known goes by the id that it states, or else by its file."""
        if (about := (row.file, row.label, row.id)) not in self._keys:
            resolver, label_ids = self.context.resolver, self.context.label_ids
            id = resolver.id_of(row, label_ids) or resolver.stated_id(row, label_ids)
            ids = dict.fromkeys(each for each in (id, row.id) if each is not None)
            self._keys[about] = list(map(id_text, ids)) or [f"file {row.file}"]
        return self._keys[about]

    def is_guarded(self, key: str) -> bool:
        """Return whether a key's rows are work that must not vanish. One that names no image is
        a slip, which the user is asked to remove."""
        file = key.removeprefix("file ")
        return file == key or bool(self.context.resolver.names.entries(file))

    @abstractmethod
    def _table(self, text: str) -> Table: ...

    @abstractmethod
    def _parse(self, table: Table) -> list[LabelRow]: ...

    @abstractmethod
    def _value(self, rows: Sequence[LabelRow]) -> dict[str, Any]: ...

    @abstractmethod
    def _edits(self, rows: Sequence[LabelRow], key: str, value: Value) -> Edits:
        """The edits that turn a key's rows into those of the value."""

    @abstractmethod
    def statements(self, value: Value) -> set[Hashable]:
        """Return what a value says, with one item for each of its rows."""

    def visible(self, value: Value) -> object:
        """Return the part of a value that a person sees, and must have seen to replace it."""
        return self.statements(value)

    def classes_in(self, value: Value) -> set[str]:
        """Return the classes that a value gives its image."""
        return set()

    def renamed(self, value: dict[str, Any], old: str, new: str) -> Value:
        """Return a value with a class renamed. The empty name removes the class."""
        return value

    def merged(self, now: Value, seen: Value, new: Value) -> Value:
        """Return what is written when `new` replaces `now`, which its sender knew as `seen`."""
        return new

    def narrowed(self, old: Value, new: Value) -> tuple[Value, Value]:
        """Return a change as the log keeps it, without what it leaves as it is."""
        return old, new

    def widened(self, now: Value, old: Value, new: Value) -> tuple[Value, Value]:
        """Return the whole values of a narrowed change that is made to the value `now`."""
        return old, new


class ClassSheet(Sheet):
    """data/classes.csv. A value is {key}, the key that gives the class on the page."""

    path = paths.CLASSES

    def _table(self, text: str) -> Table:
        return parse_table(self.path, text or "label,key\n", ("label",), ("key",))

    def _parse(self, table: Table) -> list[LabelRow]:
        """The key stands where a row of labels has its file."""
        cells = table.cells("label", "key")
        return [LabelRow(n, key.lower()[:1], class_name(plain(c))) for n, (c, key) in cells if c]

    def _keys_of(self, row: LabelRow) -> list[str]:
        return [row.label]

    def is_guarded(self, key: str) -> bool:
        return False  # a class that has labels gets a key again by itself

    def _value(self, rows: Sequence[LabelRow]) -> dict[str, Any]:
        return {"key": rows[-1].file}

    def _edits(self, rows: Sequence[LabelRow], key: str, value: Value) -> Edits:
        cells = None if value is None else {"label": key, **value}
        return {row.line: cells for row in rows}, [cells] if cells and not rows else []

    def statements(self, value: Value) -> set[Hashable]:
        return set() if value is None else {"listed"}


class GroupSheet(Sheet):
    """data/groups.csv. A value is {file, group}."""

    path = paths.GROUPS

    def _table(self, text: str) -> Table:
        return group_table(self.path, text or "file,group\n")

    def _parse(self, table: Table) -> list[LabelRow]:
        return group_rows(table)

    def _value(self, rows: Sequence[LabelRow]) -> dict[str, Any]:
        return {"file": rows[0].file, "group": rows[0].label.removeprefix("group ")}

    def _edits(self, rows: Sequence[LabelRow], key: str, value: Value) -> Edits:
        cells = value and {**value, "id": id_text(parse_id(key))}
        return {row.line: cells for row in rows}, [cells] if cells and not rows else []

    def statements(self, value: Value) -> set[Hashable]:
        return {value["group"]} if value else set()


class LabelSheet(Sheet):
    """data/labels.csv. A value is what `label_value` returns."""

    path = paths.LABELS

    @property
    def no_class(self) -> str:
        """The label of an image that has no class."""
        return NONE if self.context.is_multilabel else ""

    def _table(self, text: str) -> Table:
        return label_table(self.path, text or "file,label\n")

    def _parse(self, table: Table) -> list[LabelRow]:
        return label_rows(table, self.context.resolver.listing.classes.tolist())

    def _value(self, rows: Sequence[LabelRow]) -> dict[str, Any]:
        return label_value(
            rows[0].file,
            {row.label for row in rows},
            max(row.set for row in rows),
            any(row.checked for row in rows),
            {name for row in rows for name in row.unknown},
        ) | _dispute(rows, lambda row: row.label)

    def _edits(self, rows: Sequence[LabelRow], key: str, value: Value) -> Edits:
        kept = []
        if value and "answers" in value:  # each answer's rows, under its number
            for side, labels in enumerate(value["answers"], 1):
                own = [row for row in rows if row.disputed == str(side)]
                answer = self._new_rows(own, value | {"labels": labels}, parse_id(key))
                kept += [row._replace(disputed=str(side)) for row in answer]
        elif value:
            kept = self._new_rows(rows, value, parse_id(key))
        changed: dict[int, Cells | None] = {row.line: None for row in rows}
        changed |= {row.line: row.cells() for row in kept if row.line}
        return changed, [row.cells() for row in kept if not row.line]

    def _new_rows(
        self, old: Sequence[LabelRow], value: dict[str, Any], id: int | None
    ) -> list[LabelRow]:
        """Old lines are used again, since they may hold the user's own columns."""
        labels: list[str] = value["labels"]
        is_disputed = value.get("disputed", False)
        unwritten = [label for label in labels if label not in {row.label for row in old}]
        rows = [row for row in old if row.label in labels]
        if not is_disputed:  # both sides may have had a label
            rows = list({(row.file, row.label): row for row in rows}.values())
        for row in old:
            # The row of a copy under another name follows too.
            is_copy = len(labels) == 1 and row.file not in {kept.file for kept in rows}
            if row.label not in labels and (unwritten or is_copy):
                rows.append(row._replace(label=unwritten.pop(0) if unwritten else labels[0]))
        file = old[0].file if old else value["file"]
        rows += [LabelRow(0, file, label) for label in unwritten]
        return [
            row._replace(
                id=id,
                set=value["set"],
                checked=value["checked"],
                unknown=tuple(value["unknown"]),
                disputed=(row.disputed or "1") if is_disputed else "",
            )
            for row in rows
        ]

    def statements(self, value: Value) -> set[Hashable]:
        if not value:
            return set()
        return {(label, *sorted(value["unknown"])) for label in value["labels"]}

    def visible(self, value: Value) -> object:
        return value and sorted(value["labels"])

    def classes_in(self, value: Value) -> set[str]:
        return set(value["labels"]) - {"", self.no_class} if value else set()

    def renamed(self, value: dict[str, Any], old: str, new: str) -> Value:
        if old not in (*value["labels"], *value["unknown"]):
            return value

        def replaced(names: Iterable[str]) -> list[str]:
            return sorted({new if name == old else name for name in names} - {""})

        labels = replaced(value["labels"]) or [self.no_class]
        renamed = value | {"labels": labels, "unknown": replaced(value["unknown"])}
        if "answers" in value:
            renamed["answers"] = [replaced(each) or [self.no_class] for each in value["answers"]]
        return renamed

    def merged(self, now: Value, seen: Value, new: Value) -> Value:
        """No label moves an image between the training and the test set, and a class that came
        without the sender's knowing stays unknown."""
        if not (now and new):
            return new
        was_unknown, is_unknown = set(seen["unknown"] if seen else ()), set(now["unknown"])
        unknown = {*new["unknown"], *is_unknown - was_unknown} - (was_unknown - is_unknown)
        return new | {
            "file": now["file"],
            "set": now["set"],
            "unknown": sorted(unknown - (set(new["labels"]) - set(new["unknown"]))),
        }


class MarkSheet(Sheet):
    """data/marks.csv. A value is {file, marks}, where a mark is [label, x, y, width, height],
    and then its shape if it has one."""

    path = paths.MARKS

    def _table(self, text: str) -> Table:
        return mark_table(self.path, text)

    def _parse(self, table: Table) -> list[LabelRow]:
        return mark_rows(table)

    def _value(self, rows: Sequence[LabelRow]) -> dict[str, Any]:
        marks = list(map(self._mark, rows))
        return {"file": rows[0].file, "marks": marks} | _dispute(rows, self._mark)

    def _mark(self, row: LabelRow) -> list[Any]:
        return [row.label, *(row.box or ()), *filter(None, [row.shape])]

    def _cells(self, file: str, key: str, mark: Sequence[Any], side: str) -> Cells:
        label, x, y, width, height, *shape = mark
        row = LabelRow(0, file, label, id=parse_id(key), box=(x, y, width, height), disputed=side)
        return mark_cells(row._replace(shape="".join(shape)))

    def _edits(self, rows: Sequence[LabelRow], key: str, value: Value) -> Edits:
        if not value:
            return {row.line: None for row in rows}, []
        if "answers" in value:  # each answer's rows, under its number
            return dict.fromkeys(row.line for row in rows), [
                self._cells(value["file"], key, mark, str(side))
                for side, marks in enumerate(value["answers"], 1)
                for mark in marks
            ]
        wanted, changed = Counter(map(tuple, value["marks"])), dict[int, Cells | None]()
        for row in rows:
            mark = tuple(self._mark(row))
            wanted[mark] -= 1
            if wanted[mark] < 0:
                changed[row.line] = None
            elif row.disputed and not value.get("disputed"):
                changed[row.line] = {"disputed": ""}
        side = "1" if value.get("disputed") else ""
        return changed, [self._cells(value["file"], key, mark, side) for mark in wanted.elements()]

    def statements(self, value: Value) -> set[Hashable]:
        return set(map(tuple, value["marks"])) if value else set()

    def classes_in(self, value: Value) -> set[str]:
        return {label for label, *_ in value["marks"]} - {"", NONE} if value else set()

    def renamed(self, value: dict[str, Any], old: str, new: str) -> Value:
        def replaced(marks: list[Any]) -> list[Any]:
            kept = (mark for mark in marks if new or mark[0] != old)
            return [[new if label == old else label, *rest] for label, *rest in kept]

        if "answers" in value:
            value = value | {"answers": list(map(replaced, value["answers"]))}
        return _with_marks(value, replaced(value["marks"]))

    def narrowed(self, old: Value, new: Value) -> tuple[Value, Value]:
        if any(value and "answers" in value for value in (old, new)):
            return old, new  # both answers may have the same mark
        common = self.statements(old) & self.statements(new)

        def without_common(value: Value) -> Value:
            return value and value | {"marks": _other_marks(value, common)}

        return without_common(old), without_common(new)

    def widened(self, now: Value, old: Value, new: Value) -> tuple[Value, Value]:
        kept = _other_marks(now, self.statements(old) | self.statements(new))
        about = {"file": (now or old or new or {}).get("file")}

        def whole(value: Value) -> Value:
            return _with_marks(value or about, kept + (value["marks"] if value else []))

        return whole(old), whole(new)


class DraftSheet(MarkSheet):
    """The page's unfinished work, which only the page reads. It stays in this clone.

    A value is {file, marks}, where an item is [label, kind, *shape]. `annotation.js` has the
    kinds. The shape is any number of numbers."""

    path = paths.DRAFTS
    COLUMNS = "file", "label", "kind", "shape", "id"

    def _table(self, text: str) -> Table:
        return parse_table(self.path, text or ",".join(self.COLUMNS) + "\n", self.COLUMNS)

    def _parse(self, table: Table) -> list[LabelRow]:
        """The kind stands where a row of labels has its set."""
        rows = []
        for line, (file, label, kind, shape, id) in table.cells(*self.COLUMNS):
            numbers: Any = tuple(map(float, plain(shape).split()))
            rows.append(LabelRow(line, plain(file), plain(label), kind, parse_id(id), box=numbers))
        return rows

    def _keys_of(self, row: LabelRow) -> list[str]:
        return [id_text(row.id)]

    def is_guarded(self, key: str) -> bool:
        return False  # no editor and no Git command has a reason to touch this file

    def _mark(self, row: LabelRow) -> list[Any]:
        return [row.label, row.set, *(row.box or ())]

    def _cells(self, file: str, key: str, mark: Sequence[Any], side: str) -> Cells:
        label, kind, *shape = mark
        cells = file, label, kind, " ".join(map(str, shape)), key
        return dict(zip(self.COLUMNS, cells, strict=True))


SHEETS: dict[str, type[Sheet]] = {
    CLASSES: ClassSheet,
    LABELS: LabelSheet,
    MARKS: MarkSheet,
    GROUPS: GroupSheet,
    DRAFTS: DraftSheet,
}


def label_value(
    file: str,
    labels: Collection[str],
    side: str = "",
    checked: bool = False,
    unknown: Collection[str] = (),
) -> dict[str, Any]:
    """Return an image's value in data/labels.csv. `side` is its `set`."""
    return {
        "file": file,
        "labels": sorted(labels),
        "set": side,
        "checked": checked,
        "unknown": sorted(unknown),
    }


def _dispute(rows: Iterable[LabelRow], statement: Callable[[LabelRow], Any]) -> dict[str, Any]:
    """The entries that a value has if a merge has left it two versions. A new value ends that.

    `answers` has each version's statements, as long as the table holds more than one."""
    answers: dict[str, list[Any]] = {}
    for row in rows:
        if row.disputed:
            answers.setdefault(row.disputed, []).append(statement(row))
    if len(answers) < 2:
        return {"disputed": True} if answers else {}
    return {"disputed": True, "answers": [sorted(answers[side]) for side in sorted(answers)]}


def _other_marks(value: Value, marks: Collection[Hashable]) -> list[Any]:
    return [mark for mark in value["marks"] if tuple(mark) not in marks] if value else []


def _with_marks(value: dict[str, Any], marks: list[Any]) -> Value:
    return value | {"marks": marks} if marks else None
