"""The model runner of `serve` and `sort --watch`: it reloads its model, and detects drift."""

import ctypes
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from hashlib import sha256
from math import prod
from pathlib import Path
from typing import IO, NamedTuple

from selftaught.core.blocks import Rows, single_threaded_blas
from selftaught.core.errors import UserError, explained, warn
from selftaught.core.file_state import stamp_of
from selftaught.features.tiling import LARGE_PIXELS
from selftaught.inference.answers import Viewed
from selftaught.inference.model import Model
from selftaught.io.images.decoding import refused_if_unlike
from selftaught.io.images.originals import Original
from selftaught.io.images.picture_cache import Decoded, decode_content
from selftaught.serving.record import RecordRow
from selftaught.tasks.answer import Answer, Decision

LARGE = 2**22  # pixels or bytes, after which memory is given back


class RunnerResult(NamedTuple):
    """The outcome for one picture: its row for the record, the model, and that one's answer."""

    row: RecordRow
    model: Model
    answer: Answer | None
    error: str = ""  # why there is no answer


class ModelRunner:
    """Answers pictures one at a time with the model in service. Any thread may use it."""

    def __init__(self, path: Path | None, load: Callable[[], Model]) -> None:
        """Call `load` now, and again whenever the file at `path` changes, if one is given."""
        self._path = path
        self._load = load
        self._stamp = stamp_of(path) if path else ""
        self._large_picture = threading.Lock()  # so that memory holds one at a time
        self._lock = threading.Lock()
        # One picture at a time, so that no set of them takes more memory than the largest.
        self._decoder = ThreadPoolExecutor(1)
        self._put_in_service(load())

    def current(self) -> Model:
        """Return the model in service, after reloading its file if that has changed.

        If the new file cannot be used, warn and keep the old model."""
        with self._lock:
            stamp = stamp_of(self._path) if self._path else ""
            if stamp != self._stamp:
                self._stamp = stamp
                try:
                    model = self._load()
                    if model.id != self._model.id:
                        self._put_in_service(model)
                        print(f"{self._path}: is now {describe_model(model)}", file=sys.stderr)
                except (UserError, OSError) as error:
                    warn(f"{explained(error)} The model {self._model.id} goes on.")
            return self._model

    def drift(self) -> tuple[str, list[str]]:
        """Return a word for the current drift, or "", and sentences that explain it."""
        with self._lock:
            return self._drift_detector.word, self._drift_detector.sentences

    def predict(
        self, time: str, file: str, stream: IO[bytes], min_confidence: float = 0
    ) -> RunnerResult:
        """Answer the picture in `stream`, and return the answer with its row for the record."""
        model = self.current()
        digest, picture, originals = self._decoder.submit(_decoded, file, stream, model).result()
        row = RecordRow(time, file, digest, model=model.id)
        if picture.error:
            row = row._replace(decision=Decision.UNREADABLE)
            return RunnerResult(row, model, None, picture.error)
        is_large = originals and prod(picture.size) > LARGE_PIXELS
        with self._large_picture if is_large else nullcontext(), single_threaded_blas:
            viewed = Viewed(Rows(picture.images), [picture.size], originals)
            (answer,), signs = model.answer_batch(viewed)
        drift = ""
        with self._lock:
            if model is self._model:  # or else it was replaced meanwhile, with its detector
                moment = time[:19].replace("T", " ")
                (drift,) = self._drift_detector.see(signs, [moment])
        answer.id = picture.id
        row = row.with_answer(answer, drift, answer.decision(min_confidence))
        return RunnerResult(row, model, answer)

    def _put_in_service(self, model: Model) -> None:
        self._model = model
        self._drift_detector = model.drift_detector(warn)


def describe_model(model: Model) -> str:
    """Return the end of a sentence that names the model, and says if it cannot detect drift."""
    return f"the model {model.id}{'' if model.detects_drift else ', too old to notice change'}."


def _decoded(file: str, stream: IO[bytes], model: Model) -> tuple[str, Decoded, list[Original]]:
    """Read a picture, and return its SHA-256 with its pixels or with why it has none, and the
    original if the model needs that."""
    content = stream.read()
    name = file or "The picture"
    digest = sha256(content).hexdigest()
    size = len(content)
    try:
        picture = refused_if_unlike(decode_content(name, content, model.view), model.view)
    except (UserError, MemoryError) as error:
        cause = str(error) if isinstance(error, UserError) else f"{name}: needs more memory."
        picture = Decoded.failed(name, cause)
    originals = []
    if model.predictor.has_own_scale:
        originals = [Original.of_file(content, picture.size, model.view)]
    del content
    if picture.error or max(size, prod(picture.size)) > LARGE:
        with suppress(OSError, AttributeError, TypeError):  # only glibc keeps it, and has this
            ctypes.CDLL(None).malloc_trim(0)
    return digest, picture, originals
