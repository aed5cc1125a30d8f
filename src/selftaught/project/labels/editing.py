"""The page's operations. Each change states the value that it replaces, and is refused if the
table has another by now: so a stale tab, a retry or a late undo overwrites nothing."""

import secrets
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set

from selftaught.core.errors import UserError
from selftaught.core.limits import MAX_CLASSES
from selftaught.project.labels.journal import Change, Outcome, Refusal
from selftaught.project.labels.ledger import Ledger
from selftaught.project.labels.sheets import Value, Values

LABELS, MARKS, CLASSES = "labels", "marks", "classes"
KEYS = "1234567890"


class Editor:
    def __init__(self, ledger: Ledger, own_labels: Callable[[], Values], several: bool) -> None:
        """`own_labels` are those of folders and arrays, as the rows that would say the same."""
        self.ledger, self.own_labels, self.several = ledger, own_labels, several

    def change(
        self, operation: str, changes: Sequence[Change], known: Collection[str] | None = None
    ) -> Outcome:
        """With several labels, `known` are the classes that the sender could have looked for."""

        def decide() -> Outcome:
            return self._decided(changes if known is None else self._with_unknowns(changes, known))

        return self.ledger.apply(operation, decide)

    def undo(self, operation: str, undone: str) -> Outcome:
        def decide() -> Outcome:
            done = self.ledger.journal.outcomes.get(undone, Outcome([], [])).changes
            return self._decided([c._replace(old=c.new, new=c.old) for c in done])

        return self.ledger.apply(operation, decide)

    def rename(self, operation: str, old: str, new: str, merge: bool) -> Outcome:
        """To the empty name, this deletes the class and withdraws its labels."""

        def decide() -> Outcome:
            classes = self.ledger.values(CLASSES)
            if old not in classes or (new in classes) != merge or new == old:
                return Outcome([], [Refusal(CLASSES, old, "the classes have changed meanwhile")])
            if self.ledger.lost:  # they would come back under the old name
                return Outcome(
                    [], [Refusal(CLASSES, old, "first answer the question on the lost changes")]
                )
            changes = [Change(CLASSES, old, classes[old], None)]
            changes += [Change(CLASSES, new, None, classes[old])] * (bool(new) and not merge)
            for name, sheet in self.ledger.sheets.items():
                values = self.ledger.values(name)
                changes += [
                    Change(name, key, values.get(key), renamed)
                    for key, value in self._effective(name, values).items()
                    if value and (renamed := sheet.renamed(value, old, new)) != value
                ]
            return self._decided(changes)

        return self.ledger.apply(operation, decide)

    def register(self, names: Collection[str]) -> None:
        """Give a key to each class that came from a folder or an editor. One that was deleted
        here waits for the user's answer on the labels that brought it back."""
        trails, known = self.ledger.journal.trails, self.ledger.values(CLASSES)
        deleted = {n for n in names if self.ledger.lost and (CLASSES, n) in trails}
        if new := [name for name in names if name not in known and name not in deleted]:
            self.change(secrets.token_hex(), [Change(CLASSES, n, None, {"key": ""}) for n in new])

    def _with_unknowns(self, changes: Sequence[Change], known: Collection[str]) -> list[Change]:
        """Nobody has looked for a new class in the images that were labeled before it came."""

        def not_knowing(value: Value, names: Set[str]) -> Value:
            if not value or value["labels"] == [""]:
                return value
            return value | {"unknown": sorted({*value["unknown"], *names} - set(value["labels"]))}

        classes, values = self.ledger.values(CLASSES).keys(), self.ledger.values(LABELS)
        new = {change.key for change in changes if change.sheet == CLASSES and change.new} - classes
        own = [
            c._replace(new=not_knowing(c.new, classes - set(known))) if c.sheet == LABELS else c
            for c in changes
        ]
        changed = {change.key for change in changes if change.sheet == LABELS}
        others = self._effective(LABELS, values).items() if new else ()
        return own + [
            Change(LABELS, key, values.get(key), not_knowing(value, new))
            for key, value in others
            if key not in changed
        ]

    def _effective(self, sheet: str, values: Values) -> Values:
        return {**self.own_labels(), **values} if sheet == LABELS else values

    def _decided(self, changes: Sequence[Change]) -> Outcome:
        sheets = self.ledger.sheets
        after = {name: dict(self.ledger.values(name)) for name in sheets}
        accepted, refused = list[Change](), list[Refusal]()
        added = {c.key for c in changes if c.sheet == CLASSES and c.new}
        for name, key, expected, new in (change for change in changes if change.sheet != CLASSES):
            sheet, now = sheets[name], after[name].get(key)
            is_as_expected = sheet.gist(now) == sheet.gist(expected)
            if now and expected and not new:  # someone may have looked for its other classes since
                looked_for = {*expected.get("unknown", ())} - {*now.get("unknown", ())}
                is_as_expected &= looked_for.isdisjoint(after[CLASSES])
            named = sheet.classes_in(new) - sheet.classes_in(now)
            if gone := named - after[CLASSES].keys() - added:
                refused.append(Refusal(name, key, f"there is no class “{min(gone)}” any more"))
            elif not is_as_expected and sheet.gist(now) != sheet.gist(new):
                refused.append(Refusal(name, key, "it was changed elsewhere meanwhile"))
            elif is_as_expected and (new := sheet.merged(now, expected, new)) != now:
                accepted.append(Change(name, key, now, new))
        refused += self._clashes(accepted, after)
        # An image's label and marks change together, or not at all.
        kept = {refusal.key: refusal for refusal in refused}
        accepted, refused = [c for c in accepted if c.key not in kept], list(kept.values())
        for name, key, _, new in accepted:
            after[name][key] = new
        on_classes = [change for change in changes if change.sheet == CLASSES]
        return Outcome([*self._class_changes(on_classes, after), *accepted], refused)

    def _clashes(
        self, changes: Sequence[Change], before: Mapping[str, Values]
    ) -> Iterable[Refusal]:
        """Where an image's marks would contradict its label."""
        new, sheets = {(c.sheet, c.key): c.new for c in changes}, self.ledger.sheets
        for key in {change.key for change in changes}:
            label, marks = (new.get((name, key), before[name].get(key)) for name in (LABELS, MARKS))
            marked, labeled = sheets[MARKS].classes_in(marks), sheets[LABELS].classes_in(label)
            if marked and not self.several and len(marked | labeled) > 1:
                yield Refusal(
                    MARKS, key, "with one label an image, its marks must be of that class"
                )

    def _class_changes(
        self, changes: Sequence[Change], after: dict[str, dict[str, Value]]
    ) -> Iterable[Change]:
        """A class stays while a label has it. A new one gets the key that it asks for, if free."""
        classes = after[CLASSES]
        if removed := [c.key for c in changes if not c.new and c.key in classes]:
            used = {
                label
                for name, sheet in self.ledger.sheets.items()
                for value in self._effective(name, after[name]).values()
                for label in sheet.classes_in(value)
            }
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
