"""The answer is each pixel's class, cut into pieces and measured."""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from selftaught.core.arrays import Array, Bytes, Floats
from selftaught.core.errors import UserError
from selftaught.core.model_parts import part_names
from selftaught.features.backbone.network import Backbone
from selftaught.features.regions import Regions
from selftaught.features.scale import Scale
from selftaught.features.tiling import TiledPicture, backbone_of, grid_at
from selftaught.io.images.originals import Original
from selftaught.tasks.answer import Answer, Found
from selftaught.tasks.predictor import EncodedImages, EncodedTensors, Predictor
from selftaught.tasks.segmentation.answer import COLUMNS, DETAILS, OutlineAnswer, PixelSize
from selftaught.tasks.segmentation.pieces import Pieces, measured, pieces_of, stretched
from selftaught.tasks.segmentation.pixel_network import PixelNetwork
from selftaught.tasks.segmentation.segmenter import Segmenter, working_pixels, working_size


@dataclass(frozen=True)
class OutlinePredictor(Predictor):
    """Outlines each class."""

    classes: Array
    segmenter: Segmenter
    patch: float  # its side, in the training pictures' pixels
    means: Floats  # of each class's share in the training images: what it must beat
    regions: Regions
    pixel_size: str = ""  # as the parameter
    scale: Scale | None = None  # a quick fit has none, and rescales no picture
    kind = "outliner"
    is_multilabel = True
    has_masks = True
    spare_folders = ()

    @property
    def needs_patches(self) -> bool:
        return True

    @property
    def has_own_scale(self) -> bool:
        return True

    def columns(self, details: bool) -> tuple[str, ...]:
        return DETAILS if details else COLUMNS

    def check_sortable(self) -> None:
        raise UserError(
            "This model outlines, so it has nothing to sort by. Use `selftaught predict`."
        )

    def answers(self, encoded: EncodedImages) -> list[Answer]:
        return [self.outlined(backbone_of(encoded.encoder), each) for each in encoded.pictures()]

    def outlined(self, backbone: Backbone, original: Original) -> OutlineAnswer:
        """Return the answer for one picture."""
        pixels, size, scale = original.read(), original.size, self.scale
        reading = scale.read(backbone, pixels, size, self.regions) if scale else None
        zoom = reading.magnification if reading else 1.0
        picture = TiledPicture(backbone, pixels, grid_at(size, self.patch * zoom))
        small = working_pixels(pixels, working_size(size, self.patch, zoom))
        classes, is_core, highest = self.segmenter(picture, small)
        numbers, labels = pieces_of(classes * self.regions.mask(small.shape[:2]), is_core)
        answer = self.from_pieces(Pieces(stretched(numbers, size), labels), pixels, highest)
        if scale and reading:
            answer.unfamiliar = scale.is_unfamiliar(reading)
            if scale.fixed and self.pixel_size:
                answer.pixel = answer.pixel._replace(length=answer.pixel.length / scale.fixed)
            elif not scale.fixed:
                # A reading is too rough to measure by, and puts `pixel_size` in doubt.
                answer.magnification = zoom
                answer.unfamiliar |= bool(self.pixel_size) and zoom != 1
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
            pixel=PixelSize.of(self.pixel_size),
        )

    def answers_from(self, probabilities: Floats) -> list[Answer]:
        """Return the answers for what `packed` gives, without their intensities."""
        answers: list[Answer] = []
        for size, labels, highest, text in json.loads(probabilities.tobytes()):
            numbers = np.frombuffer(zlib.decompress(b64decode(text)), np.int32).reshape(size)
            pieces, black = Pieces(numbers, np.array(labels)), np.zeros((1, 1, 1), np.uint8)
            answers.append(self.from_pieces(pieces, black, np.array(highest)))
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

    def check_exportable(self) -> NoReturn:
        raise UserError(
            "This model outlines, and cannot be exported. Use `selftaught predict` or `serve`."
        )

    def to_onnx(self, encoded: EncodedTensors) -> NoReturn:
        self.check_exportable()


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
