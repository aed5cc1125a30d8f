"""The tables that the page edits, each as a value for each key, and as text again.

Values are what JSON can hold, and None means that the table has no row for the key.
"""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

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
from selftaught.io.csv_table import Cells, parse_table, plain
from selftaught.io.images.listing import NO_LABEL

Value = dict[str, Any] | None
Values = Mapping[str, Value]


class Sheet(ABC):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.values: Callable[[str], Values] = lru_cache(2)(self._values)

    @abstractmethod
    def _values(self, text: str) -> Values: ...

    @abstractmethod
    def edited(self, text: str, values: Values) -> str: ...

    @abstractmethod
    def gist(self, value: Value) -> object:
        """The part of a value that a person sees, and must have seen to replace it."""

    def content(self, value: Value) -> object:
        """The part that must not be lost."""
        return self.gist(value)

    def is_work(self, value: Value) -> bool:
        """Whether losing it loses something that was said of an image."""
        return bool(self.classes_in(value))

    def undoes(self, key: str, older: Value, latest: Value) -> bool:
        """Whether going back to an older value takes work away, or brings back what was deleted."""
        return self.is_work(latest) or self.is_work(older)

    def classes_in(self, value: Value) -> set[str]:
        return set()

    def renamed(self, value: dict[str, Any], old: str, new: str) -> Value:
        return value

    def merged(self, now: Value, seen: Value, new: Value) -> Value:
        """What is written when `new` replaces `now`, which its sender knew as `seen`."""
        return new


class ClassSheet(Sheet):
    """data/classes.csv: {key} by class name."""

    COLUMNS = ("label",), ("key",)

    def _values(self, text: str) -> Values:
        rows = parse_table(self.path, text or "label,key\n", *self.COLUMNS).cells("label", "key")
        return {class_name(plain(n)): {"key": key.lower()[:1]} for _, (n, key) in rows if n}

    def edited(self, text: str, values: Values) -> str:
        table = parse_table(self.path, text or "label,key\n", *self.COLUMNS)
        lines = {line: class_name(plain(name)) for line, (name,) in table.cells("label")}
        rows = {name: value and {"label": name, **value} for name, value in values.items()}
        changed = {line: rows[name] for line, name in lines.items() if name in rows}
        added = [row for name, row in rows.items() if row and name not in lines.values()]
        return table.edited(changed, added)

    def gist(self, value: Value) -> object:
        return value is not None

    def undoes(self, key: str, older: Value, latest: Value) -> bool:
        return latest is None


class ImageSheet(Sheet):
    """A table whose rows name images. Its keys are their ids."""

    def __init__(self, path: Path, resolver: Resolver, memory: Callable[[], LabelIds]) -> None:
        super().__init__(path)
        self.resolver, self.memory = resolver, memory
        self.rows: Callable[[str], list[LabelRow]] = lru_cache(2)(self._rows)

    @abstractmethod
    def _rows(self, text: str) -> list[LabelRow]: ...

    def rows_by_key(self, text: str) -> dict[str, list[LabelRow]]:
        """A row whose image is not known goes by the id that it states, or else by its file."""
        found, memory = defaultdict(list), self.memory()
        for row in self.rows(text):
            id = self.resolver.id_of(row, memory) or self.resolver.stated_id(row, memory)
            ids = {id, row.id} - {None}
            for key in list(map(id_text, ids)) or [f"file {row.file}"]:
                found[key].append(row)
        return found


class LabelSheet(ImageSheet):
    """data/labels.csv: {file, labels, set, checked, unknown}."""

    def __init__(
        self, path: Path, resolver: Resolver, memory: Callable[[], LabelIds], several: bool
    ) -> None:
        super().__init__(path, resolver, memory)
        self.no_class = NONE if several else ""

    def _rows(self, text: str) -> list[LabelRow]:
        return label_rows(label_table(self.path, text), self.resolver.listing.classes.tolist())

    def _values(self, text: str) -> Values:
        return {
            key: label_value(
                rows[0].file,
                {row.label for row in rows},
                max(row.set for row in rows),
                any(row.checked for row in rows),
                {name for row in rows for name in row.unknown},
            )
            for key, rows in self.rows_by_key(text).items()
        }

    def edited(self, text: str, values: Values) -> str:
        known, changed, added = self.rows_by_key(text), dict[int, Cells | None](), list[Cells]()
        for key, value in values.items():
            old = known.get(key, [])
            changed |= {row.line: None for row in old}
            for row in self._new_rows(old, value, parse_id(key)) if value else ():
                if row.line:
                    changed[row.line] = row.cells()
                else:
                    added.append(row.cells())
        return label_table(self.path, text).edited(changed, added)

    def _new_rows(
        self, old: Sequence[LabelRow], value: dict[str, Any], id: int | None
    ) -> list[LabelRow]:
        """Old lines are used again, since they may hold the user's own columns."""
        labels: list[str] = value["labels"]
        spare = [label for label in labels if label not in {row.label for row in old}]
        rows = [row for row in old if row.label in labels]
        for row in (row for row in old if row.label not in labels):
            if spare or (len(labels) == 1 and row.file not in {kept.file for kept in rows}):
                rows.append(row._replace(label=spare.pop(0) if spare else labels[0]))
        rows += [LabelRow(0, old[0].file if old else value["file"], label) for label in spare]
        about = {
            "set": value["set"],
            "checked": value["checked"],
            "unknown": tuple(value["unknown"]),
        }
        return [row._replace(id=id, **about) for row in rows]

    def gist(self, value: Value) -> object:
        return value and sorted(value["labels"])

    def content(self, value: Value) -> object:
        return value and (self.gist(value), sorted(value["unknown"]))

    def is_work(self, value: Value) -> bool:
        return bool(value and any(value["labels"]))

    def undoes(self, key: str, older: Value, latest: Value) -> bool:
        """Without its row, an image has its folder's label again."""
        own = self.resolver.listing.labels[self.resolver.copies(parse_id(key) or 0)]
        return super().undoes(key, older, latest) or (not older and bool((own != NO_LABEL).any()))

    def classes_in(self, value: Value) -> set[str]:
        return set(value["labels"]) - {"", self.no_class} if value else set()

    def renamed(self, value: dict[str, Any], old: str, new: str) -> Value:
        if old not in (*value["labels"], *value["unknown"]):
            return value
        labels, unknown = (
            {new if n == old else n for n in value[k]} - {""} for k in ("labels", "unknown")
        )
        return value | {
            "labels": sorted(labels) or [self.no_class],
            "unknown": sorted(unknown - labels),
        }

    def merged(self, now: Value, seen: Value, new: Value) -> Value:
        """No label moves an image between the training and the test set, and a class that came
        without the sender's knowing stays unknown."""
        if not (now and new):
            return new
        before = set(seen["unknown"] if seen else ())
        unknown = {*new["unknown"], *set(now["unknown"]) - before} - (before - set(now["unknown"]))
        return new | {
            "file": now["file"],
            "set": now["set"],
            "unknown": sorted(unknown - set(new["labels"])),
        }


class MarkSheet(ImageSheet):
    """data/marks.csv: {file, marks}, where a mark is [label, x, y, width, height]."""

    def _rows(self, text: str) -> list[LabelRow]:
        return mark_rows(mark_table(self.path, text))

    def _values(self, text: str) -> Values:
        return {
            key: {"file": rows[0].file, "marks": [[row.label, *(row.box or ())] for row in rows]}
            for key, rows in self.rows_by_key(text).items()
        }

    def edited(self, text: str, values: Values) -> str:
        known, removed, added = self.rows_by_key(text), list[int](), list[Cells]()
        for key, value in values.items():
            wanted = Counter(map(tuple, value["marks"] if value else ()))
            for row in known.get(key, []):
                wanted[mark := (row.label, *(row.box or ()))] -= 1
                removed += [row.line] * (wanted[mark] < 0)
            for label, *box in wanted.elements():
                file = value["file"] if value else ""
                added.append(mark_cells(LabelRow(0, file, label, id=parse_id(key), box=tuple(box))))
        return mark_table(self.path, text).edited(dict.fromkeys(removed), added)

    def gist(self, value: Value) -> object:
        return value and sorted(map(list, value["marks"]))

    def classes_in(self, value: Value) -> set[str]:
        return {label for label, *_ in value["marks"]} if value else set()

    def renamed(self, value: dict[str, Any], old: str, new: str) -> Value:
        marks = [[new if label == old else label, *box] for label, *box in value["marks"]]
        return value | {"marks": kept} if (kept := [mark for mark in marks if mark[0]]) else None


def label_value(
    file: str,
    labels: Collection[str],
    side: str = "",
    checked: bool = False,
    unknown: Collection[str] = (),
) -> dict[str, Any]:
    return {
        "file": file,
        "labels": sorted(labels),
        "set": side,
        "checked": checked,
        "unknown": sorted(unknown),
    }
