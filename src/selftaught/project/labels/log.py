"""The local log of every change to the tables of labels, in SQLite.

For each table it holds a *snapshot* of its text, and the changes made since. Together those say
what the table should hold, so a row that has vanished from the file can be told and put back. An
operation is logged before any file is written, which makes a change to several tables atomic.
"""

import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from selftaught.core.errors import UserError

Value = dict[str, Any] | None  # what a table's rows say of one key. None means that it has no row

SCHEMA = """
PRAGMA journal_mode = PERSIST;
CREATE TABLE IF NOT EXISTS operations (id TEXT PRIMARY KEY, refused TEXT, is_written INTEGER);
CREATE INDEX IF NOT EXISTS unwritten ON operations (id) WHERE NOT is_written;
CREATE TABLE IF NOT EXISTS changes (
    number INTEGER PRIMARY KEY, operation TEXT, sheet TEXT, key TEXT, old TEXT, new TEXT
);
CREATE INDEX IF NOT EXISTS by_operation ON changes (operation);
CREATE INDEX IF NOT EXISTS by_key ON changes (sheet, key);
CREATE TABLE IF NOT EXISTS snapshots (sheet TEXT PRIMARY KEY, text BLOB, last_change INTEGER);
CREATE TABLE IF NOT EXISTS states (sheet TEXT PRIMARY KEY, digest TEXT, head TEXT, time REAL);
"""
IS_UNWRITTEN = "operation IN (SELECT id FROM operations WHERE NOT is_written)"


class Change(NamedTuple):
    """A new value for one key of one table, with the value that it replaces."""

    sheet: str
    key: str
    old: Value
    new: Value


class Refusal(NamedTuple):
    """A change that was not made, and why."""

    sheet: str
    key: str
    why: str


class Outcome(NamedTuple):
    """What an operation did."""

    changes: list[Change]
    refused: list[Refusal]


class SheetState(NamedTuple):
    """How things stood when a table was last looked at."""

    digest: str  # of its text, if that lacked no row, and otherwise empty
    head: str  # the commit that was checked out
    time: float


class Log:
    """One connection to the log. Its user holds the lock on the tables."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._naming_faults():
            self._db = sqlite3.connect(path, check_same_thread=False)
            self._db.executescript(SCHEMA)

    def close(self) -> None:
        """Release the file, which Windows could otherwise not delete."""
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keep all that the block writes, or nothing."""
        with self._naming_faults(), self._db:
            yield

    def record(self, operation: str, outcome: Outcome, *, is_written: bool = False) -> None:
        """Add an operation, whose changes the files do not have yet unless it `is_written`."""
        row = operation, json.dumps(outcome.refused), is_written
        self._db.execute("INSERT OR IGNORE INTO operations VALUES (?, ?, ?)", row)
        self._db.executemany(
            "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?)",
            (
                (operation, c.sheet, c.key, *map(json.dumps, (c.old, c.new)))
                for c in outcome.changes
            ),
        )

    def mark_written(self) -> None:
        """Note that the files have every logged change."""
        self._db.execute("UPDATE operations SET is_written = 1 WHERE NOT is_written")

    def outcome(self, operation: str) -> Outcome | None:
        """Return what an operation did, or None if it is new."""
        for (refused,) in self._db.execute(
            "SELECT refused FROM operations WHERE id=?", [operation]
        ):
            refusals = [Refusal(*each) for each in json.loads(refused)]
            return Outcome(self._changes("operation=?", operation), refusals)
        return None

    def unwritten(self) -> list[Change]:
        """Return the changes of an operation that was interrupted, which the files may lack."""
        return self._changes(IS_UNWRITTEN)

    def replaced_values(self, sheet: str, key: str) -> list[Value]:
        """Return every value of a key that a logged change has replaced."""
        return [change.old for change in self._changes("sheet=? AND key=?", sheet, key)]

    def latest_values(self, sheet: str) -> dict[str, Value]:
        """Return, for each key that was ever changed, the last value that it was given."""
        latest = "number IN (SELECT MAX(number) FROM changes WHERE sheet=? GROUP BY key)"
        return {change.key: change.new for change in self._changes(latest, sheet)}

    def snapshot(self, sheet: str) -> tuple[str, list[Change]] | None:
        """Return a table's snapshot and the changes since, or None if it was never looked at."""
        query = "SELECT text, last_change FROM snapshots WHERE sheet=?"
        for text, last_change in self._db.execute(query, [sheet]).fetchall():
            return text.decode(), self._changes("sheet=? AND number>?", sheet, last_change)
        return None

    def save_snapshot(self, sheet: str, text: str) -> None:
        """Store what a table should hold after every change that has been written."""
        self._db.execute(
            "INSERT OR REPLACE INTO snapshots SELECT ?, ?, IFNULL(MAX(number), 0) FROM changes "
            f"WHERE NOT {IS_UNWRITTEN}",
            [sheet, text.encode(errors="backslashreplace")],
        )

    def state(self, sheet: str) -> SheetState | None:
        """Return how things stood when a table was last looked at, if it ever was."""
        with self._naming_faults():
            query = "SELECT digest, head, time FROM states WHERE sheet=?"
            return next(map(SheetState._make, self._db.execute(query, [sheet]).fetchall()), None)

    def save_state(self, sheet: str, digest: str, head: str) -> None:
        """Store how things stand now."""
        row = sheet, digest, head, time.time()
        self._db.execute("INSERT OR REPLACE INTO states VALUES (?, ?, ?, ?)", row)

    def _changes(self, condition: str, *values: object) -> list[Change]:
        query = f"SELECT sheet, key, old, new FROM changes WHERE {condition} ORDER BY number"
        with self._naming_faults():
            rows: Sequence[tuple[str, str, str, str]] = self._db.execute(query, values).fetchall()
        return [Change(s, key, json.loads(old), json.loads(new)) for s, key, old, new in rows]

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise UserError(
                f"{self.path}: cannot be used ({error}). Free some space, or check the "
                "folder's permissions. No label is lost."
            ) from None
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"{self.path}: is damaged ({error}). Commit the tables in {self.path.parents[1]}, "
                "which hold all your labels, and delete this file."
            ) from None
