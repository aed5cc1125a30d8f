"""The answer is every peak of a class's map that is more likely a thing than not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from selftaught.core.arrays import Array, Floats, sigmoid
from selftaught.core.errors import UserError
from selftaught.core.model_parts import part_names
from selftaught.core.onnx_tensor import joined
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

WIDEST_HILL = 3.0  # its σ, in patches
FEW = 10  # things, among which one more or less is a toss-up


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
    classes: Array
    inputs: PatchRegressors
    W: Floats  # (classes, inputs, FINE²): from a patch to its piece of a map of log-odds
    widths: Floats  # of each class's hills
    means: Floats  # of the training images' counts: what it must beat
    kind, is_multilabel, spare_folders = "counter", True, ()

    @property
    def needs_patches(self) -> bool:
        return True

    def columns(self, details: bool) -> tuple[str, ...]:
        return Found._fields if details else ("label", "count")

    def check_sortable(self) -> None:
        raise UserError(
            "This model counts, so it has nothing to sort by. Use `selftaught predict`."
        )

    def answers(self, seen: EncodedImages) -> list[Answer]:
        images = zip(seen.places(), seen.sizes, strict=True)
        return [self._answer(local, size) for (local, _), size in images]

    def _answer(self, local: PatchGrid, size: Size) -> Answer:
        pieces, widths = self.inputs(local.vectors) @ self.W, self.widths.tolist()
        maps = np.array(
            [assemble_heat_map(p, local.shape, w) for p, w in zip(pieces, widths, strict=True)]
        )
        found = [peaks(heights, width, 0) for heights, width in zip(maps, widths, strict=True)]
        things, probabilities = (
            objects_from_peaks(found, local.shape),
            sigmoid(maps.max(axis=(1, 2))),
        )
        return replace(self._of_things(things, size), probabilities=probabilities, maps=maps)

    def answers_from(self, probabilities: Floats) -> list[Answer]:
        """From what `packed` gives."""
        return [self._of_things(own[own[:, 0] >= 0], own[-1, :1:-1]) for own in probabilities]

    def _of_things(self, things: Floats, size: Size) -> Answer:
        (height, width), names = map(int, size), self.classes.tolist()
        things, surest = things[np.argsort(-things[:, 1], kind="stable")], 0 * self.widths
        labels = things[:, 0].astype(int)
        np.maximum.at(surest, labels, things[:, 1])
        found = [
            Found(names[int(label)], confidence, int(x * width), int(y * height))
            for label, confidence, x, y in things.tolist()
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

    def to_onnx(self, seen: EncodedTensors) -> dict[str, OnnxOutput]:
        X, (_, rows, columns, _), count = (
            self.inputs.to_onnx(seen.places.vectors),
            seen.places,
            len(self.W),
        )
        widths = self.widths.tolist()
        each = [
            assemble_heat_map_onnx(X @ W, rows, width)
            for W, width in zip(self.W, widths, strict=True)
        ]
        maps, is_thing = joined(each, 1), joined(list(map(peaks_onnx, each, widths)), 1)
        cells = is_thing("NonZero").transpose()
        confidence, at = maps("GatherND", cells)("Sigmoid").reshape(-1, 1), cells.floats()
        x, y = ((at.part(n, n + 1) + 0.5) / FINE / side for n, side in ((3, columns), (2, rows)))
        counts = is_thing.floats().reduce("Sum", 2, 3).reshape(1, -1).integers()
        return {
            "counts": OnnxOutput(counts, (1, count), np.int64),
            "things": OnnxOutput(joined([at.part(1, 2), confidence, x, y], 1), ("things", 4)),
            "probabilities": OnnxOutput(
                maps.reduce("Max", 2, 3).reshape(1, -1)("Sigmoid"), (1, count)
            ),
            "maps": OnnxOutput(maps, (1, count, "rows", "columns")),
        }

    def from_onnx(self, outputs: Mapping[str, Array], size: Size) -> Answer:
        answer = self._of_things(outputs["things"], size)
        return replace(answer, probabilities=outputs["probabilities"][0])


def objects_from_peaks(found: Sequence[Floats], shape: tuple[int, int]) -> Floats:
    """From each class's peaks, rows of class, confidence, and x and y from 0 to 1."""
    labels, every = np.repeat(range(len(found)), list(map(len, found))), np.vstack(found)
    return np.column_stack([labels, sigmoid(every[:, 2]), every[:, :2] / shape[::-1]])


def packed(things: Sequence[Floats], sizes: Sequence[Size]) -> Floats:
    """Several images' things in one array. Rows of −1, 0, width and height fill it up."""
    array = np.empty((len(things), 1 + max(map(len, things), default=0), 4), np.float32)
    for rows, own, (height, width) in zip(array, things, sizes, strict=True):
        rows[: len(own)], rows[len(own) :] = own, (-1, 0, width, height)
    return array


def saved(arrays: dict[str, Array]) -> CountPredictor:
    inputs = PatchRegressors(*(arrays[f"counter_{name}"] for name in PatchRegressors._fields))
    W, widths, means = (arrays[f"counter_{name}"] for name in ("W", "widths", "means"))
    if not (np.all((widths > 0) & (widths <= WIDEST_HILL)) and len(means) == len(W)):
        raise ValueError("its settings are out of range")
    return CountPredictor(arrays["classes"].astype(str), inputs, W, widths, means)
