"""A model's answers for files, one by one, for `predict`, `sort` and `compare`."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats
from selftaught.core.blocks import LOCAL, Rows, Workers
from selftaught.core.errors import UserError, warn
from selftaught.model import Model
from selftaught.readers.decoding import decode, warn_of_notes
from selftaught.readers.stack import Entry


class Answer(NamedTuple):
    name: str
    id: int | None  # None for an image in an array
    label: str
    confidence: float
    runner_up: str
    runner_up_confidence: float
    is_unfamiliar: bool | None  # None if it was not asked, or the model cannot tell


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

        def blocks() -> Iterator[Rows]:
            for batch in decode(self.entries, model.view):
                for message in batch.unreadable:
                    warn(message)
                warn_of_notes(batch.notes)
                self.unreadable += len(batch.unreadable)
                waiting.extend(
                    zip(batch.names, batch.ids or [None] * len(batch.names), strict=True)
                )
                yield from model.encoder.cut(Rows(batch.images))

        asked = model if self.details else replace(model, familiarity=None)
        for probabilities, unfamiliar in model.encoder.share_out(self.workers).map(
            asked.details, blocks()
        ):
            columns = self._columns(probabilities, unfamiliar)
            yield [Answer._make(waiting.popleft() + rest) for rest in columns]

    def require_all(self, consequence: str) -> None:
        if self.unreadable:
            raise UserError(
                f"{self.unreadable:,} of the files could not be read, and {consequence}."
            )

    def _columns(
        self, probabilities: Floats, unfamiliar: Array | None
    ) -> Iterator[tuple[str, float, str, float, bool | None]]:
        best = np.argsort(-probabilities, axis=1, kind="stable")[:, :2]
        first, second = self.model.classes[best].T.tolist()
        shares = np.take_along_axis(probabilities, best, axis=1).T.tolist()
        flags = [None] * len(best) if unfamiliar is None else unfamiliar.tolist()
        return zip(first, shares[0], second, shares[1], flags, strict=True)
