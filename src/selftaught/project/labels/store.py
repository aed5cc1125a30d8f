"""A project's tables of labels, read and changed so that no row is lost.

The tables are the truth, and there is one rule. Rows that vanish by a commit or a merge, or by
going to another commit, were meant. If rows vanish in any other way, they come back or the user is
asked, before anything trains or predicts. They come back where nobody can have meant it: after
`dvc exp apply`, an interrupted command, or a save that broke off.
"""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from selftaught.core import paths
from selftaught.core.errors import UserError, explained, itemised, warn
from selftaught.core.file_state import being_written, stamp_of
from selftaught.core.storage import atomic_path
from selftaught.dataset.label_id_updates import with_looks
from selftaught.dataset.label_ids import LabelIds, load_label_ids, save_label_ids
from selftaught.dataset.row_matching import Resolver
from selftaught.dataset.user_rows import UserRows
from selftaught.io.annotations.label_rows import NONE, id_text
from selftaught.io.csv_table import decoded, read_text
from selftaught.io.images.listing import NO_LABEL
from selftaught.project.git import Repository
from selftaught.project.labels.applied import Applied, committed_text
from selftaught.project.labels.log import Change, Log, Outcome, SheetState, Value
from selftaught.project.labels.merge_driver import configure_merging
from selftaught.project.labels.sheets import (
    CLASSES,
    GROUPS,
    LABELS,
    MARKS,
    SHEETS,
    Context,
    Sheet,
    label_value,
)
from selftaught.project.labels.three_way import merged
from selftaught.project.running_dvc import is_moving_files

LOCK_SECONDS = 60  # to wait for another command, such as a large import
BUSY_SECONDS = 2.0  # to wait for DVC or an editor
QUIET_SECONDS = 0.1  # without a write, after which a file that someone else wrote counts as whole
# A last line that nobody types: no separator, or half an id.
BROKEN_OFF = re.compile(r"[^,;\t|]*|.*[,;\t|].*[,;\t|]i[0-9a-f]{0,15}")
LABEL_IDS = "label_ids"  # its name in the log
FILES = (*(kind.path for kind in SHEETS.values()), paths.LABEL_IDS)


class Busy(UserError):
    """Another program is at a table. Trying again will do."""


class LabelStore:
    """The tables of the project in the working folder. Threads and processes may share them."""

    def __init__(self, resolver: Resolver, is_multilabel: bool) -> None:
        self.resolver, self.is_multilabel = resolver, is_multilabel
        self.sheets: dict[str, Sheet] = {}
        self.vanished: dict[tuple[str, str], str] = {}  # by sheet and key: its file, or its class
        self._broken_off: dict[str, int] = {}  # by sheet: the line at which its text now ends
        self._contents: dict[Path, bytes] = {}  # of the files, as last read or written
        self._stamps: list[str] = []  # of the files, when `follow` last read them
        self._head: str | None = None
        self._repository = Repository.at()
        self._log: Log | None = None
        self._thread_lock, self._file_lock = threading.RLock(), FileLock(paths.JOURNAL / "lock")
        # A queued experiment has the tables as they were queued, and a read-only project no log.
        self._is_guarded = paths.is_workspace() and os.access(paths.LABELS.parent, os.W_OK)

    # Reading

    def rows(self) -> UserRows:
        """Return the tables' rows as they are now or, while another program is at them, as last
        read."""
        with self._thread_lock:
            try:
                with self.locked(BUSY_SECONDS if not self.sheets else 0):
                    pass
            except Busy:
                if not self.sheets:
                    raise
            labels, groups, marks = (self.sheets[name].rows for name in (LABELS, GROUPS, MARKS))
            if unseen := self.unseen_classes():
                labels = [
                    row._replace(unknown=(*row.unknown, *unseen.get(id_text(row.id), ())))
                    for row in labels
                ]
            return UserRows(labels, groups, marks, self.sheets[LABELS].context.label_ids)

    def follow(self) -> None:
        """Read the tables if a file was touched or a write has failed, and otherwise do nothing."""
        stamps = [stamp_of(path) for path in FILES]
        if stamps != self._stamps or self._head is None:
            with self.locked(0):
                self._stamps = stamps

    def unseen_classes(self) -> dict[str, list[str]]:
        """Return, by key, the classes that were typed into a table after the page or an import
        labeled that image. With several labels, nobody has looked for those in it."""
        listed = self.sheets[CLASSES].values
        if not (self.is_multilabel and self._is_guarded and listed):
            return {}
        labels, marks = self.sheets[LABELS], self.sheets[MARKS]
        late = {row.label for row in (*labels.rows, *marks.rows)} - {"", NONE, *listed}
        logged = self.log.latest_values(LABELS) if late else {}
        late -= {name for value in logged.values() for name in labels.classes_in(value)}
        unseen = {}
        for key, value in logged.items() if late else ():
            if value and value["labels"] != [""]:
                is_untouched = labels.visible(value) == labels.visible(labels.values.get(key))
                if is_untouched and (names := late - marks.classes_in(marks.values.get(key))):
                    unseen[key] = sorted(names)
        return unseen

    def whole_rows(self) -> UserRows:
        """Return the rows for training or predicting. If any has vanished, stop and ask."""
        rows = self.rows()
        if self.vanished:
            raise UserError(self.question())
        return rows

    def question(self) -> str:
        """Return what to ask the user about the rows that have vanished."""
        tables = ", ".join(dict.fromkeys(str(SHEETS[name].path) for name, _ in self.vanished))
        names = sorted(set(self.vanished.values()))
        images = f"{len(names):,} images" if len(names) > 1 else "one image"
        cause = f"the rows of {images} are gone, or back as they were before a change"
        for line in self._broken_off.values():
            cause = f"line {line} is shorter than it was, as after an interrupted save, and {cause}"
        return (
            itemised(f"{tables}: {cause}:", names, 5) + "\n`selftaught labels restore` puts them "
            "back. If you meant it, run `selftaught labels forget`, or commit the table."
        )

    def values(self, sheet: str) -> dict[str, Value]:
        """Return a sheet's values as last read. They may change unless `frozen` or `locked`."""
        if not self.sheets:
            self.rows()
        return self.sheets[sheet].values  # type: ignore[return-value]

    @cached_property
    def source_labels(self) -> dict[str, Value]:
        """The labels that folders and arrays give, as the values of rows that say the same."""
        own, ids = self.resolver.listing, self.resolver.ids
        entries = np.flatnonzero((own.labels != NO_LABEL) & (ids != 0))
        files = self.resolver.names.shortest(entries.tolist())
        columns = ids[entries].tolist(), files, own.classes[own.labels[entries]].tolist()
        return {id_text(id): label_value(f, [name]) for id, f, name in zip(*columns, strict=True)}

    def frozen(self) -> threading.RLock:
        """Return a context in which this process leaves the values alone."""
        return self._thread_lock

    # Changing

    @contextmanager
    def locked(self, patience: float = BUSY_SECONDS) -> Iterator[None]:
        """Keep every other selftaught command from the tables, with the sheets up to date."""
        with self._thread_lock, ExitStack() as stack:
            if self._is_guarded:
                try:
                    stack.enter_context(self._file_lock.acquire(LOCK_SECONDS if patience else 0))
                except Timeout:
                    raise Busy("Another selftaught command is at the labels. Try again.") from None
            self._refresh_within(patience)
            yield

    def apply(self, operation: str, decide: Callable[[], Outcome]) -> Outcome:
        """Make the changes that `decide` returns, to all of their tables or to none.

        It sees the tables as they are, under the lock. An `operation` that is repeated, as after a
        lost answer, changes nothing more.
        """
        with self.locked():
            if self._broken_off:
                raise Busy(self.question())
            if (outcome := self.log.outcome(operation)) is not None:
                return outcome
            outcome = decide()
            narrowed = [
                Change(name, key, *self.sheets[name].narrowed(old, new))
                for name, key, old, new in outcome.changes
            ]
            with self.log.transaction():
                self.log.record(operation, outcome._replace(changes=narrowed))
            self._write(outcome.changes)
            return outcome

    def settle(self, restore: bool) -> int:
        """Act on the user's answer about the vanished rows, and count their images."""
        with self.locked(), self.log.transaction():
            count = len(set(self.vanished.values()))
            for name, sheet in self.sheets.items():
                if restore and (expected := self._replayed(name, sheet.context)) is not None:
                    self._save(sheet.path, expected)
                else:
                    expected = sheet.text
                self.log.save_snapshot(name, expected)
                self.log.save_state(name, _digest(expected), self._head or "")
            self._head = None  # so that all is read again
        self.rows()
        return count

    def update_label_ids(self, update: Callable[[UserRows], LabelIds]) -> None:
        """Replace data/label_ids.csv by what `update` makes of the present rows."""
        with self.locked():
            save_label_ids(paths.LABEL_IDS, update(self.rows()))
            self.rows()

    def note_pictures(self) -> None:
        """Remember the pictures of new rows: a camera may overwrite them before the next run."""
        self.update_label_ids(lambda rows: with_looks(rows.memory, self.resolver, rows.rows()))

    @property
    def log(self) -> Log:
        """The log, which is opened when it is first needed."""
        if not self._is_guarded:
            raise UserError(f"{paths.LABELS.parent}: is read-only, so no label can be changed.")
        if not self._log:
            self._log = Log(paths.LABEL_LOG)
            if self._repository and paths.LOCK.exists():  # selftaught's own repository has none
                configure_merging(self._repository)
        return self._log

    def close(self) -> None:
        """Release the log's file."""
        if self._log:
            self._log.close()
        self._log = None

    def _write(self, changes: Sequence[Change]) -> None:
        """Bring the files in step with logged changes. After a failure, the next reader does."""
        head, self._head = self._head, None
        by_sheet = {name: {c.key: c.new for c in changes if c.sheet == name} for name in SHEETS}
        with self.log.transaction():
            for name, values in by_sheet.items():
                if not values:
                    continue
                sheet = self.sheets[name]
                sheet.set_values(values)
                self._save(sheet.path, sheet.text)
                for key in values:
                    self.vanished.pop((name, key), None)
                is_whole = not any(own == name for own, _ in self.vanished)
                self.log.save_state(name, _digest(sheet.text) if is_whole else "", head or "")
            self.log.mark_written()
        self._head = head

    def _save(self, path: Path, text: str) -> None:
        old = self._contents[path]
        # A table that Excel has saved needs the mark without which Excel does not read UTF-8.
        is_plain = old.isascii() or decoded(old).encode(errors="backslashreplace") == old
        new = text.encode("utf-8" if is_plain else "utf-8-sig", "backslashreplace")
        if new != old:
            try:
                with atomic_path(path.resolve()) as partial:
                    partial.write_bytes(new)
                    if _content(path) != old:
                        raise Busy(f"Another program is saving {path}.")
            except PermissionError as error:
                raise Busy(f"{explained(error)} No label is lost.") from None
        self._contents[path] = new

    # Keeping in step with the files

    def _refresh_within(self, patience: float) -> None:
        deadline = time.monotonic() + patience
        while True:
            try:
                return self._refresh()
            except Busy:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(QUIET_SECONDS)

    def _refresh(self) -> None:
        """Read the files again if anything has changed, and compare them with the log."""
        if self._is_guarded and is_moving_files():
            raise Busy("DVC is starting or applying an experiment. That takes a moment.")
        contents = {path: _content(path) for path in FILES}
        head = self._repository.id_of("HEAD") if self._repository else ""
        applied = self._applied()
        if (contents, head) != (self._contents, self._head) or applied:
            self._head, self._contents = None, contents
            if self._is_guarded:
                self._reconcile(head, applied)
            else:
                context = self._context()
                self.sheets = {n: kind(_text(kind.path), context) for n, kind in SHEETS.items()}
            self._head = head
        if self._is_guarded and (unwritten := self.log.unwritten()):
            self._write([self._widened(self.sheets[c.sheet], c) for c in unwritten])

    def _applied(self) -> Applied | None:
        if not self._is_guarded:
            return None
        state = self.log.state(LABELS)
        return Applied.find(self._repository, state.time if state else 0)

    def _context(self) -> Context:
        return Context(self.resolver, load_label_ids(paths.LABEL_IDS), self.is_multilabel)

    def _reconcile(self, head: str, applied: Applied | None) -> None:
        """Load every table, and find the rows that it should have and lacks."""
        if self._repository and self._repository.commit_at("MERGE_HEAD"):
            raise UserError(
                "Git has a merge conflict to settle. `git status` names the files: correct them, "
                "and commit. Or go back with `git merge --abort`."
            )
        self.vanished, self._broken_off = {}, {}
        with self.log.transaction():
            self._keep_label_ids(applied)
            context = self._context()
            self.sheets = {name: self._reconciled(name, context, head, applied) for name in SHEETS}
            if not self.vanished:  # else a class that was lost with the rows may come back too
                self.log.save_snapshot(CLASSES, self.sheets[CLASSES].text)
                self.log.save_state(CLASSES, _digest(self.sheets[CLASSES].text), head)
        if applied:
            applied.settle()

    def _keep_label_ids(self, applied: Applied | None) -> None:
        """Restore data/label_ids.csv only after `dvc exp apply`: a run may prune it."""
        known = self.log.snapshot(LABEL_IDS)
        text = _text(paths.LABEL_IDS)
        if applied:
            text = applied.undone(paths.LABEL_IDS, known[0] if known else text, text)
            self._save(paths.LABEL_IDS, text)
        if not known or known[0] != text:
            self.log.save_snapshot(LABEL_IDS, text)

    def _reconciled(self, name: str, context: Context, head: str, applied: Applied | None) -> Sheet:
        kind, state = SHEETS[name], self.log.state(name)
        text = _text(kind.path)
        if state and (state.digest, state.head) == (_digest(text), head) and not applied:
            known = self.sheets.get(name)
            is_same = known and known.text == text and known.context == context
            return known if known and is_same else kind(text, context)

        expected = self._expected(name, context, state, applied.head if applied else head)
        if applied and (own := applied.undone(kind.path, expected, text)) != text:
            self._save(kind.path, text := own)
            warn(
                f"{kind.path}: `dvc exp apply` had replaced it by the experiment's. Yours is back."
            )
        text = self._completed(name, text, expected)
        sheet, wanted = kind(text, context), kind(expected, context)
        lost = self._lost_keys(name, sheet, wanted)
        if name in self._broken_off:  # its last row is in doubt, whatever it now says
            lost = [key for key, value in wanted.values.items() if value != sheet.values.get(key)]
        for key in lost if name != CLASSES else ():
            self.vanished[name, key] = (wanted.values.get(key) or sheet.values[key])["file"]

        # The snapshot takes what is new in the file, and keeps lost rows until the user answers.
        if lost:
            changed = {*sheet.values, *wanted.values}.difference(lost)
            now = {k: sheet.values.get(k) for k in changed}
            if news := {
                key: value for key, value in now.items() if value != wanted.values.get(key)
            }:
                wanted.set_values(news)
        self.log.save_snapshot(name, wanted.text if lost else text)
        self.log.save_state(name, "" if lost else _digest(text), head)
        return sheet

    def _expected(self, name: str, context: Context, state: SheetState | None, head: str) -> str:
        """A table's text by the log, with what commits and merges have done to it since."""
        path, logged = SHEETS[name].path, self._replayed(name, context)
        if state is None or logged is None:
            return committed_text(self._repository, head, path)
        base = state.head
        if self._repository and (own := _last_own_commit(self._repository, path, base, head)):
            base, logged = own, committed_text(self._repository, own, path)
        if base == head:
            return logged
        before, after = (committed_text(self._repository, at, path) for at in (base, head))
        return merged(path, before, after, logged)

    def _replayed(self, name: str, context: Context) -> str | None:
        """A table's snapshot, with the logged changes since."""
        if not (snapshot := self.log.snapshot(name)):
            return None
        text, changes = snapshot
        if not changes:
            return text
        sheet = SHEETS[name](text, context)
        values: dict[str, Value] = {}
        for _, key, old, new in changes:
            _, values[key] = sheet.widened(values.get(key, sheet.values.get(key)), old, new)
        sheet.set_values(values)
        return sheet.text

    @staticmethod
    def _widened(sheet: Sheet, change: Change) -> Change:
        """A logged change with whole values. The log has only the marks that it changes."""
        old, new = sheet.widened(sheet.values.get(change.key), change.old, change.new)
        return change._replace(old=old, new=new)

    def _completed(self, name: str, text: str, expected: str) -> str:
        """The text or, if it breaks off where nobody can have meant it to, the expected one."""
        path, start = SHEETS[name].path, text.rstrip("\0")
        if text.startswith(expected) and text.endswith("\n"):  # rows were only added
            return text
        time.sleep(QUIET_SECONDS)
        if _content(path) != self._contents[path] or (
            len(text) < len(expected) and being_written([str(path)])
        ):
            raise Busy(f"Another program is saving {path}.")
        rest = expected[len(start) :] if expected.startswith(start) else ""
        is_between_rows = start.endswith(("\n", "\r")) or (start and rest.startswith(("\n", "\r")))
        if not rest.strip() or (is_between_rows and start == text):
            return text
        *whole_lines, last_line = ["", *start.splitlines()]
        if start == text and len(whole_lines) > 1 and not BROKEN_OFF.fullmatch(last_line):
            self._broken_off[name] = len(whole_lines)
            return text
        self._save(path, expected)
        warn(f"{path}: broke off, as after an interrupted save. Its rows are back.")
        return expected

    def _lost_keys(self, name: str, sheet: Sheet, wanted: Sheet) -> list[str]:
        """The keys that have fewer rows than they should, or rows that a logged change replaced.
        Any other difference is an edit."""
        unwritten = {change.key for change in self.log.unwritten() if change.sheet == name}
        lost = []
        for key in {**wanted.values, **sheet.values}:
            now, expected = sheet.values.get(key), wanted.values.get(key)
            if (
                now == expected
                or key in unwritten
                or not (name == CLASSES or sheet.is_guarded(key))
            ):
                continue
            if now and expected and expected.get("disputed"):  # one answer was chosen
                continue
            has, should_have = sheet.statements(now), sheet.statements(expected)
            earlier = map(sheet.statements, self.log.replaced_values(name, key))
            if len(has) < len(should_have) or any((has - should_have) & old for old in earlier):
                lost.append(key)
        return lost


def _last_own_commit(repository: Repository, path: Path, since: str, head: str) -> str | None:
    """The last commit that was made in this clone and changed a table, between two positions of
    HEAD. Whoever made it has said what the table should hold."""
    has_reached_head = False
    for move in repository.head_moves() if since != head else ():
        commit = str(move.oid_new)
        has_reached_head |= commit == head
        if commit == since:
            break
        is_own = move.message.startswith("commit") and not move.message.startswith("commit: dvc:")
        after, before = (repository.content(at, path) for at in (commit, f"{commit}^"))
        if has_reached_head and is_own and after != before:
            return commit
    return None


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _text(path: Path) -> str:
    return read_text(path) if path.exists() else ""


def _digest(text: str) -> str:
    return sha256(text.encode(errors="backslashreplace")).hexdigest()
