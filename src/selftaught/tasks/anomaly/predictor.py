"""The anomaly detector's decision: a part passes unless its anomaly score is above the threshold,
or it plainly has a known defect."""

from collections import ChainMap
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any, Self

import numpy as np

from selftaught.core.arrays import Array, Floats, sigmoid, unit_length
from selftaught.core.model_parts import part_names
from selftaught.core.onnx_tensor import Tensor, concatenated, traced
from selftaught.evaluation.statistics import auroc
from selftaught.method.softmax import Softmax, softmax_rows
from selftaught.tasks.anomaly.global_layout import SIDE
from selftaught.tasks.anomaly.memory_bank import MemoryBank
from selftaught.tasks.anomaly.scoring import REASONS, AnomalyMaps, Product, nearest_product, spot_of
from selftaught.tasks.anomaly.scoring_onnx import scores_onnx
from selftaught.tasks.answer import Answer, Decision, Found, Size, peak, top_two
from selftaught.tasks.predictor import EncodedImages, EncodedTensors, OnnxOutput, Predictor

ODD = "_odd"  # the class of a defect that has no name
STEEPNESS = 12  # of the chance of a defect, in the logarithm of the anomaly score over its limit
NEVER = 1e9  # a score or a margin that nothing reaches
# Saved models rely on these.
WHOLE_WEIGHT = 0.25  # of the whole image's features in naming a defect. The spot's is 1
VOTING_PATCHES = 2  # format 3 names a defect by so many patches
# The stored name of each plain field of the detector, after `inspection_`.
STORED_NAMES = {
    "normal": "normal",
    "odd": "odd",
    "limit": "limit",
    "defect_spots": "spots",
    "min_similarity": "likeness",
    "n_groups": "things",
    "promised": "promised",
    "has_pile_spot": "pile_spot",
}


@dataclass
class AnomalyAnswer(Answer):
    """It passes or rejects the part, and finds the most anomalous position either way."""

    anomaly_score: float | None = None  # None for an answer that is known only by probabilities
    threshold: float = 1  # the score above which a part is rejected
    is_rejected: bool = False
    cause: str = ""  # one of REASONS: the score that is highest

    @property
    def oddness(self) -> float | None:
        return self.anomaly_score

    @property
    def reason(self) -> str:
        return self.cause if self.is_rejected else ""

    def record_cells(self) -> dict[str, str]:
        return super().record_cells() | {"oddness": f"{self.anomaly_score:.4f}"}

    def decision(self, min_confidence: float) -> Decision:
        """A reject stays one, however unsure its name."""
        return Decision.REJECT if self.is_rejected else Decision.PASS

    def sorting(self, min_confidence: float) -> tuple[list[str], str | None]:
        """The threshold has decided whether a part passes. Only a defect's name is in doubt."""
        if self.is_rejected and self.confidence < min_confidence:
            return [], ODD
        return [self.label], None

    @property
    def rings(self) -> list[Found]:
        return self.found if self.is_rejected else []

    def heat_map(self) -> tuple[Floats, str]:
        assert self.maps is not None
        return self.maps[0] / (2 * self.threshold), f"limit {self.threshold:.3g}"

    @property
    def caption(self) -> str:
        return f"oddness {self.anomaly_score:.3f}\n{super().caption}"


@dataclass(frozen=True)
class AnomalyDetector(Predictor):
    """Scores an image against memory banks of good parts, and names a rejected part's defect."""

    classes: Array
    banks: Sequence[MemoryBank]  # of good parts. Their mean counts
    products: Sequence[Product]
    # Over `naming_features` and the colour cast. A class without labels has a bias of −NEVER.
    classifier: Softmax
    normal: int  # the indices of two of the classes
    odd: int
    limit: float  # the threshold on the anomaly score
    defect_spots: Floats  # (labeled defects, depth)
    min_similarity: float  # the cosine to one of those, below which a defect is of a new kind
    n_groups: int  # the different good parts that set the limit, of the product with the fewest
    promised: float  # the share of good parts that it rejects, at most
    has_pile_spot: bool = False  # formats 3 and 4 name by the encoder's features, with its spot
    patch_classifier: Softmax | None = None  # format 3 names single patches, in the cast's stead
    kind = "inspection"
    spare_folders = (ODD,)

    @property
    def needs_patches(self) -> bool:
        return True

    def columns(self, details: bool) -> tuple[str, ...]:
        return (*super().columns(details), "reason") if details else super().columns(details)

    def answers(self, encoded: EncodedImages) -> list[Answer]:
        maps = (AnomalyMaps.at(self.banks, local, image) for local, image in encoded.patches())
        return list(map(partial(self._answer, encoded), count(), maps))

    def scored(self, maps: AnomalyMaps) -> tuple[Product, Floats, Floats]:
        """Return an image's product, its anomaly score for each reason, and the highest's map."""
        centres = [product.centre for product in self.products]
        product = self.products[nearest_product(centres, maps.layout)]
        model = product.layout_model
        cells = model.cells(maps.layout) if model else np.ones(SIDE**2)
        return product, *product.score(maps, cells)

    def _answer(self, encoded: EncodedImages, index: int, maps: AnomalyMaps) -> Answer:
        product, by_reason, heights = self.scored(maps)
        size = encoded.sizes[index]
        if self.has_pile_spot:
            features, spot = encoded.features[index], encoded.named("spot")[index]
        else:
            spot = spot_of(maps.top_patches, maps.top_scores, self.banks[0].centre)
            features = naming_features(encoded.named("whole")[index][None], spot[None])
        extra = maps.cast
        if self.patch_classifier:
            votes = np.sort(self.patch_classifier.scores(maps.top_patches), axis=0)
            extra = votes[-VOTING_PATCHES:].mean(axis=0)
        similarity = (self.defect_spots @ spot).max(initial=-1, keepdims=True)
        is_known = similarity >= self.min_similarity
        scores = self.classifier.scores(np.append(features, extra)[None])
        anomaly_score = by_reason.max(keepdims=True)
        (answer,) = self._answers_from(self.decided(scores, anomaly_score, product.lead, is_known))
        return replace(
            answer,
            found=[Found(answer.label, answer.confidence, *peak(heights, size))],
            anomaly_score=anomaly_score.item(),
            cause=REASONS[by_reason.argmax()],
            maps=heights[None],
            size=size,
        )

    def answers_from(self, probabilities: Floats) -> list[Answer]:
        return [*self._answers_from(probabilities)]

    def _answers_from(self, probabilities: Floats) -> Iterator[AnomalyAnswer]:
        for fields in top_two(probabilities, self.classes):
            answer = AnomalyAnswer(*fields, threshold=self.limit)
            answer.is_rejected = bool(answer.label != self.classes[self.normal])
            yield answer

    def decided(
        self, scores: Floats, anomaly_scores: Floats, lead: Floats | float, is_known: Array
    ) -> Floats:
        """Return probabilities (images, classes) whose highest is the answer.

        `scores` (images, classes) are the classifier's, and `lead` is as in `Product`. `is_known`
        says which images' spots are like a labeled defect's.
        """
        labels = np.arange(len(self.classes))
        is_normal = labels == self.normal
        log_odds = np.maximum(
            STEEPNESS * np.log(anomaly_scores / self.limit),
            defect_margins(scores, self.normal, len(labels)) - lead,
        )
        chance = sigmoid(log_odds.copy())  # of any defect
        named = softmax_rows(np.where(is_normal, -NEVER, scores))
        defects = np.where(is_known[:, None], named, labels == self.odd) * chance[:, None]
        # A rejected part is never called good, however its chance is divided among the defects.
        ceiling = np.where(log_odds > 0, 0.99 * defects.max(axis=1), 1)
        good = np.minimum(1 - chance + 1e-6, ceiling)
        weights = np.where(is_normal, good[:, None], defects)
        probabilities: Floats = weights / weights.sum(axis=1, keepdims=True)
        return probabilities.astype(np.float32)

    def unknown_classes(self, names: Collection[str]) -> list[str]:
        """There are none: for a defect that it has no name for, `_odd` is the right answer."""
        return []

    def flagged(self, answers: list[Answer], is_unfamiliar: Array) -> list[Answer]:
        """Flag nothing: an image that is out of distribution is an anomaly, and is rejected."""
        return answers

    def flag_onnx(self, is_unfamiliar: Callable[[], Tensor]) -> dict[str, OnnxOutput]:
        return {}

    def arrays(self) -> dict[str, Array]:
        banks = (bank.arrays(f"good_{number}_") for number, bank in enumerate(self.banks))
        own = {
            f"inspection_{stored}": np.asarray(getattr(self, name))
            for name, stored in STORED_NAMES.items()
        }
        if self.patch_classifier:
            own |= {"place_W": self.patch_classifier.W, "place_b": self.patch_classifier.b}
        parts = part_names(head=self.kind, mapper="good_parts")
        products = (each.arrays(f"product_{n}_") for n, each in enumerate(self.products))
        return dict(ChainMap(*banks, *products)) | own | self.classifier.arrays() | parts

    def to_onnx(self, encoded: EncodedTensors) -> dict[str, OnnxOutput]:
        found = scores_onnx(self.banks, self.products, encoded.patches, encoded.pixels)
        if self.has_pile_spot:
            features, spot = encoded.features, encoded.named["spot"]
        else:
            spot = traced(spot_of, found.top_patches, found.top_scores, self.banks[0].centre)[None]
            features = traced(naming_features, encoded.named["whole"], spot)
        extra = found.cast
        if self.patch_classifier:
            votes, _ = traced(self.patch_classifier.scores, found.top_patches).T.top_k(
                VOTING_PATCHES
            )
            extra = votes.mean(axis=1)[None]
        similarity = extra.constant(np.full(1, -1.0))
        if len(self.defect_spots):
            similarity = (spot @ self.defect_spots.T).max(axis=1)
        is_known = similarity >= self.min_similarity
        scores = traced(self.classifier.scores, concatenated([features, extra]))
        anomaly_score = found.by_reason.max(axis=0, keepdims=True)
        probabilities = traced(self.decided, scores, anomaly_score, found.lead, is_known)
        return {
            "probabilities": OnnxOutput(probabilities, (1, len(self.classes))),
            "oddness": OnnxOutput(anomaly_score, (1,)),
            "oddness_map": OnnxOutput(found.heights, (1, "rows", "columns")),
            "oddness_by_reason": OnnxOutput(found.by_reason[None], (1, len(REASONS))),
        }

    def from_onnx(self, outputs: Mapping[str, Array], size: Size) -> Answer:
        (answer,) = self._answers_from(outputs["probabilities"])
        return replace(answer, anomaly_score=outputs["oddness"].item())

    def ranking_agreement(self, own: Sequence[Answer], exported: Sequence[Answer]) -> float | None:
        is_past = np.array([(answer.oddness or 0) > self.limit for answer in own])
        scores = np.array([answer.oddness for answer in exported])
        return auroc(scores, is_past) if len(set(is_past)) > 1 else None

    def about(self) -> dict[str, Any]:
        return {
            "normal_class": str(self.classes[self.normal]),
            "oddness_limit": self.limit,
            "reasons": REASONS,
        }

    def forgetting(self) -> Self:
        return replace(self, banks=[bank.forgetting() for bank in self.banks])


def saved(arrays: dict[str, Array]) -> AnomalyDetector:
    """Restore the detector from a model file's arrays."""

    def prefixes(part: str, name: str) -> list[str]:
        found = sum(key.startswith(part) and key.endswith(name) for key in arrays)
        return [f"{part}_{number}_" for number in range(max(1, found))]

    banks = [MemoryBank.from_arrays(arrays, prefix) for prefix in prefixes("good", "_blur")]
    products = [Product.from_arrays(arrays, prefix) for prefix in prefixes("product", "_centre")]
    values: dict[str, Any] = {}
    for name, stored in STORED_NAMES.items():
        array = arrays[f"inspection_{stored}"]
        values[name] = array if array.ndim else array.item()
    if "place_W" in arrays:
        values["patch_classifier"] = Softmax(arrays["place_W"], arrays["place_b"])
    classes = arrays["classes"].astype(str)
    return AnomalyDetector(classes, banks, products, Softmax.from_arrays(arrays), **values)


def naming_features(whole: Floats, spots: Floats) -> Floats:
    """Return what names a defect (images, features): the whole images' features, and their
    spots."""
    return np.hstack([WHOLE_WEIGHT * unit_length(whole), spots])


def defect_margins(scores: Floats, normal: int, classes: int) -> Floats:
    """Return by how much (images,) the likeliest defect's score passes the normal class's."""
    defects = np.where(np.arange(classes) == normal, -np.inf, scores)
    margins: Floats = defects.max(axis=1) - scores[:, normal]
    return margins
