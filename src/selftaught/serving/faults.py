"""Faults that may pass, which a program that must go on reports once and not at every try."""

from collections.abc import Iterator
from contextlib import contextmanager

from selftaught.core.errors import UserError, explained, warn

MOST_REMEMBERED = 1000


class Faults:
    def __init__(self) -> None:
        self._told: dict[str, object] = {}

    def __contains__(self, subject: str) -> bool:
        return subject in self._told

    @contextmanager
    def outlived(self, subject: str, consequence: str) -> Iterator[None]:
        try:
            yield
        except (UserError, OSError) as error:
            kind = getattr(error, "errno", None) or str(error)
            if self._told.get(subject) != kind:
                warn(f"{explained(error).replace(' and run again', '')} {consequence}")
            if len(self._told) >= MOST_REMEMBERED:
                self._told.clear()
            self._told[subject] = kind
        else:
            self._told.pop(subject, None)
