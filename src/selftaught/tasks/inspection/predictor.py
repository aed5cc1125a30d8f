"""A part passes unless it is odd, or plainly has a known defect."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, sigmoid
from selftaught.core.parts import named
from selftaught.features.bank import Bank, image_oddness
from selftaught.features.local import Local, highest
from selftaught.heads.softmax import Softmax, normalised
from selftaught.tasks.answer import Answer, Found, Size, likeliest, peak
from selftaught.tasks.predictor import Output, Predictor, Seen, SeenTwin

ODD = "_odd"
STEEPNESS = 12  # of the chance of a defect, in the logarithm of oddness over its limit
NEVER = 1e9
# Saved models rely on these: changing one needs a new kind of part.
NAMED, LIKEST = 16, 2  # of so many oddest places, so many speak for a class
SAVED = "normal", "odd", "limit", "lead", "spots", "likeness", "things", "promised"


@dataclass(frozen=True)
class Inspector(Predictor):
    classes: Array
    banks: Sequence[Bank]  # of good parts. Their mean counts
    place_names: Softmax  # for a single place, each class's lead over the normal one
    names: Softmax  # from the features and those leads. A class without labels has a bias of −NEVER
    normal: int  # the places of two of the classes
    odd: int
    oddness_limit: float
    lead: float  # by which a defect's score must pass the normal class's, to reject on its own
    spots: Floats  # of the labeled defects
    likeness: float  # the cosine to one of those, below which a defect is of a new kind
    things: int  # the different good parts that set the limit
    promised: float  # the share of good parts that it rejects, at most
    kind, doubtful, tells_strangers = "inspection", ODD, True

    @property
    def reads_places(self) -> bool:
        return True

    @property
    def limit(self) -> float:
        return self.oddness_limit

    def answers(self, seen: Seen) -> list[Answer]:
        maps, levels = [], []
        for local, image in seen.places():
            maps.append(mean_oddness(self.banks, local, image))
            levels.append(likest(self.place_names.scores(local.vectors[oddest_places(maps[-1])]).T))
        scores = self.names.scores(np.hstack([seen.features, levels], dtype=np.float32))
        oddness = np.array(list(map(image_oddness, maps)), np.float32)
        is_known = (seen.named("spot") @ self.spots.T).max(axis=1, initial=-1) >= self.likeness
        plain = self.worded(self.decided(scores, oddness, is_known))
        return [
            answer._replace(
                found=[Found(answer.label, answer.confidence, *peak(own, size))],
                oddness=level,
                maps=own[None],
                size=size,
            )
            for answer, level, own, size in zip(
                plain, oddness.tolist(), maps, seen.sizes, strict=True
            )
        ]

    def worded(self, probabilities: Floats) -> list[Answer]:
        return likeliest(probabilities, self.classes)

    def decided(self, scores: Floats, oddness: Floats, is_known: Array) -> Floats:
        """Probabilities whose highest is the answer."""
        defects = np.where(np.arange(scores.shape[1]) == self.normal, -NEVER, scores)
        excess = np.maximum(
            STEEPNESS * np.log(oddness / self.limit),
            leads(scores, self.normal) - self.lead,
        )
        shares = np.where(
            is_known[:, None], normalised(defects), np.arange(scores.shape[1]) == self.odd
        )
        chance = sigmoid(excess.copy())
        probabilities = shares * chance[:, None]
        # A rejected part is never called good, however its chance is divided among the defects.
        most = np.where(excess > 0, 0.99 * probabilities.max(axis=1), 1)
        probabilities[:, self.normal] = np.minimum(1 - chance + 1e-6, most)
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True), np.float32)

    def is_sure(self, found: Found, min_confidence: float) -> bool:
        """The limit has decided whether a part passes. Only a defect's name is in doubt."""
        return found.label == self.classes[self.normal] or found.confidence >= min_confidence

    def ringed(self, answer: Answer) -> list[Found]:
        return [found for found in answer.found if found.label != self.classes[self.normal]]

    def heat(self, answer: Answer) -> tuple[Floats, str]:
        assert answer.maps is not None
        return answer.maps[0] / (2 * self.limit), f"limit {self.limit:.3f}"

    def arrays(self) -> dict[str, Array]:
        banks = (bank.arrays(f"good_{number}_") for number, bank in enumerate(self.banks))
        own = {f"inspection_{name}": np.asarray(getattr(self, name)) for name in SAVED}
        own |= {"place_W": self.place_names.W, "place_b": self.place_names.b}
        parts = named(head=self.kind, mapper="good_parts")
        return dict(ChainMap(*banks)) | own | self.names.arrays() | parts

    def twin(self, seen: SeenTwin) -> dict[str, Output]:
        from selftaught.tasks.inspection.twin import outputs

        return outputs(self, seen)

    def from_twin(self, outputs: Mapping[str, Array], size: Size) -> Answer:
        return super().from_twin(outputs, size)._replace(oddness=outputs["oddness"].item())

    def about(self) -> dict[str, Any]:
        return {"normal_class": str(self.classes[self.normal]), "oddness_limit": self.limit}

    def forgetting(self) -> Self:
        return replace(self, banks=[bank.forgetting() for bank in self.banks])


def saved(arrays: dict[str, Array]) -> Inspector:
    count = max(1, sum(name.startswith("good_") and name.endswith("_blur") for name in arrays))
    banks = [Bank.from_arrays(arrays, f"good_{number}_") for number in range(count)]
    names = Softmax(arrays["place_W"], arrays["place_b"]), Softmax.from_arrays(arrays)
    own = (arrays[f"inspection_{name}"] for name in SAVED)
    values: list[Any] = [x if x.ndim else x.item() for x in own]
    return Inspector(arrays["classes"].astype(str), banks, *names, *values)


def mean_oddness(
    banks: Sequence[Bank], local: Local, image: Array, without: Sequence[Array] = ()
) -> Floats:
    """A map. `without` are training images whose groups are left out."""
    return np.asarray(np.mean([bank.oddness(local, image, without) for bank in banks], axis=0))


def oddest_places(oddness: Floats) -> Integers:
    """Always NAMED of them: a smaller map's are repeated."""
    return np.resize(highest(oddness.ravel(), NAMED), NAMED)


def likest(leads: Floats) -> Floats:
    """A class's level, from its leads at those places along the last axis."""
    return np.asarray(np.sort(leads)[..., -LIKEST:].mean(axis=-1))


def leads(scores: Floats, normal: int) -> Floats:
    """Of the likeliest defect over the normal class."""
    return np.asarray(np.delete(scores, normal, axis=1).max(axis=1) - scores[:, normal])
