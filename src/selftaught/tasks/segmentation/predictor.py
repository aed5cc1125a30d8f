"""The answer is each pixel's class, cut into pieces and measured."""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from selftaught.core.arrays import Array, Bytes, Floats
from selftaught.core.model_parts import part_names
from selftaught.core.onnx_tensor import Tensor, traced
from selftaught.features.backbone.network import Backbone
from selftaught.features.backbone.token_grid import GridShape
from selftaught.features.regions import Regions
from selftaught.features.scale import Scale
from selftaught.features.tiling import TiledPicture, backbone_of, grid_at
from selftaught.io.images.originals import Original
from selftaught.tasks.answer import Answer, Found, Size
from selftaught.tasks.measuring.predictor import MeasuringPredictor, as_read
from selftaught.tasks.predictor import EncodedImages, EncodedTensors, OnnxOutput
from selftaught.tasks.segmentation import segmenter_onnx as graph
from selftaught.tasks.segmentation.answer import COLUMNS, DETAILS, OutlineAnswer, PixelSize
from selftaught.tasks.segmentation.pieces import Pieces, measured, pieces_of, stretched
from selftaught.tasks.segmentation.pixel_network import PixelNetwork
from selftaught.tasks.segmentation.segmenter import (
    LARGEST_CELL,
    Segmenter,
    core_leads,
    working_pixels,
    working_size,
)

ONNX_PIXELS = 2**22  # at the filters' resolution. A graph needs about 400 bytes for each
BLACK = np.zeros((1, 1, 1), np.uint8)  # stands in for a picture whose intensities do not matter


@dataclass(frozen=True)
class OutlinePredictor(MeasuringPredictor):
    """Outlines each class."""

    classes: Array
    segmenter: Segmenter
    patch: float  # its side, in the training pictures' pixels
    means: Floats  # of each class's share in the training images: what it must beat
    regions: Regions
    pixel_size: str = ""  # as the parameter
    scale: Scale | None = None  # a quick fit has none, and rescales no picture
    kind = "outliner"
    verb = "outlines"
    has_masks = True

    @property
    def has_own_scale(self) -> bool:
        return True

    @property
    def pixel(self) -> PixelSize:
        """The side of a new picture's pixel."""
        pixel = PixelSize.of(self.pixel_size)
        if self.pixel_size and self.scale and self.scale.fixed:
            return pixel._replace(length=pixel.length / self.scale.fixed)
        return pixel

    def columns(self, details: bool) -> tuple[str, ...]:
        return DETAILS if details else COLUMNS

    def answers(self, encoded: EncodedImages) -> list[Answer]:
        return [self.outlined(backbone_of(encoded.encoder), each) for each in encoded.pictures()]

    def outlined(self, backbone: Backbone, original: Original) -> OutlineAnswer:
        """Return the answer for one picture."""
        pixels, size, scale = original.read(), original.size, self.scale

        def at(magnification: float) -> OutlineAnswer:
            picture = TiledPicture(backbone, pixels, grid_at(size, self.patch * magnification))
            small = working_pixels(pixels, working_size(size, self.patch, magnification))
            classes, is_core, highest = self.segmenter(picture, small)
            numbers, labels = pieces_of(classes * self.regions.mask(small.shape[:2]), is_core)
            return self.from_pieces(Pieces(stretched(numbers, size), labels), pixels, highest)

        if not scale:
            return at(1.0)
        answer = as_read(scale, scale.read(backbone, pixels, size, self.regions), at)
        if self.pixel_size and answer.magnification != 1:  # a reading is too rough to measure by
            answer.unfamiliar = True
        return answer

    def from_pieces(self, pieces: Pieces, pixels: Bytes, highest: Floats) -> OutlineAnswer:
        """Return the answer that has these pieces, less the ignored regions."""
        names = self.classes.tolist()
        height, width = pieces.numbers.shape
        is_heeded = self.regions.mask((height, width))
        pieces = pieces._replace(numbers=(pieces.numbers * is_heeded).astype(np.int32))
        present = sorted(set(pieces.classes[1:].tolist()), key=lambda label: -highest[label - 1])
        return OutlineAnswer(
            [Found(names[label - 1], float(highest[label - 1])) for label in present],
            "",
            0.0,
            highest,
            size=(height, width),
            names=names,
            packed=zlib.compress(pieces.numbers.tobytes(), 1),
            labels=pieces.classes,
            measurements=measured(pieces, pixels),
            heeded=int(is_heeded.sum()),
            pixel=self.pixel,
        )

    def answers_from(self, probabilities: Floats) -> list[Answer]:
        """Return the answers for what `packed` gives, without their intensities."""
        answers: list[Answer] = []
        for size, labels, highest, text in json.loads(probabilities.tobytes()):
            numbers = np.frombuffer(zlib.decompress(b64decode(text)), np.int32).reshape(size)
            pieces = Pieces(numbers, np.array(labels))
            answers.append(self.from_pieces(pieces, BLACK, np.array(highest)))
        return answers

    def predictions(self, answers: Sequence[Answer]) -> Array:
        areas = [[row["area"] for row in answer.rows(details=False)] for answer in answers]
        return np.array(areas, float).reshape(len(answers), len(self.classes))

    def arrays(self) -> dict[str, Array]:
        own = self.segmenter.network._asdict() | {"W": self.segmenter.W}
        own |= {"bias": self.segmenter.bias, "patch": self.patch, "means": self.means}
        own |= {"pixel_size": self.pixel_size}
        arrays = {f"outliner_{name}": np.asarray(value) for name, value in own.items()}
        arrays |= self.regions.arrays() | (self.scale.arrays() if self.scale else {})
        return arrays | part_names(head=self.kind)

    def onnx_grid(self, size: Size, detail: int) -> GridShape:
        assert self.scale
        return self.scale.onnx_grid(size, int(ONNX_PIXELS / min(self.patch, LARGEST_CELL) ** 2))

    def to_onnx(self, encoded: EncodedTensors) -> dict[str, OnnxOutput]:
        segmenter, scale, grid, size = self.segmenter, self.scale, encoded.grid, encoded.size
        assert scale and grid
        vectors, small = encoded.patches.vectors, working_size(size, self.patch, scale.fixed or 1)
        pixels = encoded.pixels if small == size else encoded.resized(*small)
        logits = graph.pixel_logits(segmenter, vectors, grid, pixels, small)
        probabilities = traced(segmenter.probabilities, logits)
        numbers = np.arange(1.0, 1 + len(self.classes))
        masks = probabilities("ArgMax", axis=0).floats()("Equal", numbers[:, None]).floats()
        masks = graph.without_specks(graph.within(masks, self.regions.mask(small).ravel()), small)

        is_heeded = self.regions.mask((size[0], size[1]))

        def whole(masks: Tensor) -> Tensor:
            return graph.within(graph.stretched(masks, small, size), is_heeded)

        found = whole(masks)
        counts = found.sum(axis=2).sum(axis=1)[None]
        classes = (found * numbers[:, None, None]).sum(axis=0, keepdims=True)
        shape = 1, len(self.classes)
        outputs = {
            "areas": OnnxOutput(counts * self.pixel.length**2, shape),
            "shares": OnnxOutput(counts / max(1, int(is_heeded.sum())), shape),
            "mask": OnnxOutput(classes.integers(), (1, *size), np.int64),
            "probabilities": OnnxOutput(probabilities[1:].max(axis=1)[None], shape),
        }
        if segmenter.has_cores:
            cores = whole(masks * traced(core_leads, logits, len(self.classes)).floats())
            outputs["cores"] = OnnxOutput(cores.max(0, keepdims=True) > 0, (1, *size), np.bool_)
        is_unfamiliar = scale.is_unfamiliar_onnx(vectors, self.regions.mask(grid))
        return outputs | self.flag_onnx(lambda: is_unfamiliar)

    def from_onnx(self, outputs: Mapping[str, Array], size: Size) -> Answer:
        """Each class is one piece."""
        pieces = Pieces(outputs["mask"][0], np.arange(1 + len(self.classes)))
        return self.from_pieces(pieces, BLACK, outputs["probabilities"][0])

    def about(self) -> dict[str, Any]:
        return {"unit": self.pixel.unit}


def packed(answers: Sequence[OutlineAnswer]) -> Array:
    """Put several answers' pieces into one array of bytes."""
    each = [
        [a.size, a.labels.tolist(), a.probabilities.tolist(), b64encode(a.packed).decode()]
        for a in answers
    ]
    return np.frombuffer(json.dumps(each).encode(), np.uint8)


def saved(arrays: dict[str, Array]) -> OutlinePredictor:
    """Restore the predictor from a model file's arrays."""
    network = PixelNetwork(*(arrays[f"outliner_{name}"] for name in PixelNetwork._fields))
    W, bias, patch, means, pixel_size = (
        arrays[f"outliner_{name}"] for name in ("W", "bias", "patch", "means", "pixel_size")
    )
    if not (
        patch >= 1 and len(means) == len(bias) - 1 and PixelSize.of(str(pixel_size)).length > 0
    ):
        raise ValueError("its settings are out of range")
    return OutlinePredictor(
        arrays["classes"].astype(str),
        Segmenter(W, network, bias),
        float(patch),
        means,
        Regions.from_arrays(arrays),
        str(pixel_size),
        Scale.saved(arrays),
    )
