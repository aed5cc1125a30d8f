"""Reading the frames that arrive in a folder into the queue.

The rule is the same on every system: a file is read when it has not changed for two polls. The
queue tells a new frame from one that was moved, and the watcher a whole one from a part.
"""

import os
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from heapq import nlargest
from pathlib import Path

from selftaught.core.errors import UserError
from selftaught.core.file_state import being_written, modified, stamp_of
from selftaught.io.images.folders import PathParts
from selftaught.io.images.mask_detection import find_masks, stem_of, without_mask_word
from selftaught.io.images.source import PICTURES, holds_picture, raw_duplicates
from selftaught.serving.faults import Faults
from selftaught.serving.frame_queue import Frame, FrameQueue
from selftaught.serving.record import now
from selftaught.serving.scanning import Scanner

POLL_SECONDS = 0.05
STILL_POLLS = 2
RETRY_POLLS = 3  # more, after a file could not be read
MOST_READ = 200  # files a poll, so that a large batch does not hide a frame that stays briefly
MOST_OLD = 64  # frames that wait, beyond which those from before the watch stay where they are
UNFILLED = bytes(64)  # how a file ends whose writer has reserved room and not yet filled it


class Arrivals:
    """Reads the frames of one watched folder, on a thread of its own."""

    def __init__(
        self, folder: Path, leave_out: Path, exclude: Sequence[str], queue: FrameQueue
    ) -> None:
        self._folder = folder
        self._prefix = os.path.join(os.path.abspath(folder), "")
        self._scanner = Scanner(os.path.abspath(folder), str(leave_out), exclude)
        self._queue = queue
        self._lock = threading.Lock()
        self._faults = Faults()
        self._unread: dict[str, tuple[str, int]] = {}  # each one's stamp, and since which poll
        self._old: dict[str, str] = {}  # the stamps of the unread files from before the watch
        self._backlog = deque[str]()  # those of them that wait for room in the queue
        self._by_stem: dict[str, set[str]] = defaultdict(set)
        self._polls = 0

    @contextmanager
    def reading(self, stop: threading.Event) -> Iterator[None]:
        """Poll while the block runs. Set `stop` when the polling ends, for whatever reason."""

        def run() -> None:
            try:
                while not stop.wait(POLL_SECONDS):
                    self.poll()
            except BaseException as error:
                failures.append(error)
                stop.set()

        failures: list[BaseException] = []
        self.poll()
        thread = threading.Thread(target=run)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
        if failures:
            raise failures[0]

    def poll(self) -> None:
        """Look for changes once, and read the files that have stopped changing."""
        with self._faults.tolerated("folder", "Its pictures are sorted when it is back."):
            if not self._folder.is_dir():
                raise UserError(f"{self._folder}: is gone.")
        if "folder" not in self._faults:
            with self._faults.tolerated("reading", "It is tried again."):
                self._note(self._scanner.poll())
                self._read_still_files()

    @property
    def files(self) -> list[Path]:
        """The pictures that are in the folder."""
        with self._lock:
            return [Path(path) for paths in self._by_stem.values() for path in paths]

    def is_companion(self, path: str, classes: Sequence[str]) -> bool:
        """Return whether a file is another picture's mask, or a raw file beside its JPEG."""
        parts = self._parts(path)
        if not parts:
            return False
        stems = stem_of(parts[-1]), without_mask_word(stem_of(parts[-1]))[0]
        with self._lock:
            related = {other for stem in stems for other in self._by_stem.get(stem, ())}
        files = sorted({parts, *map(self._parts, related)})
        masks = find_masks(self._folder, files, classes) if len(files) > 1 else []
        return parts in raw_duplicates(files) or any(mask.path == parts for mask in masks)

    def _note(self, changes: dict[str, str]) -> None:
        """Queue the changed files for reading, and tell the queue which are gone."""
        self._polls += 1
        seen = self._queue.seen
        gone = []
        for path, stamp in changes.items():
            self._index(path, is_present=bool(stamp))
            self._unread.pop(path, None)
            self._old.pop(path, None)
            known = seen.get(path)
            if not stamp:
                gone.append(path)
            elif self._polls == 1 and not known:
                self._old[path] = stamp
            elif not known or known.stamp != stamp:
                self._unread[path] = stamp, self._polls
        if self._polls == 1:
            self._backlog.extend(sorted(self._old, key=lambda path: modified(self._old[path])))
            gone = [p for p in list(seen) if p.startswith(self._prefix) and p not in changes]
        self._queue.note_gone(gone)

    def _read_still_files(self) -> None:
        """Read the newest files that have stopped changing, and older ones as there is room."""
        if self._backlog and self._polls > STILL_POLLS:
            room = MOST_OLD - len(self._queue.waiting_numbers())
            for _ in range(min(room, len(self._backlog))):
                path = self._backlog.popleft()
                if path in self._old:
                    self._unread[path] = self._old[path], 1
        still = [
            (modified(stamp), path)
            for path, (stamp, since) in self._unread.items()
            if self._polls - since >= STILL_POLLS
        ]
        paths = [path for _, path in reversed(nlargest(MOST_READ, still))]
        open_for_writing = cache(lambda: being_written(paths))  # slow, and seldom needed
        for path in paths:
            with self._faults.tolerated(path, "It is tried again."), suppress(FileNotFoundError):
                self._read(path, open_for_writing)
            if path in self._faults:
                self._unread[path] = self._unread[path][0], self._polls + RETRY_POLLS
        if 0 < len(paths) < MOST_READ and not self._backlog:  # so no moved file is still unread
            self._queue.prune()

    def _read(self, path: str, open_for_writing: Callable[[], set[str]]) -> None:
        """Put a file into the queue, unless it is no picture or turns out to have changed."""
        stamp, _ = self._unread[path]
        frame = None
        if stamp_of(path) == stamp and holds_picture(path):
            content = Path(path).read_bytes()
            is_unfilled = content.endswith(UNFILLED) and path in open_for_writing()
            frame = Frame(path, now(), path in self._old, content, is_unfilled)
        latest = stamp_of(path)
        if latest not in (stamp, ""):
            self._unread[path] = latest, self._polls
            return
        if frame:
            self._queue.add(frame, stamp)
        elif not latest:
            os.stat(path)  # raises why, so that it is tried until the scanner finds it gone
        del self._unread[path]
        self._old.pop(path, None)

    def _index(self, path: str, *, is_present: bool) -> None:
        """Keep the pictures by their stems, by which a companion is matched to its picture."""
        if os.path.splitext(path)[1].lower() not in PICTURES:
            return
        stem = stem_of(os.path.basename(path))
        with self._lock:
            if is_present:
                self._by_stem[stem].add(path)
            else:
                self._by_stem[stem].discard(path)
                if not self._by_stem[stem]:
                    del self._by_stem[stem]

    def _parts(self, path: str) -> PathParts:
        return (
            tuple(path[len(self._prefix) :].split(os.sep)) if path.startswith(self._prefix) else ()
        )
