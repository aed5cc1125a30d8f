"""A model's answers for files, one by one, for `predict`, `sort` and `compare`."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from selftaught.core.blocks import LOCAL, Rows, Workers
from selftaught.core.errors import UserError, warn
from selftaught.inference.model import Model
from selftaught.io.images.decoding import decode
from selftaught.io.images.stack import Entry
from selftaught.tasks.answer import Answer, Size


class Answers:
    """Iterating gives them in blocks. It warns of each file that cannot be read, and of change."""

    def __init__(
        self, model: Model, entries: Sequence[Entry], workers: Workers = LOCAL, maps: bool = False
    ) -> None:
        self.model, self.entries, self.workers, self.maps = model, entries, workers, maps
        self.unreadable = 0
        self.changed: list[str] = []  # for each answer of the latest block, a word for what has

    def __iter__(self) -> Iterator[list[Answer]]:
        model, waiting = self.model, deque[tuple[Size, str, int | None]]()

        def blocks() -> Iterator[tuple[Rows, Sequence[Size]]]:
            for batch in decode(self.entries, model.view):
                for message in batch.unreadable:
                    warn(message)
                self.unreadable += len(batch.unreadable)
                waiting.extend(zip_longest(batch.sizes, batch.names, batch.ids))
                yield from _cut(model, Rows(batch.images), batch.sizes)

        change, answer_batch = model.change(warn), partial(model.answer_batch, maps=self.maps)
        for block, signs in model.encoder.share_out(self.workers).map(answer_batch, blocks()):
            for answer in block:
                answer.size, answer.name, answer.id = waiting.popleft()
            self.changed = change.see(signs, [answer.name for answer in block])
            yield block

    def require_all(self, consequence: str) -> None:
        if self.unreadable:
            raise UserError(
                f"{self.unreadable:,} of the files could not be read, and {consequence}."
            )


def answers_of(model: Model, viewed: Rows, sizes: Sequence[Size] = ()) -> Iterator[list[Answer]]:
    """The same without names or ids, for images that are as the model sees them. Places need the
    `sizes` of their pictures."""
    for block in LOCAL.map(model.answers, _cut(model, viewed, sizes or [(0, 0)] * len(viewed))):
        yield [replace(answer, maps=None) for answer in block]


def _cut(
    model: Model, viewed: Rows, sizes: Sequence[Size]
) -> Iterator[tuple[Rows, Sequence[Size]]]:
    start = 0
    for part in model.encoder.cut(viewed):
        yield part, sizes[start : (start := start + len(part))]
