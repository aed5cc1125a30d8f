"""The scale at which a model sees pictures, and reading a new picture's magnification.

A picture's size cannot tell a larger field from a finer camera, but its tokens can. A ridge
regression learns the logarithm of the zoom, and the blur, from crops of the training pictures that
were zoomed and blurred at random. docs/method.md has the recipe.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from math import exp, log, prod, sqrt
from typing import NamedTuple, Self

import numpy as np
from PIL import Image, ImageFilter

from selftaught.core.arrays import Array, Bytes, Floats, unit_length
from selftaught.core.blocks import LOCAL
from selftaught.core.onnx_tensor import Tensor, traced
from selftaught.features.backbone.network import Backbone
from selftaught.features.backbone.token_grid import GridShape, Tile, unit_vectors
from selftaught.features.regions import Regions
from selftaught.features.tiling import TiledPicture, grid_at

# Saved models rely on these.
CROP = 14  # patches along a crop
CANDIDATES = 5  # places for a crop, along each side of a picture
GLANCE, LOOK = 2, 5  # crops for a first reading, and for a closer one
STEPS = 3  # of rescaling and reading again
SAME_SIZE = 1.1  # the factor within which two pictures' sides are alike

ZOOMS = 2.4  # training crops are up to so many times larger or smaller
BLUR = 0.7  # their largest σ, in patches
GAIN = 2.0  # and they are up to so many times darker or brighter
PENALTY = 0.1
LEAST_TOLERANCE = log(1.25)  # a smaller change of scale hardly moves a count
BLURRED = 0.17  # σ in patches
EXAMPLES = 1500
STRANGE = 1.6  # times the training pictures' novelty


class Reading(NamedTuple):
    """What some crops of a picture show, at one magnification."""

    magnification: float  # that was assumed
    log_zoom: float  # above 0 if things still look larger than in training
    blur: float  # σ in patches
    novelty: float  # the patches' mean cosine distance from their nearest examples


class TrainingCrops(NamedTuple):
    """Crops of one training picture."""

    means: Floats  # (samples, depth): the mean patch vector of each zoomed and blurred crop
    targets: Floats  # (samples, 2): its log zoom and its blur
    plain: Floats  # (patches, depth): the vectors of the crops that a reading would take


@dataclass(frozen=True)
class Scale:
    """How large a patch is in the training pictures, and what those look like at that scale."""

    patch: float  # its side, in pixels
    side: float  # of a typical training picture: the root of its area
    fixed: float  # the magnification of every new picture, or 0 to read it from each
    W: Floats  # (depth, 2): with b, from a mean patch vector to the log zoom and the blur
    b: Floats
    tolerance: float  # the largest log zoom that is taken for none
    mean: Floats  # of the training patches
    examples: Array  # (examples, depth): some of them, centred and of unit length, in float16
    limit: float  # of the novelty

    @classmethod
    def fit(cls, crops: Sequence[TrainingCrops], patch: float, side: float, fixed: float) -> Self:
        """Fit to each picture's crops. The limits come from leaving one picture out at a time."""
        if len(crops) == 1:  # its halves must do for two pictures
            halves = zip(*(np.array_split(array, 2) for array in crops[0]), strict=True)
            crops = [TrainingCrops(*half) for half in halves]
        mean = np.vstack([each.plain for each in crops]).mean(axis=0)
        points = [unit_length(each.plain - mean) for each in crops]
        examples = [own[:: 1 + len(own) * len(crops) // (EXAMPLES + 1)] for own in points]
        zooms, novelties = [], []
        for index, own in enumerate(crops):
            W, b = _ridge([*crops[:index], *crops[index + 1 :]])
            zooms.append((own.plain.mean(axis=0) @ W + b)[0])
            others = np.vstack([*examples[:index], *examples[index + 1 :]])
            novelties.append(np.mean(1 - (points[index] @ others.T).max(axis=1)))
        tolerance = max(LEAST_TOLERANCE, 2 * sqrt(np.mean(np.square(zooms))))
        limit = STRANGE * float(np.mean(novelties))
        kept = np.vstack(examples).astype(np.float16)
        return cls(patch, side, fixed, *_ridge(crops), tolerance, mean, kept, limit)

    def grid(self, size: tuple[int, ...], magnification: float) -> GridShape:
        """Return the grid of patches for a picture of this height and width."""
        return grid_at(size, self.patch * magnification)

    def read(
        self, backbone: Backbone, pixels: Bytes, size: tuple[int, ...], regions: Regions
    ) -> Reading:
        """Return the reading at the magnification at which a picture is most like the training ones.

        Two are likely beforehand: the same camera with another field, and the same field from
        another camera. Any other must be confirmed by a new reading, and lower the novelty.
        """
        examples = self.examples.astype(np.float32)

        def at(magnification: float, count: int = LOOK) -> Reading:
            picture = TiledPicture(backbone, pixels, self.grid(size, magnification))
            vectors = _plain_vectors(picture, regions, count)
            log_zoom, blur = (vectors.mean(axis=0) @ self.W + self.b).tolist()
            cosines = unit_length(vectors - self.mean) @ examples.T
            return Reading(magnification, log_zoom, blur, float(np.mean(1 - cosines.max(axis=1))))

        if self.fixed:
            return at(self.fixed)
        same_field = sqrt(prod(size)) / self.side
        likely = [1.0] if abs(log(same_field)) < log(SAME_SIZE) else [1.0, same_field]
        if len(likely) == 1:
            glance = at(1.0, GLANCE)
            if abs(glance.log_zoom) < self.tolerance / 2 and not self.is_unfamiliar(glance):
                return glance

        def misfit(reading: Reading) -> float:
            return abs(reading.log_zoom) + log(reading.novelty + 1e-3)

        first = latest = min(map(at, likely), key=misfit)
        if abs(first.log_zoom) < self.tolerance:
            return first
        for _ in range(STEPS):
            step = float(np.clip(latest.log_zoom, -log(2), log(2)))
            latest = at(latest.magnification * exp(step))
            if abs(latest.log_zoom) < LEAST_TOLERANCE / 3:
                break
        is_better = abs(latest.log_zoom) < self.tolerance and latest.novelty < first.novelty
        return latest if is_better else first

    def is_unfamiliar(self, reading: Reading) -> bool:
        """Return whether a picture is blurred, shows something else, or is at another scale."""
        is_off_scale = abs(reading.log_zoom) > 2 * self.tolerance
        return is_off_scale or reading.blur > BLURRED or reading.novelty > self.limit

    def is_unfamiliar_onnx(self, vectors: Tensor, is_heeded: Array) -> Tensor:
        """Do as `is_unfamiliar` in an ONNX graph, which reads all heeded patches instead of crops.
        It cannot rescale, so it also flags what `read` would rescale."""
        weights = vectors.constant(is_heeded.reshape(1, -1) / max(1, is_heeded.sum()))
        readings = weights @ vectors @ self.W + self.b
        cosines = traced(unit_length, vectors - self.mean) @ self.examples.T.astype(np.float32)
        novelty = (weights @ (1 - cosines.max(axis=1, keepdims=True)))[:, 0]
        is_off_scale = abs(readings[:, 0]) > self.tolerance
        return is_off_scale | (readings[:, 1] > BLURRED) | (novelty > self.limit)

    def arrays(self) -> dict[str, Array]:
        return {f"scale_{name}": np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def saved(cls, arrays: dict[str, Array]) -> Self | None:
        """Restore it from a model file's arrays, if they have one."""
        if "scale_patch" not in arrays:
            return None
        stored = (arrays[f"scale_{field.name}"] for field in fields(cls))
        scale = cls(*(array if array.ndim else array.item() for array in stored))  # type: ignore[arg-type]
        if not (scale.patch >= 0.1 and scale.side > 0 and scale.fixed >= 0):
            raise ValueError("its scale is out of range")
        return scale


def is_same_size(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Return whether two pictures have about the same area. An unknown size is like any."""
    return not (one and other) or abs(log(prod(one) / prod(other))) < 2 * log(SAME_SIZE)


def training_crops(picture: TiledPicture, regions: Regions, count: int, seed: int) -> TrainingCrops:
    """Return `count` zoomed crops of a picture that is at the model's scale, most of them blurred.

    Blur and exposure vary whatever the zoom, or the regression would read the zoom off those.
    """
    backbone = picture.backbone

    def sample(number: int) -> tuple[Floats, Floats]:
        rng = np.random.default_rng([seed, number])
        log_zoom = log(ZOOMS) * (2 * (number + rng.random()) / count - 1)
        blur = BLUR * rng.random() ** 2 if (number + seed) % 3 else 0.0
        gain = GAIN ** rng.uniform(-1, 1)
        zoomed = TiledPicture(backbone, picture.pixels, grid_at(picture.shape, exp(-log_zoom)))
        places = _busiest(zoomed, regions, LOOK)
        crop = zoomed.window(places[rng.integers(len(places))])
        crop = crop.filter(ImageFilter.GaussianBlur(blur * backbone.patch))
        exposed = (np.asarray(crop) * np.float32(gain)).clip(max=255).astype(np.uint8)
        vectors = unit_vectors(backbone.window_tokens(exposed))
        return vectors.mean(axis=(0, 1)), np.array([log_zoom, blur], np.float32)

    order = np.random.default_rng(seed).permutation(count).tolist()
    means, targets = zip(*LOCAL.map(sample, order), strict=True)
    return TrainingCrops(np.array(means), np.array(targets), _plain_vectors(picture, regions, LOOK))


def _ridge(crops: Sequence[TrainingCrops]) -> tuple[Floats, Floats]:
    """Return W and b. There are fewer crops than inputs, so it solves the dual problem."""
    X = np.vstack([*(c.means for c in crops), *(c.plain.mean(axis=0) for c in crops)], dtype=float)
    Y = np.vstack([*(c.targets for c in crops), np.zeros((len(crops), 2))])
    spread = X.std(axis=0) + 1e-6
    Z = (X - X.mean(axis=0)) / spread
    gram = Z @ Z.T + PENALTY * Z.shape[1] * np.eye(len(Z))
    W = Z.T @ np.linalg.solve(gram, Y - Y.mean(axis=0)) / spread[:, None]
    return W.astype(np.float32), (Y.mean(axis=0) - X.mean(axis=0) @ W).astype(np.float32)


def _plain_vectors(picture: TiledPicture, regions: Regions, count: int) -> Floats:
    """Return the patch vectors (patches, depth) of a picture's busiest crops."""

    def vectors(tile: Tile) -> Floats:
        grid = unit_vectors(picture.backbone.window_tokens(np.asarray(picture.window(tile))))
        return grid.reshape(-1, grid.shape[2])

    return np.vstack(list(LOCAL.map(vectors, _busiest(picture, regions, count))))


def _busiest(picture: TiledPicture, regions: Regions, count: int) -> list[Tile]:
    """Return the crops with the most contrast, since an empty background shows no scale. They
    overlap little, and keep out of the ignored regions if they can."""
    spans = []
    for length in picture.shape:
        side = min(CROP, length)
        number = min(CANDIDATES, 1 + round(1.5 * (length - side) / side))
        starts = ((np.arange(number) + 0.5) / number * length - side / 2).clip(0, length - side)
        spans.append([slice(start, start + side) for start in starts.astype(int).tolist()])
    places = [(down, across) for down in spans[0] for across in spans[1]]

    def merit(tile: Tile) -> tuple[float, float]:
        small = picture.window(tile).convert("L").resize((2 * CROP,) * 2, Image.Resampling.BOX)
        return round(regions.mask(picture.shape, tile).mean(), 1), float(np.std(small))

    return sorted(places, key=merit, reverse=True)[:count]
