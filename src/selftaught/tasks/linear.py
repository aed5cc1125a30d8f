"""A predictor whose scores are a weighted sum of the features, and of what a finder found."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from selftaught.backbone.tensors import Tensor, joined
from selftaught.core.arrays import Array, Floats, sigmoid
from selftaught.core.parts import named
from selftaught.features.encoder import Encoder
from selftaught.features.evidence import scores_by_place
from selftaught.features.local import blurred
from selftaught.features.tokens import Tokens
from selftaught.heads.finder import Finder
from selftaught.heads.softmax import Softmax
from selftaught.tasks.answer import Answer, Found, Size, peak
from selftaught.tasks.predictor import Output, Predictor, Seen, SeenTwin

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
class Linear(Predictor):
    classes: Array
    head: Softmax  # over the features, and then the finder's level for each class
    finder: Finder | None

    @property
    def reads_places(self) -> bool:
        return self.finder is not None

    @property
    def says_where(self) -> bool:
        return bool(self.finder and self.finder.is_marked.any())

    @abstractmethod
    def probabilities(self, X: Floats) -> Floats: ...

    @abstractmethod
    def _probabilities_twin(self, scores: Tensor) -> Tensor: ...

    def answers(self, seen: Seen) -> list[Answer]:
        if not (finder := self.finder):
            return self.worded(self.probabilities(seen.features))
        maps = [finder.maps(local) for local, _ in seen.places()]
        X = np.hstack([seen.features, list(map(finder.levels, maps))], dtype=np.float32)
        return list(map(self._placed, self.worded(self.probabilities(X)), maps, seen.sizes))

    def has_maps(self, encoder: Encoder) -> bool:
        return self.says_where or isinstance(encoder.source, Tokens)

    def mapped(self, answers: list[Answer], seen: Seen) -> list[Answer]:
        if self.says_where:
            return answers

        def evidence(answer: Answer, image: Array) -> Answer:
            is_found = np.isin(self.classes, [found.label for found in answer.found])
            scores = scores_by_place(seen.encoder, self.speaking_for(is_found), image)
            return replace(answer, maps=scores[None])

        return list(map(evidence, answers, seen.images.read()))

    def speaking_for(self, is_found: Array) -> Floats:
        """The features' weights in an answer's lead over the other classes."""
        return np.asarray(self.head.W[is_found].sum(axis=0) - self.head.W[~is_found].mean(axis=0))

    def arrays(self) -> dict[str, Array]:
        finder = self.finder.arrays() if self.finder else {}
        return self.head.arrays() | finder | named(head=self.kind)

    def twin(self, seen: SeenTwin) -> dict[str, Output]:
        X, count, found = seen.features, len(self.classes), {}
        if finder := self.finder:
            maps = (seen.places.vectors @ finder.W.T + finder.b).transpose()
            X, maps = (
                joined([X, maps.reduce("Max").transpose()]),
                maps.reshape(1, count, seen.places.rows, -1),
            )
            found = {"maps": Output(maps, (1, count, "rows", "columns"))} if self.says_where else {}
        probabilities = self._probabilities_twin(X @ self.head.W.T + self.head.b)
        return {"probabilities": Output(probabilities, (1, count))} | found

    def _is_marked(self, labels: list[str]) -> Array:
        assert self.finder
        return np.asarray(np.isin(self.classes, labels) & self.finder.is_marked)

    def _placed(self, answer: Answer, maps: Floats, size: Size) -> Answer:
        def placed(found: Found) -> Found:
            own = maps[self._is_marked([found.label])]
            return Found(found.label, found.confidence, *(peak(own[0], size) if len(own) else ()))

        assert isinstance(answer, LinearAnswer)
        shown = self._is_marked(answer.words) if self.says_where else None
        found = list(map(placed, answer.found))
        return replace(answer, found=found, maps=maps, size=size, shown_maps=shown)
