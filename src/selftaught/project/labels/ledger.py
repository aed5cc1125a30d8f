"""Reading and writing the user's tables so that no label is lost, whoever else writes them."""

import os
import threading
import time
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from selftaught.core.errors import UserError
from selftaught.core.file_state import being_written
from selftaught.core.storage import atomic_path, save_text
from selftaught.io.csv_table import read_text
from selftaught.project.labels.journal import Journal, Outcome, RowKey
from selftaught.project.labels.other_writers import Dvc, completed, may_be_meant
from selftaught.project.labels.sheets import Sheet, Value, Values

PATIENCE = 2.0  # seconds to wait for another writer
QUIET = 0.1  # seconds without a write, after which a file that someone else wrote counts as whole
UNREST = 10.0  # seconds around a half-written file, in which no label can have been removed by hand


class Busy(UserError):
    """Another program is at a table. Trying again will do."""


class Ledger:
    """`folder` holds the journal, and a copy of each table as it was last seen whole.
    `put_back` is called before tables that have changed are read, and may rewrite them."""

    def __init__(
        self, sheets: Mapping[str, Sheet], folder: Path, dvc: Dvc, put_back: Callable[[], None]
    ) -> None:
        self.sheets, self.folder, self.dvc, self.put_back = sheets, folder, dvc, put_back
        self.journal = Journal(folder / "changes.jsonl")
        self.texts: dict[str, str] = {}
        self.lost: set[RowKey] = set()  # the page's changes that the user may have meant to undo
        self._lost_with_them: set[RowKey] = set()  # classes and their keys
        self.restored = 0  # how many have come back by themselves
        self._thread_lock, self._file_lock = threading.RLock(), FileLock(folder / "lock")
        self._calm_from = 0.0
        self._checked: object = None
        self._stamps: object = None

    def read(self) -> dict[str, str]:
        """The tables' texts, mended if need be. While another program is at them, the last ones."""
        try:
            with self._current(PATIENCE * (not self.texts)):
                return dict(self.texts)
        except Busy:
            if not self.texts:
                raise
            return dict(self.texts)

    def values(self, sheet: str) -> Values:
        """As last read."""
        return self.sheets[sheet].values((self.texts or self.read())[sheet])

    @contextmanager
    def frozen(self) -> Iterator[dict[str, Values]]:
        """Every table's values, which this process leaves alone until the block ends."""
        with self._thread_lock:
            yield {name: self.values(name) for name in self.sheets}

    def apply(self, operation: str, decide: Callable[[], Outcome]) -> Outcome:
        """Once for each operation id. `decide` sees the tables as they are, under the lock."""
        with self._current(PATIENCE):
            if operation not in self.journal.outcomes:
                self.journal.record(operation, outcome := decide())
                self._write({(sheet, key): new for sheet, key, _, new in outcome.changes})
                self._reconcile()
            return self.journal.outcomes[operation]

    def settle_lost(self, restore: bool) -> int:
        """The user's answer. Returns the number of images that it was about."""
        before = self._as_they_stand()
        with self._current(PATIENCE, restore):
            lost = self.lost
            self.journal.note("unsettled" if restore else "forgotten", lost | self._lost_with_them)
            self._reconcile()
            back = {
                key
                for name, sheet in self.sheets.items()
                for key, value in self.values(name).items()
                if sheet.is_work(value) and value != before[name].get(key)
            }
            return len({key for _, key in lost} | (back if restore else set()))

    def _as_they_stand(self) -> dict[str, Values]:
        found: dict[str, Values] = {name: {} for name in self.sheets}
        for name, sheet in self.sheets.items():
            with suppress(UserError):  # half a table
                found[name] = sheet.values(_text(sheet.path))
        return found

    @contextmanager
    def _current(self, patience: float, restore: bool | None = None) -> Iterator[None]:
        """`restore` is the user's answer on a table that breaks off."""
        self.folder.mkdir(parents=True, exist_ok=True)
        deadline = time.monotonic() + patience
        try:
            with self._thread_lock, self._file_lock.acquire(timeout=10):
                self.journal.catch_up()
                while True:
                    try:
                        self._follow_dvc()
                        self.texts = {name: self._whole_text(name, restore) for name in self.sheets}
                        self._reconcile()
                        break
                    except Busy:
                        if time.monotonic() >= deadline:
                            raise
                        time.sleep(QUIET)
                yield
        except Timeout:
            raise Busy("Another selftaught command is writing the labels.") from None

    def _follow_dvc(self) -> None:
        files = [sheet.path for sheet in self.sheets.values() if sheet.path.exists()]
        stamps = [path.stat().st_mtime_ns for path in files]
        if self.dvc.is_running("apply"):
            raise Busy("DVC is applying an experiment. That takes a moment.")
        if stamps != self._stamps:
            self.put_back()
            self._stamps = stamps

    def _whole_text(self, name: str, restore: bool | None) -> str:
        path, copy = self.sheets[name].path, self.folder / self.sheets[name].path.name
        if self.dvc.is_using(path):
            raise Busy(f"DVC is reading {path}. That takes a moment.")
        text, known = _text(path), _text(copy)
        if text == known:
            return text
        if not text.startswith(known) or not text.endswith("\n"):
            whole, is_in_doubt = completed(text, known), may_be_meant(text)
            if whole is not None and not is_in_doubt:
                self._expect_losses()
            time.sleep(QUIET)
            if _text(path) != text or (len(text) < len(known) and being_written([str(path)])):
                self._expect_losses()
                raise Busy(f"Another program is saving {path}.")
            if whole is not None and is_in_doubt and restore is None:
                raise UserError(
                    f"{path}: line {len(text.splitlines())} is shorter than it was, and the rows "
                    "below it are gone, as after an interrupted save. `selftaught labels restore` "
                    "puts them back. If you meant it, run `selftaught labels forget`."
                )
            if whole is not None and (restore or not is_in_doubt):
                _replace(path, text, whole)
                text = whole
        self.sheets[name].values(text)  # a table that cannot be read must not replace the copy
        save_text(copy, text)
        return text

    def _expect_losses(self) -> None:
        """An editor that is caught saving has read the table before the latest labels."""
        self._calm_from = time.time() + UNREST
        recent = {
            p for p, trail in self.journal.trails.items() if trail.time > time.time() - UNREST
        }
        self.journal.note("unsettled", recent - self.lost - self.journal.unsettled)

    def _reconcile(self) -> None:
        """Compare the tables with what the page has put in them."""
        journal, due = self.journal, dict[RowKey, Value]()
        lost, others, overruled = set[RowKey](), set[RowKey](), set[RowKey]()
        if self._checked == (self.texts, journal.length) and not journal.unsettled:
            return
        values = {name: self.values(name) for name in self.sheets}
        for place, trail in journal.trails.items():
            name, key = place
            content, now = self.sheets[name].content, values[name].get(key)
            if content(now) == content(trail.latest):
                continue
            is_older = now is None or content(now) in map(content, trail.earlier)
            if is_older and place in journal.unsettled:
                due[place] = trail.latest
            elif is_older and self.sheets[name].undoes(key, now, trail.latest):
                lost.add(place)
            else:
                (others if now is None else overruled).add(place)
        self._lost_with_them = others if lost else set()
        journal.note("forgotten", overruled | others - self._lost_with_them)
        self._write(due)
        self.restored += len(due)
        if time.time() >= self._calm_from and not self.dvc.is_running("exp"):
            journal.note("settled", set(journal.unsettled))
        self.lost, self._checked = lost, (dict(self.texts), journal.length)

    def _write(self, values: Mapping[RowKey, Value]) -> None:
        for name, sheet in self.sheets.items():
            if own := {key: value for (where, key), value in values.items() if where == name}:
                text = sheet.edited(self.texts[name], own)
                _replace(sheet.path, self.texts[name], text)
                self.texts = self.texts | {name: text}
                save_text(self.folder / sheet.path.name, text)


def _text(path: Path) -> str:
    return read_text(path) if path.exists() else ""


def _replace(path: Path, old: str, new: str) -> None:
    # Excel reads UTF-8 only behind the mark that it wrote itself.
    is_marked = path.exists() and path.read_bytes().startswith(BOM_UTF8)
    with atomic_path(path.resolve()) as partial:
        with partial.open("wb") as file:
            file.write(new.encode("utf-8-sig" if is_marked else "utf-8", "backslashreplace"))
            file.flush()
            os.fsync(file.fileno())  # "saved" must hold after a power cut too
        if _text(path) != old:
            raise Busy(f"Another program is saving {path}.")
