"""A model's answers for files, one by one, for `predict`, `sort` and `compare`."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING

from selftaught.core.blocks import LOCAL, Rows, Workers
from selftaught.core.errors import UserError, warn
from selftaught.io.images.decoding import decode
from selftaught.io.images.stack import Entry
from selftaught.tasks.answer import Answer, Size

if TYPE_CHECKING:  # `Model.table` uses this module
    from selftaught.inference.model import Model


class Answers:
    """A model's answers for some files. Iterating gives them in blocks, and warns of each file that
    cannot be read, and of drift."""

    def __init__(
        self, model: "Model", entries: Sequence[Entry], workers: Workers = LOCAL, maps: bool = False
    ) -> None:
        self.model = model
        self.entries = entries
        self.workers = workers
        self.maps = maps
        self.unreadable = 0
        self.changed: list[str] = []  # for each answer of the latest block, `DriftDetector.word`

    def __iter__(self) -> Iterator[list[Answer]]:
        model = self.model
        waiting: deque[tuple[Size, str, int | None]] = deque()

        def blocks() -> Iterator[tuple[Rows, Sequence[Size]]]:
            for batch in decode(self.entries, model.view):
                for message in batch.unreadable:
                    warn(message)
                self.unreadable += len(batch.unreadable)
                waiting.extend(zip_longest(batch.sizes, batch.names, batch.ids))
                yield from _cut(model, Rows(batch.images), batch.sizes)

        drift_detector = model.drift_detector(warn)
        answer_batch = partial(model.answer_batch, maps=self.maps)
        for block, signs in model.encoder.share_out(self.workers).map(answer_batch, blocks()):
            for answer in block:
                answer.size, answer.name, answer.id = waiting.popleft()
            self.changed = drift_detector.see(signs, [answer.name for answer in block])
            yield block

    def require_all(self, consequence: str) -> None:
        """Raise a `UserError` that ends with `consequence`, if any file could not be read."""
        if self.unreadable:
            raise UserError(
                f"{self.unreadable:,} of the files could not be read, and {consequence}."
            )


def answers_of(model: "Model", viewed: Rows, sizes: Sequence[Size] = ()) -> Iterator[list[Answer]]:
    """Yield answers without names, ids or maps, for images that are as the model sees them.
    Positions need the `sizes` of their pictures."""
    for block in LOCAL.map(model.answers, _cut(model, viewed, sizes or [(0, 0)] * len(viewed))):
        yield [replace(answer, maps=None) for answer in block]


def _cut(
    model: "Model", viewed: Rows, sizes: Sequence[Size]
) -> Iterator[tuple[Rows, Sequence[Size]]]:
    start = 0
    for part in model.encoder.cut(viewed):
        yield part, sizes[start : start + len(part)]
        start += len(part)
