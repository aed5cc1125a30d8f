"""A predictor whose scores are a weighted sum of the features, and of a localiser's levels."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from selftaught.core.arrays import Array, Floats, sigmoid
from selftaught.core.model_parts import part_names
from selftaught.core.onnx_tensor import Tensor, concatenated, traced
from selftaught.features.attribution import patch_attributions
from selftaught.features.encoder import Encoder
from selftaught.features.patch_grid import blurred
from selftaught.features.token_source import TokenSource
from selftaught.method.softmax import Softmax
from selftaught.tasks.answer import Answer, Found, Size, peak
from selftaught.tasks.classification.localiser import Localiser
from selftaught.tasks.predictor import EncodedImages, EncodedTensors, OnnxOutput, Predictor

BLUR = 0.6  # a single token is mostly noise


@dataclass
class LinearAnswer(Answer):
    """Its maps are each class's log-odds if the model has learned from marks, and otherwise one
    map of the evidence for the answer."""

    shown_maps: Array | None = None  # (classes,): whether each is found, and was ever marked

    def heat_map(self) -> tuple[Floats, str]:
        assert self.maps is not None
        if self.shown_maps is None:
            excess = blurred(self.maps[0] - np.median(self.maps), BLUR).clip(min=0)
            return excess / (excess.max() or 1), "half the strongest"
        return sigmoid(self.maps[self.shown_maps].max(axis=0, initial=-np.inf)), "as likely as not"


@dataclass(frozen=True)
class LinearPredictor(Predictor):
    """A linear head, with a localiser if there were marks or several labels."""

    classes: Array
    head: Softmax  # over the features, and then the localiser's level for each class
    localiser: Localiser | None

    @property
    def needs_patches(self) -> bool:
        return self.localiser is not None

    @property
    def localises(self) -> bool:
        return bool(self.localiser and self.localiser.is_marked.any())

    @abstractmethod
    def probabilities(self, X: Floats) -> Floats:
        """Return the probabilities (images, classes) for the head's inputs (images, inputs)."""

    @abstractmethod
    def _probabilities_onnx(self, scores: Tensor) -> Tensor: ...

    def answers(self, encoded: EncodedImages) -> list[Answer]:
        localiser = self.localiser
        if not localiser:
            return self.answers_from(self.probabilities(encoded.features))
        maps = [localiser.maps(local) for local, _ in encoded.patches()]
        X = np.hstack([encoded.features, list(map(localiser.levels, maps))], dtype=np.float32)
        return list(
            map(self._with_positions, self.answers_from(self.probabilities(X)), maps, encoded.sizes)
        )

    def has_maps(self, encoder: Encoder) -> bool:
        return self.localises or isinstance(encoder.source, TokenSource)

    def mapped(self, answers: list[Answer], encoded: EncodedImages) -> list[Answer]:
        if self.localises:
            return answers

        def evidence(answer: Answer, image: Array) -> Answer:
            is_found = np.isin(self.classes, [found.label for found in answer.found])
            scores = patch_attributions(encoded.encoder, self.evidence_weights(is_found), image)
            return replace(answer, maps=scores[None])

        return list(map(evidence, answers, encoded.images.read()))

    def evidence_weights(self, is_found: Array) -> Floats:
        """Return the features' weights in an answer's lead over the other classes."""
        return np.asarray(self.head.W[is_found].sum(axis=0) - self.head.W[~is_found].mean(axis=0))

    def arrays(self) -> dict[str, Array]:
        localiser = self.localiser.arrays() if self.localiser else {}
        return self.head.arrays() | localiser | part_names(head=self.kind)

    def to_onnx(self, encoded: EncodedTensors) -> dict[str, OnnxOutput]:
        X = encoded.features
        count = len(self.classes)
        outputs = {}
        if self.localiser:
            scores = traced(self.localiser.scores, encoded.patches.vectors)
            X = concatenated([X, scores.max(axis=0, keepdims=True)])
            if self.localises:
                maps = scores.T.reshape(1, count, encoded.patches.rows, -1)
                outputs["maps"] = OnnxOutput(maps, (1, count, "rows", "columns"))
        probabilities = self._probabilities_onnx(traced(self.head.scores, X))
        return {"probabilities": OnnxOutput(probabilities, (1, count))} | outputs

    def _is_marked(self, labels: list[str]) -> Array:
        assert self.localiser
        return np.asarray(np.isin(self.classes, labels) & self.localiser.is_marked)

    def _with_positions(self, answer: Answer, maps: Floats, size: Size) -> Answer:
        def located(found: Found) -> Found:
            own = maps[self._is_marked([found.label])]
            return Found(found.label, found.confidence, *peak(own[0], size)) if len(own) else found

        assert isinstance(answer, LinearAnswer)
        shown = self._is_marked(answer.words) if self.localises else None
        found = list(map(located, answer.found))
        return replace(answer, found=found, maps=maps, size=size, shown_maps=shown)
