"""The watcher's durable queue: frames that have been read and not yet filed, and the files that
they were read from.

It lies apart from the output folder, so that it outlives a kill, a full disk there, and that folder
being moved away."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, Self

from filelock import FileLock, Timeout
from platformdirs import user_state_path

from selftaught.core.code_version import fingerprint
from selftaught.core.errors import UserError
from selftaught.core.file_state import modified, stamp_of, without_ctime

SCHEMA = """
PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS seen (path BLOB PRIMARY KEY, stamp TEXT, sha256 TEXT);
CREATE TABLE IF NOT EXISTS gone (path BLOB, stamp TEXT, sha256 TEXT, since REAL);
CREATE INDEX IF NOT EXISTS seen_by_content ON seen (sha256, stamp);
CREATE INDEX IF NOT EXISTS gone_by_content ON gone (sha256, stamp);
CREATE INDEX IF NOT EXISTS gone_by_age ON gone (since);
CREATE TABLE IF NOT EXISTS waiting (
    number INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB, time TEXT, is_old INTEGER, content BLOB)
"""
MOVE_SECONDS = 3600  # for at least so long, a file that is gone is known again in another folder


class Frame(NamedTuple):
    """The bytes that a file held at one time."""

    path: str
    time: str  # when it was read
    is_old: bool  # it was there before the watch, so another run may have sorted it
    content: bytes
    is_unfilled: bool = False  # it ended in zeros while a program had it open for writing


class SeenFile(NamedTuple):
    """What was last read under a name."""

    stamp: str
    sha256: str


class FrameQueue:
    """A queue of frames on disk. Any thread may use it, and its faults are OSErrors."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path = path
        self._connection = connection
        self._lock = threading.Lock()
        self.has_more = threading.Event()
        with self._transaction():
            connection.executescript(SCHEMA)
            if len(connection.execute("PRAGMA table_info(waiting)").fetchall()) == 5:
                # Added apart, so that the frames that release 0.4.0 left waiting are kept.
                connection.execute("ALTER TABLE waiting ADD is_unfilled INTEGER DEFAULT 0")
        rows = self._run("SELECT * FROM seen")
        self.seen = {os.fsdecode(path): SeenFile(*rest) for path, *rest in rows}

    @classmethod
    @contextmanager
    def opened(cls, folders: Sequence[Path], into: Path) -> Iterator[Self]:
        """Open and lock the queue that belongs to these watched folders and this output folder."""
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

    def add(self, frame: Frame, stamp: str) -> None:
        """Queue a frame that was read from a file with this stamp, unless it is a known one."""
        path = os.fsencode(frame.path)
        seen = SeenFile(stamp, sha256(frame.content).hexdigest())
        with self._transaction() as connection:
            is_known = self._claim(frame.path, seen)
            self._retire(frame.path)
            connection.execute("INSERT INTO seen VALUES (?, ?, ?)", (path, *seen))
            if not is_known:
                values = path, *frame[1:]
                connection.execute("INSERT INTO waiting VALUES (NULL, ?, ?, ?, ?, ?)", values)
        self.seen[frame.path] = seen
        self.has_more.set()

    def note_gone(self, paths: Iterable[str]) -> None:
        """Remember that these files are no longer where they were read."""
        if known := [path for path in paths if self.seen.pop(path, None)]:
            with self._transaction():
                for path in known:
                    self._retire(path)

    def prune(self) -> None:
        """Forget the files that have long been gone."""
        self._run("DELETE FROM gone WHERE since < ?", time.time() - MOVE_SECONDS)

    def waiting_numbers(self) -> list[int]:
        """Return the numbers of the frames that wait, the oldest first."""
        return [number for (number,) in self._run("SELECT number FROM waiting ORDER BY number")]

    def frame(self, number: int) -> Frame:
        """Return the waiting frame with this number."""
        ((_, path, *rest),) = self._run("SELECT * FROM waiting WHERE number = ?", number)
        return Frame(os.fsdecode(path), *rest)

    def done(self, number: int) -> None:
        """Take a frame off the queue."""
        self._run("DELETE FROM waiting WHERE number = ?", number)

    def _claim(self, path: str, seen: SeenFile) -> bool:
        """Find the earlier entry for the same frame, delete it, and return whether there was one.

        A move keeps a file's bytes and modification time. Each entry stands for one file, so two
        equal files that are there together are two frames."""
        size_and_time = f"{without_ctime(seen.stamp)} *"
        for table in ("seen", "gone"):
            query = f"SELECT rowid, path, stamp FROM {table} WHERE sha256 = ? AND stamp GLOB ?"
            entries = self._connection.execute(query, (seen.sha256, size_and_time)).fetchall()
            for rowid, name, stamp in entries:
                earlier = os.fsdecode(name)
                if earlier == path:  # it never left, or was only out of reach, as on a share
                    is_same = table == "seen" or stamp == seen.stamp
                else:
                    is_same = modified(stamp_of(earlier)) != modified(stamp)
                if is_same:
                    self._connection.execute(f"DELETE FROM {table} WHERE rowid = ?", (rowid,))
                    if table == "seen":
                        self.seen.pop(earlier, None)
                    return True
        return False

    def _retire(self, path: str) -> None:
        """Move a name's entry from `seen` to `gone`."""
        name = os.fsencode(path)
        execute = self._connection.execute
        execute("INSERT INTO gone SELECT *, ? FROM seen WHERE path = ?", (time.time(), name))
        execute("DELETE FROM seen WHERE path = ?", (name,))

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
