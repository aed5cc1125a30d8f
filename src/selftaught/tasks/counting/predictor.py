"""The answer is every peak of a class's map that is more likely an object than not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from selftaught.core.arrays import Array, Floats, sigmoid
from selftaught.core.errors import UserError
from selftaught.core.model_parts import part_names
from selftaught.core.onnx_tensor import concatenated, traced
from selftaught.features.patch_grid import PatchGrid
from selftaught.tasks.answer import Answer, Found, Size
from selftaught.tasks.counting.heat_maps import (
    FINE,
    PatchRegressors,
    assemble_heat_map,
    assemble_heat_map_onnx,
    peaks,
    peaks_onnx,
)
from selftaught.tasks.predictor import EncodedImages, EncodedTensors, OnnxOutput, Predictor

LARGEST_SIGMA = 3.0  # of the Gaussian on an object, in patches
FEW = 10  # objects, among which one more or less is a toss-up


@dataclass
class CountAnswer(Answer):
    """It finds each object. Its picture has only rings, since colour would hide them."""

    totals: dict[str, int] = field(default_factory=dict)  # by class, also where there are none

    @property
    def counts(self) -> dict[str, int]:
        return self.totals

    @property
    def words(self) -> list[str]:
        return [f"{count} {name}" for name, count in self.totals.items()]

    def rows(self, details: bool) -> list[dict[str, Any]]:
        if details:
            return [found._asdict() for found in self.found]
        return [{"label": name, "count": count} for name, count in self.totals.items()]

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {"counts": self.totals}

    def record_cells(self) -> dict[str, str]:
        """Having no confidence tells a count of 2 euros from a class called "2 euro"."""
        return {}

    def difference(self, other: Answer) -> float:
        assert isinstance(other, CountAnswer)
        pairs = zip(self.totals.values(), other.totals.values(), strict=True)
        of_counts = (abs(one - two) / max(one, two, FEW) for one, two in pairs)
        return max(super().difference(other), *of_counts)


@dataclass(frozen=True)
class CountPredictor(Predictor):
    """Counts the peaks of a heat map of log-odds for each class."""

    classes: Array
    inputs: PatchRegressors
    W: Floats  # (classes, inputs, FINE²): from a patch to its piece of a map of log-odds
    widths: Floats  # of each class's Gaussians
    means: Floats  # of the training images' counts: what it must beat
    kind = "counter"
    is_multilabel = True
    spare_folders = ()

    @property
    def needs_patches(self) -> bool:
        return True

    def columns(self, details: bool) -> tuple[str, ...]:
        return Found._fields if details else ("label", "count")

    def check_sortable(self) -> None:
        raise UserError(
            "This model counts, so it has nothing to sort by. Use `selftaught predict`."
        )

    def answers(self, encoded: EncodedImages) -> list[Answer]:
        images = zip(encoded.patches(), encoded.sizes, strict=True)
        return [self._answer(local, size) for (local, _), size in images]

    def _answer(self, local: PatchGrid, size: Size) -> Answer:
        pieces = self.inputs(local.vectors) @ self.W
        widths = self.widths.tolist()
        maps = np.array(
            [assemble_heat_map(p, local.shape, w) for p, w in zip(pieces, widths, strict=True)]
        )
        found = [peaks(heights, width, 0) for heights, width in zip(maps, widths, strict=True)]
        objects = objects_from_peaks(found, local.shape)
        probabilities = sigmoid(maps.max(axis=(1, 2)))
        return replace(self._from_objects(objects, size), probabilities=probabilities, maps=maps)

    def answers_from(self, probabilities: Floats) -> list[Answer]:
        """Return the answers for what `packed` gives."""
        return [self._from_objects(own[own[:, 0] >= 0], own[-1, :1:-1]) for own in probabilities]

    def _from_objects(self, objects: Floats, size: Size) -> Answer:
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
        return {f"counter_{name}": array for name, array in own.items()} | part_names(
            head=self.kind
        )

    def to_onnx(self, encoded: EncodedTensors) -> dict[str, OnnxOutput]:
        vectors, rows, columns, _ = encoded.patches
        X = traced(self.inputs.__call__, vectors)
        maps_by_class, peaks_by_class = [], []
        for W, width in zip(self.W, self.widths.tolist(), strict=True):
            heights = assemble_heat_map_onnx(X @ W, rows, width)
            maps_by_class.append(heights)
            peaks_by_class.append(peaks_onnx(heights, width))
        maps = concatenated(maps_by_class, axis=1)
        is_peak = concatenated(peaks_by_class, axis=1)

        indices = is_peak("NonZero").T  # (objects, 4): image, class, row and column
        confidence = maps("GatherND", indices)("Sigmoid")[:, None]
        cells = indices.floats()
        x = (cells[:, 3:4] + 0.5) / FINE / columns
        y = (cells[:, 2:3] + 0.5) / FINE / rows
        shape = 1, len(self.W)
        return {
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
    return CountPredictor(arrays["classes"].astype(str), inputs, W, widths, means)
