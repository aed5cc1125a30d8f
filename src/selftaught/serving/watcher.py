"""Sorting the frames that arrive in folders, each exactly once, until told to stop."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from io import BytesIO
from pathlib import Path

from selftaught.core.errors import warn
from selftaught.core.file_state import being_written, stamp_of
from selftaught.io.images.mask_detection import stem_of, without_mask_word
from selftaught.io.images.picture_files import RAW_SUFFIXES
from selftaught.serving.arrivals import Arrivals
from selftaught.serving.faults import Faults
from selftaught.serving.frame_queue import Frame, FrameQueue
from selftaught.serving.model_runner import ModelRunner, RunnerResult
from selftaught.serving.output_folder import UNREADABLE
from selftaught.serving.output_index import Copies, OutputIndex
from selftaught.serving.record import as_recorded
from selftaught.serving.sorting import Move, Sorter

WAKE_SECONDS = 0.25
RETRY_SECONDS = 1.0
HOLD_SECONDS = 3.0  # for the rest of a frame that may be incomplete, or for a mask's picture
MOST_COMPARED = 100  # held frames that each later frame is compared with
PNG_START, PNG_END = b"\x89PNG", b"IEND\xaeB`\x82"


class Watcher:
    """Takes frames from the queue, answers them and files them in the output folder.

    A frame that may be only part of a file is held back. It is dropped if the rest arrives."""

    def __init__(self, runner: ModelRunner, sorter: Sorter, stop: threading.Event) -> None:
        self._runner = runner
        self._sorter = sorter
        self._stop = stop
        self._output = sorter.output
        self._faults = Faults()
        self._results: dict[int, RunnerResult] = {}  # the frames that could not be filed yet
        self._retry_at: dict[int, float] = {}  # when each of those gets its next turn
        self._held: dict[int, tuple[str, float]] = {}  # each one's path, and until when

    def start(self, folders: Sequence[Path], exclude: Sequence[str], stack: ExitStack) -> None:
        """Read frames from now on, until the `stack` is closed."""
        output = self._output
        self._queue = queue = stack.enter_context(FrameQueue.opened(folders, output.root))
        self._inherited = set(
            queue.waiting_numbers()
        )  # a run may have been killed while it filed one
        self._arrivals = [Arrivals(folder, output.root, exclude, queue) for folder in folders]
        for arrivals in self._arrivals:
            stack.enter_context(arrivals.reading(self._stop))
        with output.locked():
            self._sorter.mark([path for arrivals in self._arrivals for path in arrivals.files])
            output.record.append()

    def moves(self) -> Iterator[Move]:
        """Yield each frame's path and its new path, until the watch is stopped."""
        queue = self._queue
        while not self._stop.is_set():
            queue.has_more.clear()
            yield from self.file_waiting(time.monotonic())
            queue.has_more.wait(WAKE_SECONDS)
        if count := len(queue.waiting_numbers()):
            warn(f"{count:,} frames still wait. The same command goes on with them.")

    def file_waiting(self, clock: float) -> Iterator[Move]:
        """Give a turn to each frame that is due at this time, in seconds, and yield the moves."""
        waiting_numbers = []
        with self._faults.tolerated("target", "That is tried again."):
            waiting_numbers = self._queue.waiting_numbers()
            if not self._output.record.path.exists():
                with self._output.locked():
                    self._prepare()
        fresh = [number for number in waiting_numbers if number not in self._held]
        expired = [number for number, (_, until) in self._held.items() if until <= clock]
        for number in fresh:  # first, since one of them may complete a frame that is held
            yield from self._turn(number, clock)
        for number in expired:
            if number in self._held:
                yield from self._turn(number, clock)

    def _turn(self, number: int, clock: float) -> list[Move]:
        """Try to file one frame, unless its retry is not due, and return its moves."""
        if self._stop.is_set() or self._retry_at.get(number, clock) > clock:
            return []
        self._retry_at[number] = clock + RETRY_SECONDS
        moves = []
        with self._faults.tolerated("filing", "Frames wait until they can be filed."):
            frame = self._queue.frame(number)
            self._drop_parts_of(number, frame)
            destinations = self._file(number, frame)
            if destinations is None:
                self._held.setdefault(number, (frame.path, clock + HOLD_SECONDS))
            else:
                moves = [(frame.path, str(destination)) for destination in destinations]
                self._finish(number)
        return moves

    def _drop_parts_of(self, number: int, frame: Frame) -> None:
        """Drop the held frames that this one completes, under the same name or after a rename."""
        for earlier, (path, _) in list(self._held.items())[-MOST_COMPARED:]:
            may_be_same_file = earlier < number and (path == frame.path or not stamp_of(path))
            if may_be_same_file and _completes(frame.content, self._queue.frame(earlier)):
                self._finish(earlier)

    def _finish(self, number: int) -> None:
        self._queue.done(number)
        for by_number in (self._results, self._retry_at, self._held):
            by_number.pop(number, None)

    def _file(self, number: int, frame: Frame) -> list[Path] | None:
        """File a frame and return its new paths, or return None if it must be held."""
        output = self._output
        original = Path(frame.path)
        key = as_recorded(frame.path), sha256(frame.content).hexdigest()
        if number in self._inherited or number in self._results:
            with output.locked():
                self._prepare()
                if row := output.record.latest(frame.time, *key):
                    return self._restore_copies(frame, [output.root / n for n in row.destinations])
        if frame.is_old and key in self._index.recorded:
            self._sorter.kept += 1
            return []
        classes = self._runner.current().classes.tolist()
        if any(arrivals.is_companion(frame.path, classes) for arrivals in self._arrivals):
            return []

        is_held = number in self._held
        if is_held:
            with suppress(OSError):
                content = original.read_bytes()
                if _completes(content, frame):
                    return []
                if content == frame.content and being_written([frame.path]):
                    return None
        elif _may_be_incomplete(frame) or (_may_be_companion(original) and not frame.is_old):
            return None
        result = self._results.get(number) or self._runner.predict(
            frame.time, frame.path, BytesIO(frame.content), self._sorter.min_confidence
        )
        row, _, answer, error = result
        if not (answer or is_held):
            return None

        self._results[number] = result._replace(answer=answer and replace(answer, maps=None))
        with output.locked():
            self._prepare()
            folders = (
                self._sorter.folders(answer, self._runner.current()) if answer else [UNREADABLE]
            )
            copies = Copies(key[0], [], [])
            if frame.is_old:
                copies = self._index.claim(key, len(frame.content), folders)
            destinations = self._sorter.file_picture(
                row, original, frame.content, folders, copies, is_urgent=True
            )
        if error:
            warn(error)
        return destinations

    def _restore_copies(self, frame: Frame, destinations: Sequence[Path]) -> list[Path]:
        """Make the copies that a frame's row names and that are missing, and return them."""
        lacking = [destination for destination in destinations if not destination.exists()]
        for destination in lacking:
            with self._output.placing(frame.content, destination, is_urgent=True):
                self._sorter.added[destination.parent.name] += 1
        return lacking

    def _prepare(self) -> None:
        """Mark the output folder and start its record. It may have been moved, as after a shift."""
        if not self._output.is_marked:
            self._sorter.mark()
        self._output.record.append(is_urgent=False)

    @cached_property
    def _index(self) -> OutputIndex:
        index = OutputIndex(self._output)
        index.scan(include_recorded=False)
        return index


def _may_be_companion(path: Path) -> bool:
    """Return whether a file is named like a mask or a raw file, whose picture may yet come."""
    return path.suffix.lower() in RAW_SUFFIXES or bool(without_mask_word(stem_of(path.name))[1])


def _may_be_incomplete(frame: Frame) -> bool:
    """Return whether a frame shows a sign of being unfinished that decoding would not notice."""
    lacks_end = frame.content.startswith(PNG_START) and frame.content.rfind(PNG_END) < 0
    return frame.is_unfilled or lacks_end


def _completes(content: bytes, part: Frame) -> bool:
    """Return whether `content` is what `part` became as its writer went on."""
    written = part.content.rstrip(b"\0")  # the zeros may be room that was reserved
    return content != part.content and content.startswith(written)
