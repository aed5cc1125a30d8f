"""Transient faults, which a program that must go on reports once and not at every retry."""

from collections.abc import Iterator
from contextlib import contextmanager

from selftaught.core.errors import UserError, explained, warn

MOST_REMEMBERED = 1000


class Faults:
    """The current faults, by subject. `subject in faults` is true while its last try failed."""

    def __init__(self) -> None:
        self._reported: dict[str, object] = {}

    def __contains__(self, subject: str) -> bool:
        return subject in self._reported

    @contextmanager
    def tolerated(self, subject: str, consequence: str) -> Iterator[None]:
        """Swallow a UserError or OSError of the block, and warn unless it was the last one too."""
        try:
            yield
        except (UserError, OSError) as error:
            kind = getattr(error, "errno", None) or str(error)
            if self._reported.get(subject) != kind:
                warn(f"{explained(error).replace(' and run again', '')} {consequence}")
            if len(self._reported) >= MOST_REMEMBERED:
                self._reported.clear()
            self._reported[subject] = kind
        else:
            self._reported.pop(subject, None)
