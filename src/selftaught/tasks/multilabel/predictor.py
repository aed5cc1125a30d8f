"""The answer is every class that reaches its threshold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from selftaught.core.arrays import Array, Floats, sigmoid
from selftaught.core.onnx_tensor import Tensor
from selftaught.io.annotations.label_rows import NONE
from selftaught.method.softmax import Softmax
from selftaught.tasks.answer import Answer, Found
from selftaught.tasks.classification.linear import LinearAnswer, LinearPredictor
from selftaught.tasks.classification.localiser import Localiser


class MultilabelAnswer(LinearAnswer):
    """It finds every class that reaches its threshold, or else `_none`."""


@dataclass(frozen=True)
class MultilabelPredictor(LinearPredictor):
    """A sigmoid and a threshold for each class. Its head's scores are log-odds."""

    thresholds: Floats
    kind = "each_class"
    is_multilabel = True

    def probabilities(self, X: Floats) -> Floats:
        return sigmoid(self.head.scores(X))

    def evidence_weights(self, is_found: Array) -> Floats:
        return np.asarray(self.head.W[is_found].sum(axis=0))

    def _probabilities_onnx(self, scores: Tensor) -> Tensor:
        return scores("Sigmoid")

    def answers_from(self, probabilities: Floats) -> list[Answer]:
        names = self.classes.tolist()

        def answer(shares: Floats) -> Answer:
            order = np.argsort(-shares, kind="stable")
            is_found = (shares >= self.thresholds)[order]
            found = [Found(names[label], float(shares[label])) for label in order[is_found]]
            others = [Found(names[label], float(shares[label])) for label in order[~is_found]]
            runner_up, confidence, *_ = others[0] if others else Found("", 0.0)
            found = found or [Found(NONE, float(np.prod(1 - shares)))]
            return MultilabelAnswer(found, runner_up, confidence, shares)

        return list(map(answer, probabilities))

    def predictions(self, answers: Sequence[Answer]) -> Array:
        lists = (self.classes[a.probabilities >= self.thresholds].tolist() for a in answers)
        return np.fromiter(lists, object)

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {"thresholds": self.thresholds}

    def about(self) -> dict[str, Any]:
        return {"thresholds": self.thresholds.tolist()}


def saved(arrays: dict[str, Array]) -> MultilabelPredictor:
    """Restore the predictor from a model file's arrays."""
    classes = arrays["classes"].astype(str)
    head = Softmax.from_arrays(arrays)
    return MultilabelPredictor(classes, head, Localiser.saved(arrays), arrays["thresholds"])
