"""A model's answers for files, one by one, for `predict`, `sort` and `compare`."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from selftaught.compute.blocks import LOCAL, Rows, Workers
from selftaught.core.errors import UserError, warn
from selftaught.formats.decoding import decode
from selftaught.formats.stack import Entry
from selftaught.inference.model import Model
from selftaught.tasks.answer import Answer, Size


class Answers:
    """Iterating gives them in blocks, and warns of each file that cannot be read."""

    def __init__(
        self,
        model: Model,
        entries: Sequence[Entry],
        workers: Workers = LOCAL,
        *,
        details: bool = False,
    ) -> None:
        self.model, self.entries, self.workers, self.details = model, entries, workers, details
        self.unreadable = 0

    def __iter__(self) -> Iterator[list[Answer]]:
        model, waiting = self.model, deque[tuple[str, int | None]]()

        def blocks() -> Iterator[tuple[Rows, Sequence[Size]]]:
            for batch in decode(self.entries, model.view):
                for message in batch.unreadable:
                    warn(message)
                self.unreadable += len(batch.unreadable)
                waiting.extend(zip_longest(batch.names, batch.ids))
                yield from _cut(model, Rows(batch.images), batch.sizes)

        asked = model if self.details else replace(model, familiarity=None)
        for block in model.encoder.share_out(self.workers).map(asked.answers, blocks()):
            yield [Answer._make(answer[:-2] + waiting.popleft()) for answer in block]

    def require_all(self, consequence: str) -> None:
        if self.unreadable:
            raise UserError(
                f"{self.unreadable:,} of the files could not be read, and {consequence}."
            )


def answers_of(model: Model, viewed: Rows) -> Iterator[list[Answer]]:
    """The same without names, ids or places, for images that are as the model sees them."""
    for block in LOCAL.map(model.answers, _cut(model, viewed, [(0, 0)] * len(viewed))):
        yield [answer._replace(maps=None) for answer in block]


def _cut(
    model: Model, viewed: Rows, sizes: Sequence[Size]
) -> Iterator[tuple[Rows, Sequence[Size]]]:
    start = 0
    for part in model.encoder.cut(viewed):
        yield part, sizes[start : (start := start + len(part))]
