"""Reading single frames of a video, through PyAV. `clip.mp4[123]` names a frame, counted from 0."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from selftaught.core.arrays import Bytes
from selftaught.core.errors import UserError, warn
from selftaught.core.file_state import content_stamps
from selftaught.core.limits import MAX_PICTURE_PIXELS, TOO_LARGE

SUFFIXES = "mp4", "m4v", "mov", "mkv", "webm", "avi", "mpg", "mpeg", "ts", "mts", "m2ts", "wmv"
FRAME_NAME = rf"(?is)^(.+\.(?:{'|'.join(SUFFIXES)}))\[\d+\]$"  # group 1 is the clip's path
# FFmpeg also knows playlists, which would have it open other files and addresses.
CONTAINERS = {"format_whitelist": "mov,matroska,avi,mpeg,mpegts,asf"}
NEEDS_EXTRA = "it is a video, which needs PyAV. Install selftaught with its `video` extra"

_latest = threading.local()  # each thread's open clip: frames mostly come one after another


def is_video(path: str) -> bool:
    """Return whether a file has the suffix of a video."""
    return os.path.splitext(path)[1][1:].lower() in SUFFIXES


def is_frame(path: str) -> bool:
    """Return whether a name is that of a video's frame."""
    return path.endswith("]") and bool(re.match(FRAME_NAME, path))


def frame_names(path: str, fps: float | None) -> list[str]:
    """Return the names of `fps` frames for each second of a video, or of all its frames.

    A video that cannot be opened gives its own name, so that it is reported with the others.
    """
    try:
        clip = Clip(path)
    except UserError as error:
        if error.args[0] == NEEDS_EXTRA:
            raise UserError(f"{path}: {error}.") from None
        return [path]
    clip.close()
    if clip.is_cut_off:
        warn(f"{path}: breaks off. Its first {len(clip.seconds):,} frames are read.")
    numbers = np.arange(len(clip.seconds))
    if fps:  # a millisecond is how finely some containers keep the time
        numbers = np.unique(np.floor((clip.seconds + 1e-3) * fps), return_index=True)[1]
    return [f"{path}[{number}]" for number in numbers.tolist()]


def read_frame(path: str, number: int) -> Bytes:
    """Return a frame's upright pixels (height, width, 3). Any other number raises an error."""
    key = os.getpid(), path, content_stamps(path)  # a forked process must not share the file
    if getattr(_latest, "key", None) != key:
        _latest.clip, _latest.key = Clip(path), key
    clip: Clip = _latest.clip
    if not 0 <= number < len(clip.seconds):
        raise UserError(
            f"it is a video of {len(clip.seconds):,} frames. Name one, as in clip.mp4[0], or give "
            "the whole file to `predict` or `sort`"
        )
    return clip.frame(number)


class Clip:
    """An open video. Opening reads where its frames are, and decodes none.

    `seconds` (frames,) says when each is shown, from the first one on.
    """

    def __init__(self, path: str) -> None:
        try:
            import av
        except ModuleNotFoundError:
            raise UserError(NEEDS_EXTRA) from None
        self._faults = av.FFmpegError
        self._open: Callable[[], Any] = partial(
            av.open, f"file:{path}", options=CONTAINERS, metadata_errors="ignore"
        )
        try:
            self._container = self._open()
            stream = self._container.streams.video[0]
        except (av.FFmpegError, IndexError):
            raise UserError(
                "it is no video, or was cut off before its index. Copy it again"
            ) from None
        if stream.width * stream.height > MAX_PICTURE_PIXELS:
            raise UserError(TOO_LARGE)
        self._index(stream)
        self._frames: Iterator[Any] | None = None
        self._next = 0  # the number of the frame that `_frames` yields next

    def _index(self, stream: Any) -> None:
        stamps, keys, packets = [], [], 0
        with suppress(self._faults):
            for packet in self._container.demux(stream):
                if packet.size and not packet.is_corrupt:
                    packets += 1
                    if not packet.is_discard:  # which is what an editor has trimmed away
                        stamps.append(packet.pts)
                    if packet.is_keyframe:
                        keys.append(packet.pts)
        if not stamps:
            raise UserError("it has no whole frame. Copy it again")
        period = 1 / float(stream.average_rate or stream.guessed_rate or 25)
        # After a seek, other containers misname their frames. Those are counted from the start.
        has_times = None not in stamps and self._container.format.name.startswith(
            ("mov", "matroska")
        )
        self._stamps = np.unique(stamps) if has_times else None
        self._keys = np.sort(keys) if has_times else np.empty(0)
        self.seconds = np.arange(len(stamps)) * period
        if self._stamps is not None:
            self.seconds = (self._stamps - self._stamps[0]) * float(stream.time_base)
        self.is_cut_off = packets < stream.frames
        if not stream.frames and len(self._container.streams) == 1:  # sound may run on for longer
            self.is_cut_off = self.seconds[-1] + 2 * period < (self._container.duration or 0) / 1e6

    def frame(self, number: int) -> Bytes:
        """Return a frame's pixels. Only going back, or far ahead, costs more than decoding on."""
        found = None
        if self._frames and number >= self._next and not self._is_far_ahead(number):
            found = self._decode_to(number)
        if found is None and self._stamps is not None:
            stream = self._container.streams.video[0]
            self._container.seek(int(self._stamps[number]), stream=stream)
            self._frames = self._container.decode(stream)
            found = self._decode_to(number)
        if found is None:  # it cannot seek, or went past the frame
            self._container.close()
            self._container = self._open()
            self._frames, self._next = self._container.decode(video=0), 0
            found = self._decode_to(number)
        if found is None:
            raise UserError("this frame is damaged. Copy the video again")
        pixels: Bytes = found.to_ndarray(format="rgb24")
        return np.rot90(pixels, round(found.rotation / 90))

    def close(self) -> None:
        """Release the file."""
        self._container.close()

    def _is_far_ahead(self, number: int) -> bool:
        """Whether a key frame lies on the way, at which decoding could start afresh."""
        if self._stamps is None:
            return False
        now, then = self._keys.searchsorted(self._stamps[[self._next, number]], "right")
        return bool(then > now)

    def _decode_to(self, number: int) -> Any:
        with suppress(self._faults):
            for frame in self._frames or ():
                at = self._next if self._stamps is None else self._stamps.searchsorted(frame.pts)
                if self._stamps is not None and frame.pts not in self._stamps[at : at + 1]:
                    continue  # it is damaged, or trimmed away
                self._next = int(at) + 1
                if at >= number:
                    return frame if at == number else None
        self._frames = None
        return None
