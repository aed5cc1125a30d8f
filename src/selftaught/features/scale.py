"""The scale at which a model sees pictures, and reading a new picture's magnification.

A picture's size cannot tell a larger field from a finer camera, but its tokens can. A ridge
regression learns the logarithm of the zoom, and the blur, from crops of the training pictures that
were zoomed and blurred at random. What no blend of those crops explains is novel.
docs/method.md has the recipe.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, isclose, log, prod, sqrt
from typing import NamedTuple, Self

import numpy as np
from PIL import Image, ImageFilter

from selftaught.core.arrays import Array, Bytes, Floats
from selftaught.core.blocks import LOCAL
from selftaught.core.errors import UserError
from selftaught.core.limits import MAX_DETAIL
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
OBJECTIVES = 0.25, 0.5, 2.0, 4.0  # lenses and binning come in such steps
NEAR = log(1.17)  # a reading so near to a likely magnification is taken for it
BLURRED = 0.17  # σ in patches

# How far the training crops vary: their zoom, σ in patches, exposure, and the size of their pixels.
ZOOMS, BLUR, GAIN, COARSER = 2.4, 0.7, 2.0, 2.5
PENALTY = 0.1
LEAST_TOLERANCE = log(1.25)  # ordinary pictures read up to a fifth off
LONE_TOLERANCE = log(1.5)  # for one training picture, which cannot be left out
STRANGE, LEAST_LIMIT = 2.5, 0.2  # times the training pictures' novelty, and for very uniform ones
SETTINGS = "patch", "side", "aspect", "fixed", "tolerance", "limit"
BICUBIC = Image.Resampling.BICUBIC


class Reading(NamedTuple):
    """What some crops of a picture show, at one magnification."""

    magnification: float  # that was assumed
    log_zoom: float  # above 0 if things still look larger than in training
    blur: float  # σ in patches
    novelty: float  # how far their mean vector is from any blend of the training crops'


class TrainingCrops(NamedTuple):
    """Crops of one training picture."""

    means: Floats  # (samples, depth): the mean patch vector of each zoomed and blurred crop
    targets: Floats  # (samples, 2): its log zoom and its blur
    plain: Floats  # (depth,): the mean vector that a reading of this picture would take


class CropModel(NamedTuple):
    """A ridge regression and a PCA, on the training crops' mean patch vectors."""

    centre: Floats  # (depth,)
    W: Floats  # (depth, 2): with b, to the log zoom and the blur
    b: Floats
    axes: Floats  # (depth, components): each is shrunk as a ridge regression would shrink it

    @classmethod
    def fit(cls, crops: Sequence[TrainingCrops]) -> Self:
        X = np.vstack([*(c.means for c in crops), *(c.plain for c in crops)], dtype=float)
        Y = np.vstack([*(c.targets for c in crops), np.zeros((len(crops), 2))])
        centred, spread = X - X.mean(axis=0), X.std(axis=0) + 1e-6
        Z = centred / spread
        gram = Z @ Z.T + PENALTY * Z.shape[1] * np.eye(len(Z))  # the dual: crops are few
        W = Z.T @ np.linalg.solve(gram, Y - Y.mean(axis=0)) / spread[:, None]
        _, S, Vt = np.linalg.svd(centred, full_matrices=False)
        axes = Vt.T * S / np.sqrt(S**2 + PENALTY * np.sum(S**2) / len(X) + 1e-12)
        return cls(*(a.astype(np.float32) for a in (X.mean(axis=0), W, Y.mean(axis=0), axes)))

    def __call__(self, means: Floats) -> Floats:
        """Turn mean patch vectors (n, depth) into rows of log zoom, blur and novelty."""
        centred = means - self.centre
        residual = centred - centred @ self.axes @ self.axes.T
        novelty = np.linalg.norm(residual, axis=1, keepdims=True)
        return np.hstack([centred @ self.W + self.b, novelty])


@dataclass(frozen=True)
class Scale:
    """How large a patch is in the training pictures, and what those look like at that scale."""

    patch: float  # its side, in pixels
    side: float  # of a typical training picture: the root of its area
    aspect: float  # its long side over its short one
    fixed: float  # the magnification of every new picture, or 0 to read it from each
    tolerance: float  # the largest log zoom that is taken for none
    limit: float  # of the novelty
    crops: CropModel

    @classmethod
    def fit(
        cls, crops: Sequence[TrainingCrops], patch: float, size: tuple[int, ...], fixed: float
    ) -> Self:
        """Fit to each picture's crops, given a typical picture's `size`. The limits come from
        leaving one picture out at a time."""
        left_out = [
            CropModel.fit([*crops[:index], *crops[index + 1 :]] or crops)(own.plain[None])
            for index, own in enumerate(crops)
        ]
        log_zooms, _, novelties = np.vstack(left_out).T
        tolerance = max(LEAST_TOLERANCE, 2 * sqrt(np.mean(log_zooms**2)))
        if len(crops) == 1:
            tolerance = LONE_TOLERANCE
        limit = max(LEAST_LIMIT, STRANGE * float(np.median(novelties)))
        side, aspect = sqrt(prod(size)), max(size) / min(size)
        return cls(patch, side, aspect, fixed, tolerance, limit, CropModel.fit(crops))

    def grid(self, size: tuple[int, ...], magnification: float) -> GridShape:
        """Return the grid of patches for a picture of this height and width."""
        return grid_at(size, self.patch * magnification)

    def onnx_grid(self, size: tuple[int, ...], most: int = MAX_DETAIL) -> GridShape:
        """Return the grid of an ONNX file for pictures of this size, if it has at `most` so many
        patches. A graph cannot read the magnification."""
        grid = self.grid(size, self.fixed or 1)
        if prod(grid) > most:
            raise UserError(
                f"Pictures of {size[1]}×{size[0]} are too large for an ONNX file, which holds all "
                "tiles at once. Export it for parts of them, or use `selftaught predict`."
            )
        return grid

    def read(
        self, backbone: Backbone, pixels: Bytes, size: tuple[int, ...], regions: Regions
    ) -> Reading:
        """Return a reading of a picture, at the magnification that it most likely has.

        Two are likely beforehand: the same camera with another field, and the same field from
        another camera. Any other must be confirmed by a new reading, and look familiar.
        """

        def at(magnification: float, count: int = LOOK) -> Reading:
            picture = TiledPicture(backbone, pixels, self.grid(size, magnification))
            mean = _mean_vector(picture, regions, count)
            return Reading(magnification, *self.crops(mean[None])[0].tolist())

        if self.fixed:
            return at(self.fixed)
        same_field = sqrt(prod(size)) / self.side
        lowest = min(1, 1 / self.patch)  # a patch smaller than a pixel would show nothing
        is_rival = abs(log(same_field)) > log(SAME_SIZE) and same_field >= lowest
        likely = [1.0, same_field] if is_rival else [1.0]
        if len(likely) == 1:
            glance = at(1.0, GLANCE)
            if abs(glance.log_zoom) < self.tolerance / 2 and not self.is_unfamiliar(glance):
                return glance

        # A picture of another shape seldom shows the same field.
        doubt = 0 if isclose(max(size) / min(size), self.aspect, rel_tol=0.02) else self.tolerance

        def misfit(reading: Reading) -> float:
            prior = 0 if reading.magnification == 1 else doubt
            return prior + abs(reading.log_zoom) + reading.novelty / self.limit

        first = min(map(at, likely), key=misfit)
        if abs(first.log_zoom) < self.tolerance_for(size):
            return first
        latest = first
        for _ in range(STEPS):
            step = exp(np.clip(latest.log_zoom, -log(2), log(2)))
            latest = at(max(lowest, latest.magnification * step))
            if abs(latest.log_zoom) < LEAST_TOLERANCE / 2:
                break
        if abs(latest.log_zoom) > self.tolerance or self.is_unfamiliar(latest):
            return first
        found = latest.magnification * exp(latest.log_zoom)
        usual = min([*likely, *OBJECTIVES], key=lambda each: abs(log(each / found)))
        return latest._replace(magnification=usual if abs(log(usual / found)) < NEAR else found)

    def tolerance_for(self, size: tuple[int, ...]) -> float:
        """Return the largest log zoom at which a picture of this height and width is not rescaled.

        One of exactly the usual size is most likely an ordinary one. Where even those read
        unevenly, as in scenes with depth, a few read far off, so the allowance for that is doubled.
        """
        is_usual = isclose(sqrt(prod(size)), self.side)
        return self.tolerance + (self.tolerance - LEAST_TOLERANCE if is_usual else 0)

    def is_unfamiliar(self, reading: Reading) -> bool:
        """Return whether a picture is blurred, shows something else, or is at another scale."""
        is_off_scale = abs(reading.log_zoom) > 2 * self.tolerance
        return is_off_scale or reading.blur > BLURRED or reading.novelty > self.limit

    def is_unfamiliar_onnx(self, vectors: Tensor, is_heeded: Array) -> Tensor:
        """Do as `is_unfamiliar` in an ONNX graph, which reads all heeded patches instead of crops.
        It cannot rescale, so it also flags what `read` would rescale."""
        weights = vectors.constant(is_heeded.reshape(1, -1) / max(1, is_heeded.sum()))
        read = traced(self.crops.__call__, weights @ vectors)
        is_off_scale = abs(read[:, 0]) > self.tolerance
        return is_off_scale | (read[:, 1] > BLURRED) | (read[:, 2] > self.limit)

    def arrays(self) -> dict[str, Array]:
        own = {name: getattr(self, name) for name in SETTINGS} | self.crops._asdict()
        return {f"scale_{name}": np.asarray(value) for name, value in own.items()}

    @classmethod
    def saved(cls, arrays: dict[str, Array]) -> Self | None:
        """Restore it from a model file's arrays, if they have one."""
        if "scale_patch" not in arrays:
            return None
        settings = (float(arrays[f"scale_{name}"]) for name in SETTINGS)
        patch, side, aspect, fixed, tolerance, limit = settings
        if not (patch > 0 and side > 0 and fixed >= 0 and limit > 0):
            raise ValueError("its scale is out of range")
        crops = CropModel(*(arrays[f"scale_{name}"] for name in CropModel._fields))
        return cls(patch, side, aspect, fixed, tolerance, limit, crops)


def is_same_size(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Return whether two pictures have about the same area. An unknown size is like any."""
    return not (one and other) or abs(log(prod(one) / prod(other))) < 2 * log(SAME_SIZE)


def training_crops(picture: TiledPicture, regions: Regions, count: int, seed: int) -> TrainingCrops:
    """Return `count` zoomed crops of a picture that is at the model's scale, half of them blurred.

    Blur and exposure vary whatever the zoom, or the regression would read the zoom off those.
    """
    backbone = picture.backbone

    def sample(number: int) -> tuple[Floats, Floats]:
        rng = np.random.default_rng([seed, number])
        log_zoom = log(ZOOMS) * (2 * (number + rng.random()) / count - 1)
        blur = BLUR * rng.random() ** 2 if rng.random() < 0.5 else 0.0
        gain = GAIN ** rng.uniform(-1, 1)
        zoomed = TiledPicture(backbone, picture.pixels, grid_at(picture.shape, exp(-log_zoom)))
        places = _busiest(zoomed, regions, LOOK)
        crop = zoomed.window(places[rng.integers(len(places))])
        if number % 2:
            crop = coarsened(crop, zoomed, rng)
        crop = crop.filter(ImageFilter.GaussianBlur(blur * backbone.patch))
        exposed = (np.asarray(crop) * np.float32(gain)).clip(max=255).astype(np.uint8)
        vectors = unit_vectors(backbone.window_tokens(exposed))
        return vectors.mean(axis=(0, 1)), np.array([log_zoom, blur], np.float32)

    means, targets = zip(*LOCAL.map(sample, range(count)), strict=True)
    return TrainingCrops(np.array(means), np.array(targets), _mean_vector(picture, regions, LOOK))


def coarsened(window: Image.Image, picture: TiledPicture, rng: np.random.Generator) -> Image.Image:
    """Return a window of a picture as a camera with larger pixels would have shown it."""
    pixel = max(1, picture.backbone.patch * picture.shape[0] / len(picture.pixels))
    coarse = grid_at(window.size, pixel * rng.uniform(1, COARSER))
    return window.resize(coarse, BICUBIC).resize(window.size, BICUBIC)


def _mean_vector(picture: TiledPicture, regions: Regions, count: int) -> Floats:
    """Return the mean patch vector (depth,) of a picture's busiest crops."""

    def mean(tile: Tile) -> Floats:
        tokens = picture.backbone.window_tokens(np.asarray(picture.window(tile)))
        return np.asarray(unit_vectors(tokens).mean(axis=(0, 1)))

    return np.asarray(np.mean(list(LOCAL.map(mean, _busiest(picture, regions, count))), axis=0))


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
    if len(places) == 1:
        return places

    def merit(tile: Tile) -> tuple[float, float]:
        small = picture.window(tile).convert("L").resize((2 * CROP,) * 2, Image.Resampling.BOX)
        return round(regions.mask(picture.shape, tile).mean(), 1), float(np.asarray(small).std())

    return sorted(places, key=merit, reverse=True)[:count]
