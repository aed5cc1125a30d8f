"""The answer is the likeliest class."""

from selftaught.backbone.tensors import Tensor
from selftaught.core.arrays import Array, Floats
from selftaught.heads.finder import Finder
from selftaught.heads.softmax import Softmax
from selftaught.tasks.answer import Answer, top_two
from selftaught.tasks.linear import Linear, LinearAnswer


class MulticlassAnswer(LinearAnswer):
    """It finds exactly one class."""


class Likeliest(Linear):
    kind = "linear"

    def probabilities(self, X: Floats) -> Floats:
        return self.head.probabilities(X)

    def _probabilities_twin(self, scores: Tensor) -> Tensor:
        return scores("Softmax", axis=-1)

    def worded(self, probabilities: Floats) -> list[Answer]:
        return [MulticlassAnswer(*fields) for fields in top_two(probabilities, self.classes)]


def saved(arrays: dict[str, Array]) -> Likeliest:
    classes = arrays["classes"].astype(str)
    return Likeliest(classes, Softmax.from_arrays(arrays), Finder.saved(arrays))
