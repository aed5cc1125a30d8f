"""The page's operations on the labels: changing, undoing and renaming.

Each change states the value that it replaces, and is refused if the table has another by now. So a
stale tab, a retry or a late undo overwrites nothing.
"""

import secrets
from collections import ChainMap
from collections.abc import Collection, Iterable, Iterator, Mapping, MutableMapping, Sequence, Set

from selftaught.core.errors import UserError
from selftaught.core.limits import MAX_CLASSES
from selftaught.project.labels.log import Change, Outcome, Refusal, Value
from selftaught.project.labels.sheets import CLASSES, LABELS, MARKS
from selftaught.project.labels.store import LabelStore

KEYS = "1234567890"  # that give the classes on the page
Values = Mapping[str, Value]  # a sheet's, by key


class Editor:
    """Turns the page's wishes into changes to a store. An `operation` is the id of one request."""

    def __init__(self, store: LabelStore) -> None:
        self.store = store

    def change(
        self, operation: str, changes: Sequence[Change], known: Collection[str] | None = None
    ) -> Outcome:
        """Make the changes that still fit.

        With several labels, `known` are the classes that the sender could have looked for.
        """

        def decide() -> Outcome:
            wanted = changes if known is None else self._with_unknowns(changes, known)
            return self._decided([*wanted, *self._ended_disputes(changes)])

        return self.store.apply(operation, decide)

    def undo(self, operation: str, undone: str) -> Outcome:
        """Take back the changes of the operation `undone`, where nothing has changed since."""

        def decide() -> Outcome:
            done = self.store.log.outcome(undone) or Outcome([], [])
            changes = []
            for name, key, old, new in done.changes:
                sheet = self.store.sheets[name]
                changes.append(Change(name, key, *sheet.widened(sheet.values.get(key), new, old)))
            return self._decided(changes)

        return self.store.apply(operation, decide)

    def rename(self, operation: str, old: str, new: str, merge: bool) -> Outcome:
        """Rename a class, or `merge` it into another. The empty name deletes it with its labels."""

        def refused(why: str) -> Outcome:
            return Outcome([], [Refusal(CLASSES, old, why)])

        def decide() -> Outcome:
            classes = self.store.values(CLASSES)
            if old not in classes or (new in classes) != merge or new == old:
                return refused("the classes have changed meanwhile")
            if self.store.vanished:  # they would come back under the old name
                return refused("first answer the question on the lost changes")
            changes = [Change(CLASSES, old, classes[old], None)]
            if new and not merge:
                changes.append(Change(CLASSES, new, None, classes[old]))
            for name, sheet in self.store.sheets.items():
                for key, value in self._in_effect(name, sheet.values).items():
                    renamed = value and sheet.renamed(value, old, new)
                    if value and renamed and name == LABELS and merge and self.store.is_multilabel:
                        renamed = renamed | {"unknown": self._unknown_after_merge(key, old, new)}
                    if renamed != value:
                        changes.append(Change(name, key, sheet.values.get(key), renamed))
            return self._decided(changes)

        return self.store.apply(operation, decide)

    def register(self, names: Collection[str], seen: Collection[str] = ()) -> None:
        """Give a key to each class that came from a folder or an editor.

        Those that were `seen` in the rows a moment ago may have been renamed or deleted since, and
        count only if a row still has them. One that was deleted here waits for the user's answer on
        the rows that brought it back.
        """
        store = self.store
        with store.frozen():
            new = [name for name in (*names, *seen) if name not in store.values(CLASSES)]
            if store.vanished:
                new = [name for name in new if not any(store.log.replaced_values(CLASSES, name))]

        def decide() -> Outcome:
            wanted = {*names, *self._used({name: store.values(name) for name in store.sheets})}
            changes = [Change(CLASSES, name, None, {"key": ""}) for name in new if name in wanted]
            # Once a class is listed, only the rows can say where nobody has looked for it.
            for key, unseen in store.unseen_classes().items():
                now = store.sheets[LABELS].values[key]
                unknown = sorted({*now["unknown"], *unseen})
                changes.append(Change(LABELS, key, now, now | {"unknown": unknown}))
            return self._decided(changes)

        if new:
            store.apply(secrets.token_hex(), decide)

    def _unknown_after_merge(self, key: str, old: str, new: str) -> list[str]:
        """The two names mean one thing, so whoever looked for either has looked for it. It stays
        unknown where its marks may not be all: marking has begun, or one name has none."""
        value = self.store.values(LABELS).get(key) or self.store.source_labels[key] or {}
        both, unknown = {old, new}, set(value["unknown"])
        marked = both & self.store.sheets[MARKS].classes_in(self.store.values(MARKS).get(key))
        labeled = both & set(value["labels"])
        is_open = both <= unknown or unknown & (marked | labeled) or (marked and labeled - marked)
        return sorted(unknown - both | ({new} if is_open else set()))

    def _ended_disputes(self, changes: Sequence[Change]) -> Iterator[Change]:
        """An answer on an image settles both its label and its marks as they then stand."""
        changed = {(change.sheet, change.key) for change in changes}
        for key in {change.key for change in changes if change.sheet in (LABELS, MARKS)}:
            for name in (LABELS, MARKS):
                now = self.store.values(name).get(key)
                if now and now.get("disputed") and (name, key) not in changed:
                    agreed = {field: now[field] for field in now.keys() - {"disputed", "answers"}}
                    is_ambiguous = len(now.get("labels", ())) > 1 and not self.store.is_multilabel
                    if not is_ambiguous:
                        yield Change(name, key, now, agreed)

    def _with_unknowns(self, changes: Sequence[Change], known: Collection[str]) -> list[Change]:
        """Nobody has looked for a new class in the images that were labeled before it came."""

        def not_knowing(value: Value, names: Set[str]) -> Value:
            if not value or value["labels"] == [""]:
                return value
            return value | {"unknown": sorted({*value["unknown"], *names} - set(value["labels"]))}

        classes, values = self.store.values(CLASSES).keys(), self.store.values(LABELS)
        new = {change.key for change in changes if change.sheet == CLASSES and change.new} - classes
        own = [
            c._replace(new=not_knowing(c.new, classes - set(known))) if c.sheet == LABELS else c
            for c in changes
        ]
        changed = {change.key for change in changes if change.sheet == LABELS}
        others = self._in_effect(LABELS, values).items() if new else ()
        return own + [
            Change(LABELS, key, values.get(key), not_knowing(value, new))
            for key, value in others
            if key not in changed
        ]

    def _in_effect(self, sheet: str, values: Values) -> Values:
        """With the labels of folders and arrays, where no row overrides them."""
        return {**self.store.source_labels, **values} if sheet == LABELS else values

    def _used(self, values: Mapping[str, Values]) -> set[str]:
        """Return the classes that any image has, given each sheet's values."""
        return {
            label
            for name, sheet in self.store.sheets.items()
            for value in self._in_effect(name, values[name]).values()
            for label in sheet.classes_in(value)
        }

    def _decided(self, changes: Sequence[Change]) -> Outcome:
        """Sort changes into those that fit the tables as they are, and those that are refused."""
        sheets = self.store.sheets
        after = {name: ChainMap[str, Value]({}, self.store.values(name)) for name in sheets}
        on_classes = [change for change in changes if change.sheet == CLASSES]
        classes = {*after[CLASSES], *(change.key for change in on_classes if change.new)}
        accepted, refused = list[Change](), list[Refusal]()
        for name, key, seen, new in (change for change in changes if change.sheet != CLASSES):
            sheet, now = sheets[name], after[name].get(key)
            is_as_seen = sheet.visible(now) == sheet.visible(seen)
            if now and seen and not new:  # someone may have looked for its other classes since
                looked_for = {*seen.get("unknown", ())} - {*now.get("unknown", ())}
                is_as_seen &= looked_for.isdisjoint(after[CLASSES])
            if gone := sheet.classes_in(new) - sheet.classes_in(now) - classes:
                refused.append(Refusal(name, key, f"there is no class “{min(gone)}” any more"))
            elif not is_as_seen and sheet.visible(now) != sheet.visible(new):
                refused.append(Refusal(name, key, "it was changed elsewhere meanwhile"))
            elif is_as_seen and (new := sheet.merged(now, seen, new)) != now:
                accepted.append(Change(name, key, now, new))
        refused += self._clashes(accepted, after)

        # An image's label and marks change together, or not at all.
        refusals = {refusal.key: refusal for refusal in refused}
        accepted = [change for change in accepted if change.key not in refusals]
        for name, key, _, new in accepted:
            after[name][key] = new
        class_changes = self._class_changes(on_classes, after)
        return Outcome([*class_changes, *accepted], list(refusals.values()))

    def _clashes(self, changes: Sequence[Change], now: Mapping[str, Values]) -> Iterable[Refusal]:
        """Refuse the changes after which an image's marks would contradict its one label."""
        if self.store.is_multilabel:
            return
        new, sheets = {(c.sheet, c.key): c.new for c in changes}, self.store.sheets
        for key in {change.key for change in changes}:
            label, marks = (new.get((name, key), now[name].get(key)) for name in (LABELS, MARKS))
            marked, labeled = sheets[MARKS].classes_in(marks), sheets[LABELS].classes_in(label)
            is_disputed = any(value and value.get("disputed") for value in (label, marks))
            if marked and len(marked | labeled) > 1 and not is_disputed:
                why = "with one label an image, its marks must be of that class"
                yield Refusal(MARKS, key, why)

    def _class_changes(
        self, changes: Sequence[Change], after: Mapping[str, MutableMapping[str, Value]]
    ) -> Iterable[Change]:
        """A class stays while a label has it. A new one gets the key that it asks for, if free."""
        classes = dict(after[CLASSES])
        if removed := [c.key for c in changes if not c.new and c.key in classes]:
            used = self._used(after)
            yield from (Change(CLASSES, n, classes.pop(n), None) for n in removed if n not in used)
        fresh = {c.key: c.new["key"] for c in changes if c.new and c.key not in classes}
        if len(classes) + len(fresh) > MAX_CLASSES:
            raise UserError(f"There may be {MAX_CLASSES:,} classes. Merge some.")
        taken, keys = {value["key"] for value in classes.values() if value} | {""}, dict[str, str]()
        for wishes in (fresh, {name: name for name in fresh if name in set(KEYS)}):
            for name, key in wishes.items():
                if name not in keys and key not in taken:
                    taken.add(keys.setdefault(name, key))
        free = (key for key in KEYS if key not in taken)
        yield from (Change(CLASSES, n, None, {"key": keys.get(n) or next(free, "")}) for n in fresh)
