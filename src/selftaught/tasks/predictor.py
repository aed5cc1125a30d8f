"""The predictor: the part of a model that turns an encoded image into an answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.blocks import LOCAL, Rows
from selftaught.core.onnx_tensor import Tensor
from selftaught.core.progress import with_progress
from selftaught.features.encoder import Encoder
from selftaught.features.patch_grid import PatchGrid, PatchTensors
from selftaught.features.store import BLOCK_ROWS, FeatureStore
from selftaught.features.tiling import map_pictures
from selftaught.io.images.originals import Original
from selftaught.io.images.packing import unpack
from selftaught.tasks.answer import UNFAMILIAR, UNSURE, Answer, Size

DETAILS = "label", "confidence", "runner_up", "runner_up_confidence", "unfamiliar"
NO_FEATURES: Floats = np.empty((0, 0), np.float32)


@dataclass(frozen=True)
class EncodedImages:
    """A few images, with their features (images, features)."""

    encoder: Encoder
    features: Floats
    images: Rows
    sizes: Sequence[Size]  # of their pictures
    originals: Sequence[Original] = ()  # if there are any beyond `images`

    def pictures(self) -> Sequence[Original]:
        """Return the images at the best resolution that there is."""
        pairs = zip(map(unpack, self.images.read()), self.sizes, strict=True)
        return self.originals or [
            Original.of_pixels(pixels, pixels.shape[2], size if all(size) else ())
            for pixels, size in pairs
        ]

    def named(self, name: str) -> Floats:
        """Return one of the parts that `Encoder.named` gives."""
        return self.encoder.named(self.features)[name]

    def patches(self) -> Iterator[tuple[PatchGrid, Array]]:
        """Yield each image's patches, with the image."""
        return ((self.encoder.local(image), image) for image in self.images.read())


class EncodedTensors(NamedTuple):
    """One encoded image, in an ONNX graph."""

    features: Tensor
    named: Mapping[str, Tensor]
    patches: PatchTensors
    pixels: Tensor  # (channels, height, width), from 0 to 255
    resized: Callable[[int, int], Tensor]  # gives `pixels` at another height and width
    size: Size  # of the picture, if the predictor has an `onnx_grid`
    grid: tuple[int, int] | None  # of the patches, if it is the same for every picture


class OnnxOutput(NamedTuple):
    """One output of an exported file."""

    tensor: Tensor
    shape: tuple[int | str, ...]
    kind: type = np.float32


class Predictor(ABC):
    """A task's fitted head. Each task has its own subclass, in its folder."""

    kind: ClassVar[str]  # of its head, in a model file
    is_multilabel: ClassVar[bool] = False  # whether one image may have several classes
    has_masks: ClassVar[bool] = False  # whether its answers have a `mask`
    # The folders that `sort` may fill beside those of the classes
    spare_folders: ClassVar[tuple[str, ...]] = UNSURE, UNFAMILIAR
    classes: Array  # their names, as text

    @property
    @abstractmethod
    def needs_patches(self) -> bool:
        """True if it needs more of an image than its features."""

    @property
    def has_own_scale(self) -> bool:
        """True if it looks at each original picture at a scale of its own. It then needs no
        features, and tells by itself which pictures are unfamiliar."""
        return False

    def onnx_grid(self, size: Size, detail: int) -> tuple[int, int] | None:
        """Return the grid of patches, if an ONNX file can answer pictures of only this size."""
        return None

    @property
    def localises(self) -> bool:
        """True if its answers have positions."""
        return self.needs_patches

    def columns(self, details: bool) -> tuple[str, ...]:
        """Return the columns of `predict`, after the file's."""
        if not details:
            return "label", "confidence", "unfamiliar"
        return (*DETAILS, "oddness", "x", "y") if self.localises else DETAILS

    @abstractmethod
    def answers(self, encoded: EncodedImages) -> list[Answer]:
        """Return an answer for each image."""

    @abstractmethod
    def answers_from(self, probabilities: Floats) -> list[Answer]:
        """Return as much of the answers as `Fitted.probabilities` tell."""

    def predictions(self, answers: Sequence[Answer]) -> Array:
        """Return what `Model.predict` gives."""
        return np.array([answer.label for answer in answers], self.classes.dtype)

    def check_sortable(self) -> None:  # noqa: B027
        """Raise a `UserError` if its answers name no folder."""

    def unknown_classes(self, names: Collection[str]) -> list[str]:
        """Return those of these classes for which it can give no right answer."""
        return sorted(set(names) - set(self.classes.tolist()))

    def flagged(self, answers: list[Answer], is_unfamiliar: Array) -> list[Answer]:
        """Return the answers, saying whether each image is out of distribution."""
        for answer, flag in zip(answers, is_unfamiliar.tolist(), strict=True):
            answer.unfamiliar = flag
        return answers

    def flag_onnx(self, is_unfamiliar: Callable[[], Tensor]) -> dict[str, OnnxOutput]:
        """Return the ONNX output that does as `flagged`."""
        return {"unfamiliar": OnnxOutput(is_unfamiliar(), (1,), np.bool_)}

    def has_maps(self, encoder: Encoder) -> bool:
        """Return True if its answers can have maps."""
        return self.localises

    def mapped(self, answers: list[Answer], encoded: EncodedImages) -> list[Answer]:
        """Return the answers with maps, where those are computed only on request."""
        return answers

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """Return its arrays for the model file, with the name of its kind."""

    @abstractmethod
    def to_onnx(self, encoded: EncodedTensors) -> dict[str, OnnxOutput]:
        """Add `answers` to an ONNX graph, and return the outputs. A test holds the two together."""

    def from_onnx(self, outputs: Mapping[str, Array], size: Size) -> Answer:
        """Return the answer that an ONNX file's outputs amount to."""
        return self.answers_from(outputs["probabilities"])[0]

    def ranking_agreement(self, own: Sequence[Answer], exported: Sequence[Answer]) -> float | None:
        """Return the AUROC of an exported file's scores for its own rejects, if it has scores."""
        return None

    def about(self) -> dict[str, Any]:
        """Return its entries in an ONNX file's metadata."""
        return {}

    def forgetting(self) -> Self:
        """Return a copy to which its own training images are new, as they are to an ONNX file."""
        return self


def stored_answers(
    predictor: Predictor, store: FeatureStore, rows: Integers, sizes: Sequence[Size] = ()
) -> list[Answer]:
    """Return the answers for some stored images, without maps. Without the pictures' `sizes`,
    positions are in the stored images' pixels."""
    if predictor.has_own_scale:
        return _answers_at_scale(predictor, store, rows)
    features = store.of(rows)
    images = store.images.pixels[rows]

    def answers(block: Rows) -> list[Answer]:
        indices = block.read()
        own = images[indices]
        own_sizes = [sizes[index] for index in indices] if sizes else []
        if not predictor.needs_patches:
            return predictor.answers(
                EncodedImages(store.encoder, features[indices], own, own_sizes)
            )
        own_sizes = own_sizes or [unpack(image).shape[:2] for image in own.read()]
        found = predictor.answers(EncodedImages(store.encoder, features[indices], own, own_sizes))
        return [replace(answer, maps=None) for answer in found]

    blocks = Rows(np.arange(len(rows))).blocks(1 if predictor.needs_patches else BLOCK_ROWS)
    return list(
        chain.from_iterable(with_progress("answers", LOCAL.map(answers, blocks), len(rows)))
    )


def _answers_at_scale(predictor: Predictor, store: FeatureStore, rows: Integers) -> list[Answer]:
    """Return the answers for the stored images' originals, with positions in their pixels."""

    def answer(row: int) -> Answer:
        original, image = store.images.original(row), store.images.pixels[row : row + 1]
        encoded = EncodedImages(store.encoder, NO_FEATURES, image, [original.size], [original])
        return replace(predictor.answers(encoded)[0], maps=None)

    answers = map_pictures(answer, rows.tolist(), lambda row: [store.images.original(row).size])
    return list(with_progress("answers", answers, len(rows), each=1))
