"""The model runner of `serve` and `sort --watch`: it reloads its model, and detects drift."""

import ctypes
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import sha256
from math import prod
from pathlib import Path
from typing import IO, NamedTuple

from selftaught.core.blocks import Rows, single_threaded_blas
from selftaught.core.errors import UserError, explained, warn
from selftaught.core.file_state import stamp_of
from selftaught.inference.model import Model
from selftaught.io.images.decoding import refused_if_unlike
from selftaught.io.images.picture_cache import Decoded, decode_content
from selftaught.serving.record import RecordRow
from selftaught.tasks.answer import Answer, Decision

LARGE = 2**22  # pixels or bytes, after which memory is given back


class RunnerResult(NamedTuple):
    row: RecordRow
    model: Model
    answer: Answer | None
    error: str = ""  # why there is no answer


class ModelRunner:
    """Judges pictures one at a time with the model in service. Any thread may use it."""

    def __init__(self, path: Path | None, load: Callable[[], Model]) -> None:
        """Call `load` now, and again whenever the file at `path` changes, if one is given."""
        self._path, self._load, self._stamp = path, load, stamp_of(path) if path else ""
        self._lock = threading.Lock()
        # One picture at a time, so that no set of them takes more memory than the largest.
        self._decoder = ThreadPoolExecutor(1)
        self._take_up(load())

    def current(self) -> Model:
        with self._lock:
            if self._path and (stamp := stamp_of(self._path)) != self._stamp:
                self._stamp = stamp
                try:
                    if (model := self._load()).id != self._model.id:
                        self._take_up(model)
                        print(f"{self._path}: is now {introduced(model)}", file=sys.stderr)
                except (UserError, OSError) as error:
                    warn(f"{explained(error)} The model {self._model.id} goes on.")
            return self._model

    def change(self) -> tuple[str, list[str]]:
        """A word for what has changed, and sentences."""
        with self._lock:
            return self._change.word, self._change.sentences

    def judge(
        self, time: str, file: str, stream: IO[bytes], min_confidence: float = 0
    ) -> RunnerResult:
        """Answer the picture in `stream`, and return the answer with its row for the record."""
        model = self.current()
        digest, picture = self._decoder.submit(_decoded, file, stream, model).result()
        row = RecordRow(time, file, digest, model=model.id)
        if picture.error:
            return RunnerResult(
                row._replace(decision=Decision.UNREADABLE), model, None, picture.error
            )
        with single_threaded_blas:
            (answer,), signs = model.answer_batch((Rows(picture.images), [picture.size]))
        with self._lock:
            moment = time[:19].replace("T", " ")
            (changed,) = self._change.see(signs, [moment]) if model is self._model else [""]
        answer.id = picture.id
        return RunnerResult(
            row.saying(answer, changed, answer.decision(min_confidence)),
            model,
            answer,
        )

    def _take_up(self, model: Model) -> None:
        self._model, self._change = model, model.change(warn)


def introduced(model: Model) -> str:
    return f"the model {model.id}{'' if model.detects_drift else ', too old to notice change'}."


def _decoded(file: str, stream: IO[bytes], model: Model) -> tuple[str, Decoded]:
    content, name = stream.read(), file or "The picture"
    digest, size = sha256(content).hexdigest(), len(content)
    try:
        picture = refused_if_unlike(decode_content(name, content, model.view), model.view)
    except (UserError, MemoryError) as error:
        cause = str(error) if isinstance(error, UserError) else f"{name}: needs more memory."
        picture = Decoded.failed(name, cause)
    del content
    if picture.error or max(size, prod(picture.size)) > LARGE:
        with suppress(OSError, AttributeError, TypeError):  # only glibc keeps it, and has this
            ctypes.CDLL(None).malloc_trim(0)
    return digest, picture
