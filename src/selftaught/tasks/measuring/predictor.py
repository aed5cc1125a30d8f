"""A predictor that answers each picture at the magnification that it seems to have."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeVar

from selftaught.core.errors import UserError
from selftaught.features.scale import Reading, Scale
from selftaught.tasks.answer import Answer
from selftaught.tasks.predictor import Predictor


@dataclass
class ScaledAnswer(Answer):
    """The answer for a picture that may have been rescaled."""

    magnification: float = 1.0  # as read from the picture, against the training pictures


Scaled = TypeVar("Scaled", bound=ScaledAnswer)


class MeasuringPredictor(Predictor):
    """Its subclasses are dataclasses."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    verb: ClassVar[str]  # as in "This model counts"
    scale: Scale | None
    is_multilabel = True
    spare_folders = ()

    @property
    def needs_patches(self) -> bool:
        return True

    def check_sortable(self) -> None:
        raise UserError(
            f"This model {self.verb}, so it has nothing to sort by. Use `selftaught predict`."
        )

    def forgetting(self) -> Self:
        """Like an ONNX file, the copy rescales no picture."""
        if not self.scale:
            return self
        return replace(self, scale=replace(self.scale, fixed=self.scale.fixed or 1.0))


def as_read(scale: Scale, reading: Reading, answer_at: Callable[[float], Scaled]) -> Scaled:
    """Return the answer at a reading's magnification, with what the user should know of it."""
    answer = answer_at(reading.magnification)
    answer.unfamiliar = scale.is_unfamiliar(reading)
    is_rescaled = reading.magnification != 1 and not scale.fixed
    # A picture that is empty either way shows no scale, and its answer depends on none.
    if is_rescaled and (answer.found or answer_at(1.0).found):
        answer.magnification = reading.magnification
    return answer
