"""The answer is the likeliest class."""

from selftaught.core.arrays import Array, Floats
from selftaught.core.onnx_tensor import Tensor
from selftaught.method.softmax import Softmax
from selftaught.tasks.answer import Answer, top_two
from selftaught.tasks.classification.linear import LinearAnswer, LinearPredictor
from selftaught.tasks.classification.localiser import Localiser


class MulticlassAnswer(LinearAnswer):
    """It finds exactly one class."""


class MulticlassPredictor(LinearPredictor):
    """A softmax over the classes."""

    kind = "linear"

    def probabilities(self, X: Floats) -> Floats:
        return self.head.probabilities(X)

    def _probabilities_onnx(self, scores: Tensor) -> Tensor:
        return scores("Softmax", axis=-1)

    def answers_from(self, probabilities: Floats) -> list[Answer]:
        return [MulticlassAnswer(*fields) for fields in top_two(probabilities, self.classes)]


def saved(arrays: dict[str, Array]) -> MulticlassPredictor:
    """Restore the predictor from a model file's arrays."""
    classes = arrays["classes"].astype(str)
    return MulticlassPredictor(classes, Softmax.from_arrays(arrays), Localiser.saved(arrays))
