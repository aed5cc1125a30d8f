"""Sorting the frames that arrive in folders, each exactly once, until told to stop."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import cached_property
from hashlib import sha256
from io import BytesIO
from pathlib import Path

from selftaught.core.errors import warn
from selftaught.formats.masks import stem_of, without_mask_word
from selftaught.formats.pictures import RAW_SUFFIXES
from selftaught.line.arrivals import QUIET_SECONDS, TICK_SECONDS, Arrivals
from selftaught.line.duty import Duty, Judged
from selftaught.line.faults import Faults
from selftaught.line.record import as_recorded
from selftaught.line.sorting import Move, Sorter
from selftaught.line.spool import Frame, Spool
from selftaught.line.stock import Copies, Stock

RETRY_SECONDS = 1.0


class Watcher:
    def __init__(self, duty: Duty, sorter: Sorter, stop: threading.Event) -> None:
        self._duty, self._sorter, self._stop = duty, sorter, stop
        self._shelves, self._faults = sorter.shelves, Faults()
        self._judged: dict[int, Judged] = {}  # the frames that could not be filed yet
        self._due: dict[int, float] = {}  # when those that were put off get their next turn

    def start(self, folders: Sequence[Path], exclude: Sequence[str], stack: ExitStack) -> None:
        """From now on frames are read, until the `stack` is closed."""
        shelves = self._shelves
        self._spool = spool = stack.enter_context(Spool.opened(folders, shelves.root))
        self._inherited = set(spool.numbers())  # a run may have been killed while it filed one
        if not shelves.record.path.exists():
            spool.forget(list(spool.seen))
        self._arrivals = [Arrivals(folder, shelves.root, exclude, spool) for folder in folders]
        for arrivals in self._arrivals:
            stack.enter_context(arrivals.reading(self._stop))
        with shelves.in_turn():
            self._sorter.mark([path for arrivals in self._arrivals for path in arrivals.files])
            shelves.record.append()

    def moves(self) -> Iterator[Move]:
        spool = self._spool
        while not self._stop.is_set():
            spool.has_more.clear()
            numbers = []
            with self._faults.outlived("target", "That is tried again."):
                numbers = spool.numbers()
                if not self._shelves.record.path.exists():
                    with self._shelves.in_turn():
                        self._prepare()
            for number in numbers:
                if not self._stop.is_set() and self._due.get(number, 0) <= time.monotonic():
                    yield from self._turn(number)
            spool.has_more.wait(TICK_SECONDS)
        if count := len(spool.numbers()):
            warn(f"{count:,} frames still wait. The same command goes on with them.")

    def _turn(self, number: int) -> list[Move]:
        self._due[number], moves = time.monotonic() + RETRY_SECONDS, []
        with self._faults.outlived("filing", "Frames wait until they can be filed."):
            frame = self._spool.frame(number)
            if (places := self._settled(number, frame)) is not None:
                moves = [(frame.path, str(place)) for place in places]
                self._spool.done(number)
                self._judged.pop(number, None)
                del self._due[number]
        return moves

    def _settled(self, number: int, frame: Frame) -> list[Path] | None:
        """Its new places, or None if it is too early to tell."""
        shelves, original = self._shelves, Path(frame.path)
        key = as_recorded(frame.path), sha256(frame.content).hexdigest()
        if number in self._inherited or number in self._judged:
            with shelves.in_turn():
                self._prepare()
                if row := shelves.record.latest(frame.time, *key):
                    return self._completed(frame, [shelves.root / n for n in row.destinations])
        if frame.is_old and key in self._stock.recorded:
            self._sorter.kept += 1
            return []

        age = time.time() - datetime.fromisoformat(frame.time).timestamp()
        is_young = 0 <= age < QUIET_SECONDS
        if is_young and _may_accompany(original):
            return None
        classes = self._duty.current().classes.tolist()
        if any(arrivals.is_companion(frame.path, classes) for arrivals in self._arrivals):
            return []
        judged = self._judged.get(number) or self._duty.judge(
            frame.time, frame.path, BytesIO(frame.content)
        )
        row, model, answer, error = self._judged[number] = judged
        if not answer and is_young:
            return None
        if not answer and _has_grown(frame):
            return []

        with shelves.in_turn():
            self._prepare()
            if not answer:
                shelves.record.append([row])
                warn(error)
                return []
            self._judged[number] = judged._replace(answer=answer._replace(maps=None))
            folders, copies = self._sorter.folders(model, answer), Copies(key[0], [], [])
            if frame.is_old:
                copies = self._stock.claim(key, len(frame.content), folders)
            return self._sorter.shelve(
                row, original, frame.content, folders, copies, is_urgent=True
            )

    def _completed(self, frame: Frame, places: Sequence[Path]) -> list[Path]:
        """Of a frame that has its row."""
        lacking = [place for place in places if not place.exists()]
        for place in lacking:
            with self._shelves.putting(frame.content, place, is_urgent=True):
                self._sorter.added[place.parent.name] += 1
        return lacking

    def _prepare(self) -> None:
        """The target may have been moved away, as at the end of a shift."""
        if not self._shelves.is_marked:
            self._sorter.mark()
        self._shelves.record.append(is_urgent=False)

    @cached_property
    def _stock(self) -> Stock:
        (stock := Stock(self._shelves)).look(at_recorded=False)
        return stock


def _may_accompany(path: Path) -> bool:
    """Its picture may come a moment later."""
    return path.suffix.lower() in RAW_SUFFIXES or bool(without_mask_word(stem_of(path.name))[1])


def _has_grown(frame: Frame) -> bool:
    """Then it was only the start of a frame."""
    with suppress(OSError), open(frame.path, "rb") as file:
        return file.read(len(frame.content)) == frame.content and bool(file.read(1))
    return False
