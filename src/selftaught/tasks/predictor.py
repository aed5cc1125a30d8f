"""The part of a model that turns what was seen of an image into an answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from selftaught.backbone.tensors import Tensor
from selftaught.compute.blocks import LOCAL, Rows
from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.progress import reported
from selftaught.features.encoder import Encoder
from selftaught.features.local import Local
from selftaught.features.store import BLOCK_ROWS, FeatureStore
from selftaught.features.twins import Places
from selftaught.pixels.packing import unpack
from selftaught.tasks.answer import Answer, Found, Size

UNSURE = "_unsure"
DETAILS = "label", "confidence", "runner_up", "runner_up_confidence", "unfamiliar"


@dataclass(frozen=True)
class Seen:
    """Of a few images."""

    encoder: Encoder
    features: Floats
    images: Rows
    sizes: Sequence[Size]  # of their pictures

    def named(self, name: str) -> Floats:
        return self.encoder.named(self.features)[name]

    def places(self) -> Iterator[tuple[Local, Array]]:
        """Each image's patches, with the image."""
        return ((self.encoder.local(image), image) for image in self.images.read())


class SeenTwin(NamedTuple):
    """The same of one image, in an ONNX graph."""

    features: Tensor
    named: Mapping[str, Tensor]
    places: Places
    pixels: Tensor  # (channels, height, width), from 0 to 255


class Output(NamedTuple):
    tensor: Tensor
    shape: tuple[int | str, ...]
    kind: type = np.float32


class Predictor(ABC):
    kind: ClassVar[str]  # of its head, in a model file
    doubtful: ClassVar[str] = UNSURE  # the folder for an answer that is not sure enough
    tells_strangers: ClassVar[bool] = False  # by its own answers, so none is flagged unfamiliar
    finds_several: ClassVar[bool] = False  # classes on one image, so labels may name several
    sorts: ClassVar[bool] = True  # whether its answers name a folder
    classes: Array  # their names, as text

    @property
    @abstractmethod
    def reads_places(self) -> bool:
        """Whether it needs more of an image than its features."""

    @property
    def says_where(self) -> bool:
        return self.reads_places

    @property
    def limit(self) -> float:
        """The oddness above which it rejects an image."""
        return np.inf

    @property
    def details(self) -> tuple[str, ...]:
        """The columns that it adds to `predict --details`."""
        return ("oddness", "x", "y") if self.says_where else ()

    def columns(self, details: bool) -> tuple[str, ...]:
        """Of `predict`, after the file's."""
        return DETAILS + self.details if details else ("label", "confidence", "unfamiliar")

    def rows(self, answer: Answer, details: bool) -> Iterator[Sequence[object]]:
        if not details:  # millions of rows may come this way
            return ((each.label, each.confidence, answer.unfamiliar) for each in answer.found)
        return ([row[name] for name in self.columns(details)] for row in answer.rows())

    @abstractmethod
    def answers(self, seen: Seen) -> list[Answer]: ...

    @abstractmethod
    def worded(self, probabilities: Floats) -> list[Answer]:
        """As much of the answers as their probabilities tell, or what `Fitted` has instead."""

    def predictions(self, answers: Sequence[Answer]) -> Array:
        """What `Model.predict` gives."""
        return np.array([answer.label for answer in answers], self.classes.dtype)

    def is_sure(self, found: Found, min_confidence: float) -> bool:
        return found.confidence >= min_confidence

    def rejects(self, answer: Answer) -> bool:
        """Only a predictor with a normal class ever does."""
        return bool(answer.label != self.about().get("normal_class", answer.label))

    def has_maps(self, encoder: Encoder) -> bool:
        return self.says_where

    def mapped(self, answers: list[Answer], seen: Seen) -> list[Answer]:
        """With maps, where those are worked out only on request."""
        return answers

    def ringed(self, answer: Answer) -> list[Found]:
        """What its map points at."""
        return [found for found in answer.found if found.x is not None]

    @abstractmethod
    def heat(self, answer: Answer) -> tuple[Floats, str]:
        """Its map, from 0 to 1, and what a half stands for, if it has a scale."""

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """For the model file, with the name of its kind."""

    @abstractmethod
    def twin(self, seen: SeenTwin) -> dict[str, Output]:
        """`answers` in ONNX. A test holds the two together."""

    def from_twin(self, outputs: Mapping[str, Array], size: Size) -> Answer:
        """The answer that an ONNX file's outputs amount to."""
        return self.worded(outputs["probabilities"])[0]

    def difference(self, one: Answer, other: Answer) -> float:
        """From 0 to 1."""
        return float(np.abs(one.probabilities - other.probabilities).max())

    def about(self) -> dict[str, Any]:
        """For an ONNX file's metadata."""
        return {}

    def forgetting(self) -> Self:
        """To which its own training images are new, as they are to an ONNX file."""
        return self


def stored_answers(
    predictor: Predictor, store: FeatureStore, rows: Integers, sizes: Sequence[Size] = ()
) -> list[Answer]:
    """Without maps. Without the pictures' `sizes`, places are in the stored images' pixels."""
    features, images = store.of(rows), store.images.pixels[rows]

    def answers(block: Rows) -> list[Answer]:
        places = block.read()
        own, known = images[places], [sizes[place] for place in places] if sizes else []
        if not predictor.reads_places:
            return predictor.answers(Seen(store.encoder, features[places], own, known))
        known = known or [unpack(image).shape[:2] for image in own.read()]
        found = predictor.answers(Seen(store.encoder, features[places], own, known))
        return [answer._replace(maps=None) for answer in found]

    blocks = Rows(np.arange(len(rows))).blocks(1 if predictor.reads_places else BLOCK_ROWS)
    return list(chain.from_iterable(reported("answers", LOCAL.map(answers, blocks), len(rows))))
