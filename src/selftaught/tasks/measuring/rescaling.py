"""Answering a picture at the magnification that it seems to have."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from selftaught.features.scale import Reading, Scale
from selftaught.tasks.answer import Answer


@dataclass
class ScaledAnswer(Answer):
    """The answer for a picture that may have been rescaled."""

    magnification: float = 1.0  # as read from the picture, against the training pictures


Scaled = TypeVar("Scaled", bound=ScaledAnswer)


def as_read(scale: Scale, reading: Reading, answer_at: Callable[[float], Scaled]) -> Scaled:
    """Return the answer at a reading's magnification, with what the user should know of it."""
    answer = answer_at(reading.magnification)
    answer.unfamiliar = scale.is_unfamiliar(reading)
    is_rescaled = reading.magnification != 1 and not scale.fixed
    # A picture that is empty either way shows no scale, and its answer depends on none.
    if is_rescaled and (answer.found or answer_at(1.0).found):
        answer.magnification = reading.magnification
    return answer
