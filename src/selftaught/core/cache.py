"""Keeping the results of expensive work, such as that on a single image.

A cache only saves time. Whatever is damaged, deleted or cannot be written is worked out again.
"""

import sqlite3
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from selftaught.core.code_version import fingerprint
from selftaught.core.errors import warn

SETUP = """
PRAGMA page_size = 16384; PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, checksum INTEGER, value BLOB)
"""
DAMAGE_CODES = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
WAIT_SECONDS = 60  # for other experiments that write at the same time


class Cache:
    """Bytes by key, in an SQLite file that threads and processes may share.

    `code` names the programs that make the results, and `recipe` all else that they depend on.
    Each recipe has a file. The files of other code can never serve again, and are deleted.
    Without a `folder` it keeps nothing.
    """

    def __init__(self, folder: Path | None, name: str, code: str, recipe: str) -> None:
        self.name = name
        self.prefix = f"{name}-{fingerprint(code.encode())}-"
        self.path = folder and folder / f"{self.prefix}{fingerprint(recipe.encode())}.sqlite"
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def get(self, key: bytes) -> bytes | None:
        """Return the value stored under a key, or None if there is none or it is damaged."""
        if not (self._connection or (self.path and self.path.exists())):
            return None
        for checksum, value in self._run("SELECT checksum, value FROM results WHERE key=?", [key]):
            if isinstance(value, bytes) and checksum == crc32(value, crc32(key)):
                return value
        return None

    def put(self, results: Iterable[tuple[bytes, bytes]]) -> None:
        """Store pairs of a key and a value, in one transaction."""
        rows = [(key, crc32(value, crc32(key)), value) for key, value in results]
        self._run("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", *rows)

    def remembered(self, key: bytes, work: Callable[[], bytes]) -> bytes:
        """Return the value stored under a key. If there is none, do the `work` and store that."""
        if (value := self.get(key)) is None:
            value = work()
            self.put([(key, value)])
        return value

    def _run(self, statement: str, *rows: Sequence[object]) -> list[tuple[int, object]]:
        """Execute a statement once for each row of parameters, and return all that it selects."""
        with self._lock:
            if not self.path:
                return []
            try:
                with self._connected(self.path) as connection:
                    return [found for row in rows for found in connection.execute(statement, row)]
            except (sqlite3.Error, OSError) as error:
                self._recover(self.path, error)
                return []

    def _connected(self, path: Path) -> sqlite3.Connection:
        if not self._connection:
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                self._delete_outdated(path.parent)
            self._connection = sqlite3.connect(path, WAIT_SECONDS, check_same_thread=False)
            self._connection.executescript(SETUP)
        return self._connection

    def _delete_outdated(self, folder: Path) -> None:
        for file in folder.glob(f"{self.name}-*.sqlite*"):
            if not file.name.startswith(self.prefix):
                with suppress(OSError):
                    file.unlink()

    def _recover(self, path: Path, error: Exception) -> None:
        """Delete a damaged file, to start it afresh. After any other error, stop caching."""
        if self._connection:
            self._connection.close()
        self._connection = None
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in DAMAGE_CODES:
            with suppress(OSError):
                return path.unlink(missing_ok=True)
        warn(f"{path}: cannot be used ({error}), so its work is done afresh.")
        self.path = None
