"""The part of a model that turns what was seen of an image into an answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.blocks import LOCAL, Rows
from selftaught.core.onnx_tensor import Tensor
from selftaught.core.progress import reported
from selftaught.features.encoder import Encoder
from selftaught.features.patch_grid import PatchGrid, PatchTensors
from selftaught.features.store import BLOCK_ROWS, FeatureStore
from selftaught.io.images.packing import unpack
from selftaught.tasks.answer import UNFAMILIAR, UNSURE, Answer, Size

DETAILS = "label", "confidence", "runner_up", "runner_up_confidence", "unfamiliar"


@dataclass(frozen=True)
class EncodedImages:
    """Of a few images."""

    encoder: Encoder
    features: Floats
    images: Rows
    sizes: Sequence[Size]  # of their pictures

    def named(self, name: str) -> Floats:
        return self.encoder.named(self.features)[name]

    def places(self) -> Iterator[tuple[PatchGrid, Array]]:
        """Each image's patches, with the image."""
        return ((self.encoder.local(image), image) for image in self.images.read())


class EncodedTensors(NamedTuple):
    """The same of one image, in an ONNX graph."""

    features: Tensor
    named: Mapping[str, Tensor]
    places: PatchTensors
    pixels: Tensor  # (channels, height, width), from 0 to 255


class OnnxOutput(NamedTuple):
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
    def needs_patches(self) -> bool:
        """Whether it needs more of an image than its features."""

    @property
    def localises(self) -> bool:
        return self.needs_patches

    def columns(self, details: bool) -> tuple[str, ...]:
        """The columns of `predict`, after the file's."""
        if not details:
            return "label", "confidence", "unfamiliar"
        return (*DETAILS, "oddness", "x", "y") if self.localises else DETAILS

    @abstractmethod
    def answers(self, seen: EncodedImages) -> list[Answer]: ...

    @abstractmethod
    def answers_from(self, probabilities: Floats) -> list[Answer]:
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

    def flag_onnx(self, is_unfamiliar: Callable[[], Tensor]) -> dict[str, OnnxOutput]:
        """The ONNX output that does as `flagged`."""
        return {"unfamiliar": OnnxOutput(is_unfamiliar(), (1,), np.bool_)}

    def has_maps(self, encoder: Encoder) -> bool:
        return self.localises

    def mapped(self, answers: list[Answer], seen: EncodedImages) -> list[Answer]:
        """With maps, where those are worked out only on request."""
        return answers

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """For the model file, with the name of its kind."""

    @abstractmethod
    def to_onnx(self, seen: EncodedTensors) -> dict[str, OnnxOutput]:
        """`answers` in ONNX. A test holds the two together."""

    def from_onnx(self, outputs: Mapping[str, Array], size: Size) -> Answer:
        """The answer that an ONNX file's outputs amount to."""
        return self.answers_from(outputs["probabilities"])[0]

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
        if not predictor.needs_patches:
            return predictor.answers(EncodedImages(store.encoder, features[places], own, known))
        known = known or [unpack(image).shape[:2] for image in own.read()]
        found = predictor.answers(EncodedImages(store.encoder, features[places], own, known))
        return [replace(answer, maps=None) for answer in found]

    blocks = Rows(np.arange(len(rows))).blocks(1 if predictor.needs_patches else BLOCK_ROWS)
    return list(chain.from_iterable(reported("answers", LOCAL.map(answers, blocks), len(rows))))
