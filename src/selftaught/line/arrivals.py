"""Reading each frame that arrives in a folder, once, as soon as it is whole.

Linux says when a file is closed or moved in, and then it is read at once. Any other file, such as
one on a share that gives no events, is read when it has been quiet for a while.
"""

import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from selftaught.core.errors import UserError
from selftaught.core.writers import being_written
from selftaught.formats.folders import CLUTTER, SORTED, Parts, walk, without
from selftaught.formats.masks import find_masks, stem_of, without_mask_word
from selftaught.formats.source import PICTURES, raw_twins
from selftaught.line.faults import Faults
from selftaught.line.record import now
from selftaught.line.spool import Frame, Seen, Spool
from selftaught.line.stamps import stamp_of

TICK_SECONDS, QUIET_SECONDS = 0.25, 1.0
BUSY_SHARE, IDLE_SHARE = 0.2, 0.01  # of a core, for scans that find something and nothing
MOST_OLD = 64  # frames that wait, beyond which those from before the watch stay where they are
EVENTS: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileModifiedEvent, events.FileClosedEvent),
    *(events.FileMovedEvent, events.FileDeletedEvent),
]


class Arrivals(events.FileSystemEventHandler):
    """Of one folder."""

    def __init__(self, folder: Path, leave_out: Path, exclude: Sequence[str], spool: Spool) -> None:
        self._folder, self._top = folder, os.path.join(os.path.abspath(folder), "")
        self._leave_out, self._exclude, self._spool = leave_out, exclude, spool
        self._lock, self._faults = threading.RLock(), Faults()
        self._written = set[str]()  # since they were last read, so even equal bytes are a new frame
        self._unsettled: dict[str, tuple[str, float]] = {}  # each one's stamp, and since when
        self._old: dict[str, None] = {}  # settled, but not read yet
        self._by_stem: dict[str, set[str]] = defaultdict(set)
        self._observer: BaseObserver | None = None
        self._watched: tuple[int, int] | None = None  # the folder's device and inode
        self._next_scan, self._has_scanned = 0.0, False

    @contextmanager
    def reading(self, stop: threading.Event) -> Iterator[None]:
        """Sets `stop` when it ends, for whatever reason."""

        def run() -> None:
            try:
                while not stop.wait(TICK_SECONDS):
                    self._look()
            except BaseException as error:
                failures.append(error)
                stop.set()

        failures: list[BaseException] = []
        self._look()
        (thread := threading.Thread(target=run)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            self._stop_observing()
        if failures:
            raise failures[0]

    @property
    def files(self) -> list[Path]:
        with self._lock:
            return [Path(path) for paths in self._by_stem.values() for path in paths]

    def is_companion(self, path: str, classes: Sequence[str]) -> bool:
        """A mask, or a raw file beside its JPEG."""
        if not (parts := self._parts(path)):
            return False
        stems = stem_of(parts[-1]), without_mask_word(stem_of(parts[-1]))[0]
        with self._lock:
            akin = {other for stem in stems for other in self._by_stem.get(stem, ())}
        files = sorted({parts, *filter(None, map(self._parts, akin))})
        masks = find_masks(self._folder, files, classes) if files[1:] else []
        return parts in raw_twins(files) or any(mask.path == parts for mask in masks)

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        if event.is_directory:
            return
        path, target = os.fsdecode(event.src_path), os.fsdecode(event.dest_path)
        with (
            self._lock,
            self._faults.outlived("events", "The folder is scanned for what that hid."),
        ):
            if event.event_type == events.EVENT_TYPE_MOVED and self._is_wanted(target):
                if path in self._written or path not in self._spool.seen:
                    self._written.add(target)
                else:  # only its name is new
                    self._spool.note(target, self._spool.seen[path])
                self._read(target)
            if event.event_type in (events.EVENT_TYPE_MOVED, events.EVENT_TYPE_DELETED):
                self._forget([path] * (not stamp_of(path)))
            elif self._is_wanted(path) and event.event_type == events.EVENT_TYPE_CLOSED:
                self._read(path)
            elif self._is_wanted(path):
                self._written.add(path)
                self._unsettled.setdefault(path, ("", 0))

    def _look(self) -> None:
        with self._faults.outlived("folder", "Its pictures are sorted when it is back."):
            self._observe()
            if time.monotonic() >= self._next_scan or "folder" in self._faults:
                start = time.thread_time()
                share = BUSY_SHARE if self._scan() and self._has_scanned else IDLE_SHARE
                self._next_scan = time.monotonic() + (time.thread_time() - start) / share
                self._has_scanned = True
        with self._faults.outlived("reading", "It is tried again."):
            self._read_settled()

    def _observe(self) -> None:
        """Anew, if the folder is another than before."""
        if not self._folder.is_dir():
            self._watched = None
            raise UserError(f"{self._folder}: is gone.")
        status, observer = self._folder.stat(), self._observer
        is_alive = not observer or all(emitter.is_alive() for emitter in observer.emitters)
        if self._watched != (status.st_dev, status.st_ino) or not is_alive:
            self._stop_observing()
            self._watched, self._next_scan = (status.st_dev, status.st_ino), 0
            with self._faults.outlived("observer", "The folder is scanned instead."):
                self._observer = observer = _observer()
                observer.schedule(self, self._top, recursive=True, event_filter=EVENTS)
                observer.start()
            if "observer" in self._faults:
                self._stop_observing()

    def _stop_observing(self) -> None:
        if observer := self._observer:
            observer.stop()
            with suppress(RuntimeError):  # it never started
                observer.join()
        self._observer = None

    def _scan(self) -> bool:
        """Whether it finds anything that no event has told of."""
        seen, found = self._spool.seen, False
        files = without(walk(self._folder, self._leave_out), self._exclude)
        paths = {self._top + os.sep.join(parts): None for parts in files if _is_picture(parts[-1])}
        for path in paths:
            known, stamp = seen.get(path), stamp_of(path)
            with self._lock:
                if not (known and self._has_scanned):
                    self._by_stem[stem_of(os.path.basename(path))].add(path)
                is_news = stamp and (not known or known.stamp != stamp)
                if is_news and path not in self._unsettled and path not in self._old:
                    since = time.monotonic() if self._has_scanned else -QUIET_SECONDS
                    self._unsettled[path], found = (stamp, since), True
                    if not (known or self._has_scanned):
                        self._old[path] = None
        if paths:  # a share that is cut off may look empty
            with self._lock:
                own = (path for path in list(seen) if path.startswith(self._top))
                self._forget([path for path in own if path not in paths and not stamp_of(path)])
        return found

    def _read_settled(self) -> None:
        quiet, clock = {}, time.monotonic()
        room = max(0, MOST_OLD - len(self._spool.numbers())) if self._old else 0
        with self._lock:
            unsettled = list(self._unsettled.items())
        for path, (then, since) in unsettled:
            if path in self._old and (room := room - 1) < 0:
                continue
            with self._lock:
                if path not in self._unsettled:
                    continue
                if not (stamp := stamp_of(path)):
                    self._forget([path] * (path not in self._spool.seen))
                    self._unsettled.pop(path, None)
                elif stamp != then:
                    self._unsettled[path] = stamp, clock
                elif clock - since >= QUIET_SECONDS:
                    quiet[path] = stamp
        unfinished = being_written(quiet)
        for path, stamp in quiet.items():
            with self._lock:
                if path not in unfinished and stamp_of(path) == stamp:
                    self._read(path)

    def _read(self, path: str) -> None:
        stamp, known = stamp_of(path), self._spool.seen.get(path)
        if stamp and (not known or known.stamp != stamp):
            content = None
            with self._faults.outlived(path, "It is tried again."), suppress(FileNotFoundError):
                stamp, content = _steady(path)
            if content is None:
                self._unsettled[path] = "", 0
                return
            seen, is_written = Seen(stamp, sha256(content).hexdigest()), path in self._written
            is_new = is_written or not known or known.sha256 != seen.sha256
            frame = Frame(path, now(), path in self._old and not is_written, content)
            self._spool.note(path, seen, frame if is_new else None)
            self._by_stem[stem_of(os.path.basename(path))].add(path)
        self._settle(path)

    def _settle(self, path: str) -> None:
        self._written.discard(path)
        self._unsettled.pop(path, None)
        self._old.pop(path, None)

    def _forget(self, paths: Sequence[str]) -> None:
        for path in paths:
            self._settle(path)
            akin = self._by_stem[stem := stem_of(os.path.basename(path))]
            akin.discard(path)
            if not akin:
                del self._by_stem[stem]
        self._spool.forget(paths)

    def _parts(self, path: str) -> Parts:
        return tuple(path[len(self._top) :].split(os.sep)) if path.startswith(self._top) else ()

    def _is_wanted(self, path: str) -> bool:
        """Whether a scan would list it."""
        parts = self._parts(path)
        folders = [Path(self._top, *parts[:depth]) for depth in range(1, len(parts))]
        return bool(
            parts
            and _is_picture(path)
            and not any(name.startswith(".") or name.lower() in CLUTTER for name in parts)
            and not any(os.path.exists(folder / SORTED) for folder in folders)
            and os.path.realpath(self._leave_out) not in map(os.path.realpath, folders)
            and without([parts], self._exclude)
        )


def _steady(path: str) -> tuple[str, bytes | None]:
    """Its stamp and bytes, unless it keeps changing. A copy's times are set after it is closed."""
    for _ in range(3):
        stamp, content = stamp_of(path), Path(path).read_bytes()
        if stamp == stamp_of(path):
            return stamp, content
    return "", None


def _is_picture(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in PICTURES


def _observer() -> BaseObserver:
    if sys.platform != "linux":
        return Observer()
    from watchdog.observers.inotify import InotifyObserver
    from watchdog.observers.inotify_move_event_grouper import InotifyMoveEventGrouper

    InotifyMoveEventGrouper.delay = (
        0.05  # for so long, a file that is moved out holds up all events
    )
    return InotifyObserver(generate_full_events=True)  # which tell a file moved in from a new one
