"""The part of a model that turns what was seen of an image into an answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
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
from selftaught.tasks.answer import UNFAMILIAR, UNSURE, Answer, Size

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
    is_multilabel: ClassVar[bool] = False  # whether one image may have several classes
    # The folders that `sort` may fill beside those of the classes
    spare_folders: ClassVar[tuple[str, ...]] = UNSURE, UNFAMILIAR
    classes: Array  # their names, as text

    @property
    @abstractmethod
    def reads_places(self) -> bool:
        """Whether it needs more of an image than its features."""

    @property
    def says_where(self) -> bool:
        return self.reads_places

    def columns(self, details: bool) -> tuple[str, ...]:
        """The columns of `predict`, after the file's."""
        if not details:
            return "label", "confidence", "unfamiliar"
        return (*DETAILS, "oddness", "x", "y") if self.says_where else DETAILS

    @abstractmethod
    def answers(self, seen: Seen) -> list[Answer]: ...

    @abstractmethod
    def worded(self, probabilities: Floats) -> list[Answer]:
        """As much of the answers as their probabilities tell, or what `Fitted` has instead."""

    def predictions(self, answers: Sequence[Answer]) -> Array:
        """What `Model.predict` gives."""
        return np.array([answer.label for answer in answers], self.classes.dtype)

    def check_sortable(self) -> None:  # noqa: B027
        """Raise a `UserError` if its answers name no folder."""

    def unknown_classes(self, names: Collection[str]) -> list[str]:
        """Those of these classes for which it can give no right answer."""
        return sorted(set(names) - set(self.classes.tolist()))

    def flagged(self, answers: list[Answer], is_unfamiliar: Array) -> list[Answer]:
        """The answers, saying whether each image is out of distribution."""
        for answer, flag in zip(answers, is_unfamiliar.tolist(), strict=True):
            answer.unfamiliar = flag
        return answers

    def flag_twin(self, is_unfamiliar: Callable[[], Tensor]) -> dict[str, Output]:
        """The ONNX output that does as `flagged`."""
        return {"unfamiliar": Output(is_unfamiliar(), (1,), np.bool_)}

    def has_maps(self, encoder: Encoder) -> bool:
        return self.says_where

    def mapped(self, answers: list[Answer], seen: Seen) -> list[Answer]:
        """With maps, where those are worked out only on request."""
        return answers

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """For the model file, with the name of its kind."""

    @abstractmethod
    def twin(self, seen: SeenTwin) -> dict[str, Output]:
        """`answers` in ONNX. A test holds the two together."""

    def from_twin(self, outputs: Mapping[str, Array], size: Size) -> Answer:
        """The answer that an ONNX file's outputs amount to."""
        return self.worded(outputs["probabilities"])[0]

    def ranking_agreement(self, own: Sequence[Answer], exported: Sequence[Answer]) -> float | None:
        """If it ranks images by a score, the AUROC of an exported file's against its own limit."""
        return None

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
        return [replace(answer, maps=None) for answer in found]

    blocks = Rows(np.arange(len(rows))).blocks(1 if predictor.reads_places else BLOCK_ROWS)
    return list(chain.from_iterable(reported("answers", LOCAL.map(answers, blocks), len(rows))))
