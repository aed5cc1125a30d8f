"""Frames that have been read and not yet filed, and what was last read under each name.

It lies apart from the target, so that it outlives a kill, a full target and one that is moved away.
"""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from filelock import FileLock, Timeout
from platformdirs import user_state_path

from selftaught.core.errors import UserError
from selftaught.core.identity import fingerprint

SETUP = """
PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS seen (path BLOB PRIMARY KEY, stamp TEXT, sha256 TEXT);
CREATE TABLE IF NOT EXISTS waiting (
    number INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB, time TEXT, is_old INTEGER, content BLOB)
"""


class Frame(NamedTuple):
    path: str
    time: str  # when it was read
    is_old: bool  # it was there before the watch, so another run may have sorted it
    content: bytes


class Seen(NamedTuple):
    stamp: str
    sha256: str


class Spool:
    """Any thread may use it. Its faults are OSErrors."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path, self._connection, self._lock = path, connection, threading.Lock()
        self.has_more = threading.Event()
        with self._transaction():
            connection.executescript(SETUP)
        rows = self._run("SELECT * FROM seen")
        self.seen = {os.fsdecode(path): Seen(*rest) for path, *rest in rows}

    @classmethod
    @contextmanager
    def opened(cls, folders: Sequence[Path], into: Path) -> Iterator[Self]:
        names = os.path.abspath(into), *sorted(map(os.path.abspath, folders))
        home = user_state_path("selftaught", appauthor=False)
        home.mkdir(0o700, parents=True, exist_ok=True)
        path = home / f"watch-{fingerprint(os.fsencode(repr(names)))}.sqlite"
        try:
            lock = FileLock(path.with_suffix(".lock")).acquire(timeout=0)
        except Timeout:
            raise UserError(
                f"--watch: another `sort` is filling {into} already. Stop it."
            ) from None
        with lock, closing(sqlite3.connect(path, check_same_thread=False)) as connection:
            yield cls(path, connection)

    def note(self, path: str, seen: Seen, frame: Frame | None = None) -> None:
        with self._transaction() as connection:
            key = os.fsencode(path)
            connection.execute("INSERT OR REPLACE INTO seen VALUES (?, ?, ?)", (key, *seen))
            if frame:
                connection.execute("INSERT INTO waiting VALUES (NULL,?,?,?,?)", (key, *frame[1:]))
        self.seen[path] = seen
        if frame:
            self.has_more.set()

    def forget(self, paths: Iterable[str]) -> None:
        if gone := [[os.fsencode(path)] for path in paths if self.seen.pop(path, None)]:
            with self._transaction() as connection:
                connection.executemany("DELETE FROM seen WHERE path = ?", gone)

    def numbers(self) -> list[int]:
        """Of the frames that wait, the oldest first."""
        return [number for (number,) in self._run("SELECT number FROM waiting ORDER BY number")]

    def frame(self, number: int) -> Frame:
        ((_, path, *rest),) = self._run("SELECT * FROM waiting WHERE number = ?", number)
        return Frame(os.fsdecode(path), *rest)

    def done(self, number: int) -> None:
        self._run("DELETE FROM waiting WHERE number = ?", number)

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._transaction() as connection:
            return connection.execute(statement, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._connection:
                yield self._connection
        except sqlite3.Error as error:
            raise OSError(None, str(error), str(self._path)) from None
