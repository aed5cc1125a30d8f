"""A part passes unless it is odd, or plainly has a known defect."""

from collections import ChainMap
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, sigmoid, top_indices
from selftaught.core.model_parts import part_names
from selftaught.core.onnx_tensor import Tensor
from selftaught.evaluation.statistics import auroc
from selftaught.features.patch_grid import PatchGrid, pool_patches
from selftaught.io.images.packing import unpack
from selftaught.method.softmax import Softmax, softmax_rows
from selftaught.tasks.anomaly.global_layout import SIDE, LayoutModel, layout_of, layout_score
from selftaught.tasks.anomaly.memory_bank import MemoryBank, image_score
from selftaught.tasks.answer import Answer, Decision, Found, Size, peak, top_two
from selftaught.tasks.predictor import EncodedImages, EncodedTensors, OnnxOutput, Predictor

ODD = "_odd"
STEEPNESS = 12  # of the chance of a defect, in the logarithm of oddness over its limit
NEVER = 1e9
# Saved models rely on these: changing one needs a new kind of part.
NAMED, LIKEST = 16, 2  # of so many oddest places, so many speak for a class
REASONS = "spot", "colour", "whole"
TINT_NOISE = 0.02  # added to the gap between two tints, so that smaller ones hardly count
SAVED = "normal", "odd", "limit", "spots", "likeness", "things", "promised"


@dataclass(frozen=True)
class Product:
    """One kind of part, or one view of it, with its own idea of what is usual."""

    centre: Floats  # of its layouts' cells, of unit length
    offsets: Floats  # for each reason, the oddness is exp(offset) × score^power
    powers: Floats
    lead: float  # by which a defect's score must pass the normal class's, to reject on its own
    whole: LayoutModel | None  # format 3 has none

    def score(self, look: "AnomalyMaps", cells: Floats) -> tuple[Floats, Floats]:
        """The oddness for each reason, and the map of the highest."""
        oddness = np.exp(self.offsets) * look.scores(cells) ** self.powers
        spread = pool_patches(np.sqrt(cells + 1e-6).reshape(SIDE, SIDE, 1), look.spots.shape)[
            ..., 0
        ]
        spread = spread * look.spots + 1e-9  # the cells alone are too coarse to point with
        maps, top = (
            (look.spots, look.tints, spread * layout_score(cells) / spread.max()),
            oddness.argmax(),
        )
        heights = np.exp(self.offsets[top]) * maps[top] ** self.powers[top]
        return oddness.astype(np.float32), heights.astype(np.float32)

    def arrays(self, prefix: str) -> dict[str, Array]:
        own = {name: value for name, value in vars(self).items() if name != "whole"}
        own |= vars(self.whole) if self.whole else {}
        return {prefix + name: np.asarray(value) for name, value in own.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], prefix: str) -> Self:
        own = {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
        whole = LayoutModel(*(own[f.name] for f in fields(LayoutModel))) if "axes" in own else None
        return cls(own["centre"], own["offsets"], own["powers"], float(own["lead"]), whole)


class AnomalyMaps(NamedTuple):
    """At one image, before any scale or limit."""

    spots: Floats  # two maps
    tints: Floats
    layout: Floats
    oddest: Floats  # its oddest places' vectors, the oddest first
    cast: Floats

    @classmethod
    def at(
        cls,
        banks: Sequence[MemoryBank],
        local: PatchGrid,
        image: Array,
        without: Sequence[Array] = (),
    ) -> Self:
        """`without` are training images whose things are left out."""
        maps = [bank.maps(local, image, without) for bank in banks]
        spots = np.mean([own for own, _ in maps], axis=0)
        layout = layout_of(local, banks[0].heeded(local.shape))
        return cls(
            spots,
            maps[0][1] + TINT_NOISE,
            layout,
            local.vectors[most_anomalous_patches(spots)],
            colour_cast(image),
        )

    def scores(self, cells: Floats) -> Floats:
        """For each reason."""
        return np.array([image_score(self.spots), image_score(self.tints), layout_score(cells)])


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
    classes: Array
    banks: Sequence[MemoryBank]  # of good parts. Their mean counts
    products: Sequence[Product]
    names: Softmax  # of the features and the cast. A class without labels has a bias of −NEVER
    normal: int  # the places of two of the classes
    odd: int
    oddness_limit: float
    spots: Floats  # of the labeled defects
    likeness: float  # the cosine to one of those, below which a defect is of a new kind
    things: int  # the different good parts that set the limit, of the product with the fewest
    promised: float  # the share of good parts that it rejects, at most
    place_names: Softmax | None = None  # format 3 names single places, in the cast's stead
    kind, spare_folders = "inspection", (ODD,)

    @property
    def needs_patches(self) -> bool:
        return True

    @property
    def limit(self) -> float:
        return self.oddness_limit

    def columns(self, details: bool) -> tuple[str, ...]:
        return (*super().columns(details), "reason") if details else super().columns(details)

    def answers(self, seen: EncodedImages) -> list[Answer]:
        looks = (AnomalyMaps.at(self.banks, local, image) for local, image in seen.places())
        return list(map(self._answer, looks, seen.features, seen.named("spot"), seen.sizes))

    def judged(self, look: AnomalyMaps) -> tuple[Product, Floats, Floats]:
        """Its product, its oddness for each reason, and the map of the highest."""
        product = self.products[nearest_product([p.centre for p in self.products], look.layout)]
        cells = product.whole.cells(look.layout) if product.whole else np.ones(SIDE**2)
        return product, *product.score(look, cells)

    def _answer(self, look: AnomalyMaps, features: Floats, spot: Floats, size: Size) -> Answer:
        product, oddness, heights = self.judged(look)
        more = look.cast
        if self.place_names:
            more = np.sort(self.place_names.scores(look.oddest), axis=0)[-LIKEST:].mean(axis=0)
        is_known = (self.spots @ spot).max(initial=-1, keepdims=True) >= self.likeness
        scores, top_indices = (
            self.names.scores(np.append(features, more)[None]),
            oddness.max(keepdims=True),
        )
        (answer,) = self._answers_from(self.decided(scores, top_indices, product.lead, is_known))
        return replace(
            answer,
            found=[Found(answer.label, answer.confidence, *peak(heights, size))],
            anomaly_score=top_indices.item(),
            cause=REASONS[oddness.argmax()],
            maps=heights[None],
            size=size,
        )

    def answers_from(self, probabilities: Floats) -> list[Answer]:
        return [*self._answers_from(probabilities)]

    def _answers_from(self, probabilities: Floats) -> Iterator[AnomalyAnswer]:
        for fields_ in top_two(probabilities, self.classes):
            answer = AnomalyAnswer(*fields_, threshold=self.limit)
            answer.is_rejected = bool(answer.label != self.classes[self.normal])
            yield answer

    def decided(
        self, scores: Floats, oddness: Floats, lead: Floats | float, is_known: Array
    ) -> Floats:
        """Probabilities whose highest is the answer."""
        defects = np.where(np.arange(scores.shape[1]) == self.normal, -NEVER, scores)
        excess = np.maximum(
            STEEPNESS * np.log(oddness / self.limit),
            defect_margins(scores, self.normal) - lead,
        )
        shares = np.where(
            is_known[:, None], softmax_rows(defects), np.arange(scores.shape[1]) == self.odd
        )
        chance = sigmoid(excess.copy())
        probabilities = shares * chance[:, None]
        # A rejected part is never called good, however its chance is divided among the defects.
        most = np.where(excess > 0, 0.99 * probabilities.max(axis=1), 1)
        probabilities[:, self.normal] = np.minimum(1 - chance + 1e-6, most)
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True), np.float32)

    def unknown_classes(self, names: Collection[str]) -> list[str]:
        """None: for a defect that it has no name for, `_odd` is the right answer."""
        return []

    def flagged(self, answers: list[Answer], is_unfamiliar: Array) -> list[Answer]:
        """As they are: an image that is out of distribution is an anomaly, and is rejected."""
        return answers

    def flag_onnx(self, is_unfamiliar: Callable[[], Tensor]) -> dict[str, OnnxOutput]:
        return {}

    def arrays(self) -> dict[str, Array]:
        banks = (bank.arrays(f"good_{number}_") for number, bank in enumerate(self.banks))
        own = {f"inspection_{name}": np.asarray(getattr(self, name)) for name in SAVED}
        if self.place_names:
            own |= {"place_W": self.place_names.W, "place_b": self.place_names.b}
        parts = part_names(head=self.kind, mapper="good_parts")
        products = (each.arrays(f"product_{n}_") for n, each in enumerate(self.products))
        return dict(ChainMap(*banks, *products)) | own | self.names.arrays() | parts

    def to_onnx(self, seen: EncodedTensors) -> dict[str, OnnxOutput]:
        from selftaught.tasks.anomaly.predictor_onnx import outputs

        return outputs(self, seen)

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
    def prefixes(part: str, name: str) -> list[str]:
        count = sum(key.startswith(part) and key.endswith(name) for key in arrays)
        return [f"{part}_{number}_" for number in range(max(1, count))]

    banks = [MemoryBank.from_arrays(arrays, prefix) for prefix in prefixes("good", "_blur")]
    products = [Product.from_arrays(arrays, prefix) for prefix in prefixes("product", "_centre")]
    own = (arrays[f"inspection_{name}"] for name in SAVED)
    values: list[Any] = [x if x.ndim else x.item() for x in own]
    values += [Softmax(arrays["place_W"], arrays["place_b"])] if "place_W" in arrays else []
    classes, names = arrays["classes"].astype(str), Softmax.from_arrays(arrays)
    return AnomalyDetector(classes, banks, products, names, *values)


def colour_cast(image: Array) -> Floats:
    """The mean colour of each quarter."""
    return pool_patches(unpack(image), (2, 2)).ravel() / 255


def nearest_product(centres: Sequence[Floats], layout: Floats) -> int:
    return int(np.argmax(np.array(centres) @ layout.mean(axis=0)))


def most_anomalous_patches(oddness: Floats) -> Integers:
    """Always NAMED of them: a smaller map's are repeated."""
    return np.resize(top_indices(oddness.ravel(), NAMED), NAMED)


def defect_margins(scores: Floats, normal: int) -> Floats:
    """Of the likeliest defect over the normal class."""
    return np.asarray(np.delete(scores, normal, axis=1).max(axis=1) - scores[:, normal])
