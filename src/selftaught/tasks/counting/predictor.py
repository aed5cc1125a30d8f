"""The answer is every peak of a class's map that is more likely an object than not."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import numpy as np

from selftaught.core.arrays import Array, Floats, sigmoid
from selftaught.core.errors import UserError
from selftaught.core.model_parts import part_names
from selftaught.core.onnx_tensor import concatenated, traced
from selftaught.features.backbone.network import Backbone
from selftaught.features.backbone.token_grid import GridShape
from selftaught.features.regions import Regions
from selftaught.features.scale import Scale, is_same_size
from selftaught.features.tiling import TiledPicture, backbone_of
from selftaught.io.images.originals import Original
from selftaught.io.images.packing import grid_for
from selftaught.tasks.answer import Answer, Found, Size
from selftaught.tasks.counting.heat_maps import (
    FINE,
    PatchRegressors,
    assemble_heat_map,
    assemble_heat_map_onnx,
    is_inside,
    peaks,
    peaks_onnx,
    with_neighbours,
)
from selftaught.tasks.measuring.predictor import MeasuringPredictor, ScaledAnswer, as_read
from selftaught.tasks.predictor import EncodedImages, EncodedTensors, OnnxOutput

LARGEST_SIGMA = 3.0  # of the Gaussian on an object, in patches
FEW = 10  # objects, among which one more or less is a toss-up
NOTHING = -100.0  # the log-odds in an ignored region
MAPPED_PATCHES = 2**18  # a larger picture's answer keeps no map


@dataclass
class CountAnswer(ScaledAnswer):
    """It finds each object. Its picture has only rings, since colour would hide them."""

    totals: dict[str, int] = field(default_factory=dict)  # by class, also where there are none

    @property
    def remark(self) -> str:
        if self.magnification == 1:
            return ""
        return (
            f"seems to have {self.magnification:.2g} times the magnification of the clicked "
            "pictures, and is rescaled. If it has not, set magnification."
        )

    @property
    def counts(self) -> dict[str, int]:
        return self.totals

    @property
    def words(self) -> list[str]:
        return [f"{count} {name}" for name, count in self.totals.items()]

    def rows(self, details: bool) -> list[dict[str, Any]]:
        flag = {"unfamiliar": self.unfamiliar}
        if details:
            return [found._asdict() | flag for found in self.found]
        return [{"label": name, "count": count} | flag for name, count in self.totals.items()]

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {
            "counts": self.totals,
            "unfamiliar": self.unfamiliar,
            "magnification": self.magnification,
        }

    def record_cells(self) -> dict[str, str]:
        """Having no confidence tells a count of 2 euros from a class called "2 euro"."""
        return {}

    def difference(self, other: Answer) -> float:
        assert isinstance(other, CountAnswer)
        pairs = zip(self.totals.values(), other.totals.values(), strict=True)
        of_counts = (abs(one - two) / max(one, two, FEW) for one, two in pairs)
        return max(super().difference(other), *of_counts)


@dataclass(frozen=True)
class CountPredictor(MeasuringPredictor):
    """Counts the peaks of a heat map of log-odds for each class."""

    classes: Array
    inputs: PatchRegressors
    W: Floats  # (classes, inputs, FINE²): from a patch to its piece of a map of log-odds
    widths: Floats  # of each class's Gaussians
    means: Floats  # of the training images' counts: what it must beat
    regions: Regions
    scale: Scale | None = None  # format 4 has none, and sees each picture as `detail` patches
    size: Size = ()  # without a scale, that of the training pictures
    kind = "counter"
    verb = "counts"

    @property
    def has_own_scale(self) -> bool:
        return self.scale is not None

    def onnx_grid(self, size: Size, detail: int) -> GridShape:
        """A graph cannot read the magnification, nor follow a picture's size with its tiles."""
        if not self.scale:
            if not is_same_size(size, self.size):
                raise UserError(
                    f"This model counts only pictures of {self.size[1]}×{self.size[0]} rightly. "
                    "Give such with --check-on DIR, or train it again."
                )
            return grid_for(size, detail)
        return self.scale.onnx_grid(size)

    def columns(self, details: bool) -> tuple[str, ...]:
        return (*(Found._fields if details else ("label", "count")), "unfamiliar")

    def answers(self, encoded: EncodedImages) -> list[Answer]:
        if self.scale:
            backbone = backbone_of(encoded.encoder)
            return [self._scaled(self.scale, backbone, each) for each in encoded.pictures()]
        images = zip(encoded.patches(), encoded.sizes, strict=True)
        return [
            self._answer([self._pieces(vectors.reshape(*shape, -1))], shape, size)
            for ((vectors, shape, _), _), size in images
        ]

    def flagged(self, answers: list[Answer], is_unfamiliar: Array) -> list[Answer]:
        """Without a scale, objects change their size with the picture's."""
        is_resized = [all(each.size) and not is_same_size(each.size, self.size) for each in answers]
        return super().flagged(answers, is_unfamiliar | np.array(is_resized, bool))

    def _scaled(self, scale: Scale, backbone: Backbone, original: Original) -> Answer:
        pixels, size = original.read(), original.size

        def at(magnification: float) -> CountAnswer:
            return self.counted(
                TiledPicture(backbone, pixels, scale.grid(size, magnification)), size
            )

        return as_read(scale, scale.read(backbone, pixels, size, self.regions), at)

    def counted(self, picture: TiledPicture, size: Size) -> CountAnswer:
        """Return the answer for a picture that is at the right scale."""
        bands = picture.bands(lambda _, vectors: self._pieces(vectors))
        return self._answer((np.concatenate(band, axis=2) for band in bands), picture.shape, size)

    def _pieces(self, vectors: Floats) -> Floats:
        """Turn patch vectors (rows, columns, depth) into (classes, rows, columns, FINE²)."""
        pieces = self.inputs(vectors.reshape(-1, vectors.shape[2])) @ self.W
        return pieces.reshape(len(self.W), *vectors.shape[:2], -1)

    def _answer(self, bands: Iterable[Floats], shape: GridShape, size: Size) -> CountAnswer:
        """Find the peaks band by band, since a slide's whole map would fill the memory."""
        found: list[list[Floats]] = [[] for _ in self.W]
        highest = np.full(len(self.W), NOTHING, np.float32)
        maps = []
        top = 0
        for pieces, start, stop in with_neighbours(bands):
            cells = slice(FINE * top, FINE * (top + stop - start)), slice(None)
            is_heeded = self.regions.mask((FINE * shape[0], FINE * shape[1]), cells)
            band = []
            for label, width in enumerate(self.widths.tolist()):
                heights = assemble_heat_map(pieces[label], pieces.shape[1:3], width)
                own = peaks(heights, width, 0)
                own = own[(start <= own[:, 1]) & (own[:, 1] < stop)] + (0, top - start, 0)
                if self.scale:
                    own = own[is_inside(own, shape)]
                found[label].append(own[self.regions.heeds(*(own[:, :2] / shape[::-1]).T)])
                band.append(np.where(is_heeded, heights[FINE * start : FINE * stop], NOTHING))
            highest = np.maximum(highest, np.max(band, axis=(1, 2)))
            if prod(shape) <= MAPPED_PATCHES:
                maps.append(band)
            top += stop - start
        answer = self._from_objects(objects_from_peaks(list(map(np.vstack, found)), shape), size)
        answer.probabilities = sigmoid(highest)
        answer.maps = np.concatenate(maps, axis=1) if maps else None
        return answer

    def answers_from(self, probabilities: Floats) -> list[Answer]:
        """Return the answers for what `packed` gives."""
        return [self._from_objects(own[own[:, 0] >= 0], own[-1, :1:-1]) for own in probabilities]

    def _from_objects(self, objects: Floats, size: Size) -> CountAnswer:
        height, width = map(int, size)
        names = self.classes.tolist()
        objects = objects[np.argsort(-objects[:, 1], kind="stable")]
        surest = np.zeros_like(self.widths)
        labels = objects[:, 0].astype(int)
        np.maximum.at(surest, labels, objects[:, 1])
        found = [
            Found(names[int(label)], confidence, int(x * width), int(y * height))
            for label, confidence, x, y in objects.tolist()
        ]
        counts = dict(zip(names, np.bincount(labels, minlength=len(names)).tolist(), strict=True))
        return CountAnswer(found, "", 0.0, surest, size=(height, width), totals=counts)

    def predictions(self, answers: Sequence[Answer]) -> Array:
        counts = [list((answer.counts or {}).values()) for answer in answers]
        return np.array(counts, int).reshape(len(answers), len(self.classes))

    def arrays(self) -> dict[str, Array]:
        own = self.inputs._asdict() | {"W": self.W, "widths": self.widths, "means": self.means}
        arrays = {f"counter_{name}": array for name, array in own.items()}
        if self.scale:
            arrays |= self.scale.arrays() | self.regions.arrays()
        return arrays | part_names(head=self.kind)

    def to_onnx(self, encoded: EncodedTensors) -> dict[str, OnnxOutput]:
        vectors, rows, columns, *_ = encoded.patches
        X = traced(self.inputs.__call__, vectors)
        maps_by_class, peaks_by_class = [], []
        for W, width in zip(self.W, self.widths.tolist(), strict=True):
            heights = assemble_heat_map_onnx(X @ W, rows, width)
            maps_by_class.append(heights)
            peaks_by_class.append(peaks_onnx(heights, width))
        maps = concatenated(maps_by_class, axis=1)
        is_peak = concatenated(peaks_by_class, axis=1)
        flag = {}
        if self.scale:
            assert encoded.grid
            is_heeded = self.regions.mask((FINE * encoded.grid[0], FINE * encoded.grid[1]))
            is_counted = np.pad(is_heeded[1:-1, 1:-1], 1)  # as `is_inside`
            maps = traced(np.where, maps.constant(is_heeded.astype("f")) > 0, maps, NOTHING)
            is_peak = is_peak & (maps.constant(is_counted.astype("f")) > 0)
            is_unfamiliar = self.scale.is_unfamiliar_onnx(vectors, self.regions.mask(encoded.grid))
            flag = self.flag_onnx(lambda: is_unfamiliar)

        indices = is_peak("NonZero").T  # (objects, 4): image, class, row and column
        confidence = maps("GatherND", indices)("Sigmoid")[:, None]
        cells = indices.floats()
        x = (cells[:, 3:4] + 0.5) / FINE / columns
        y = (cells[:, 2:3] + 0.5) / FINE / rows
        shape = 1, len(self.W)
        return flag | {
            "counts": OnnxOutput(is_peak.floats().sum(axis=(2, 3)).integers(), shape, np.int64),
            "things": OnnxOutput(concatenated([cells[:, 1:2], confidence, x, y]), ("things", 4)),
            "probabilities": OnnxOutput(maps.max(axis=(2, 3))("Sigmoid"), shape),
            "maps": OnnxOutput(maps, (*shape, "rows", "columns")),
        }

    def from_onnx(self, outputs: Mapping[str, Array], size: Size) -> Answer:
        answer = self._from_objects(outputs["things"], size)
        return replace(answer, probabilities=outputs["probabilities"][0])


def objects_from_peaks(found: Sequence[Floats], shape: tuple[int, int]) -> Floats:
    """Turn each class's peaks into rows of class, confidence, and x and y from 0 to 1."""
    labels = np.repeat(range(len(found)), list(map(len, found)))
    every = np.vstack(found)
    return np.column_stack([labels, sigmoid(every[:, 2]), every[:, :2] / shape[::-1]])


def packed(objects: Sequence[Floats], sizes: Sequence[Size]) -> Floats:
    """Put several images' objects into one array (images, rows, 4). Rows of −1, 0, width and height
    fill it up."""
    array = np.empty((len(objects), 1 + max(map(len, objects), default=0), 4), np.float32)
    for rows, own, (height, width) in zip(array, objects, sizes, strict=True):
        rows[: len(own)], rows[len(own) :] = own, (-1, 0, width, height)
    return array


def saved(arrays: dict[str, Array]) -> CountPredictor:
    """Restore the predictor from a model file's arrays."""
    inputs = PatchRegressors(*(arrays[f"counter_{name}"] for name in PatchRegressors._fields))
    W, widths, means = (arrays[f"counter_{name}"] for name in ("W", "widths", "means"))
    if not (np.all((widths > 0) & (widths <= LARGEST_SIGMA)) and len(means) == len(W)):
        raise ValueError("its settings are out of range")
    regions, scale = Regions.from_arrays(arrays), Scale.saved(arrays)
    size = tuple(arrays["source_size"].tolist())
    classes = arrays["classes"].astype(str)
    return CountPredictor(classes, inputs, W, widths, means, regions, scale, size)
