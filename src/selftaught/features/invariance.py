"""Invariance by augmentation: learning from unlabeled images which differences do not matter.

An image and a slightly changed copy have the same class. So the directions in which their features
differ are a *nuisance*, and muting them draws the images of one class together. With the
differences as the rows of D = U S Vᵀ, the component along each row of V is multiplied by

    (1 + strength · s² / mean s²)^−½

No copy is mirrored, upside down or of another hue: that is often just what the classes are.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self
from zlib import crc32

import numpy as np
from PIL import Image, ImageEnhance

from selftaught.core.arrays import Array, Bytes, Floats, pixel_values
from selftaught.io.images.packing import repacked, unpack
from selftaught.io.images.pixel_values import UNIT, to_bytes

GLYPH_COPIES = 5000  # enough for the covariance of 500 components
PHOTO_COPIES = 200  # each one costs a pass through the backbone
# What each kind of move typically adds to [y x 1], in sides of the image, from its centre.
MOVES = (
    ((0.12, 0, 0), (0, 0, 0)),  # taller
    ((0, 0, 0), (0, 0.12, 0)),  # wider
    ((0, 0.17, 0), (-0.17, 0, 0)),  # turned
    ((0, 0, 0.035), (0, 0, 0)),  # higher
    ((0, 0, 0), (0, 0, 0.035)),  # further left
)
CROP, TURN, LIGHT = (0.75, 1.05), 15, (0.7, 1.3)  # a share of each side; degrees; factors
GENTLE, STRONG = 2, 20  # strengths of muting


def moved_glyphs(images: Array, seed: int) -> Floats:
    """Return a copy of each image (n, height, width, channels), with one kind of affine move. All
    kinds at once teach less."""
    from scipy.ndimage import affine_transform  # which imports slowly

    copies = pixel_values(images).copy()
    sides = np.array(images.shape[1:3])
    for copy in copies:
        rng = _rng_for(copy, seed)
        move = rng.normal() * rng.choice(MOVES)
        matrix = np.eye(2) + move[:, :2]
        offset = move[:, 2] * sides - move[:, :2] @ (sides - 1) / 2
        for plane in np.moveaxis(copy, 2, 0):
            plane[:] = affine_transform(plane, matrix, offset, order=1, mode="nearest")
    return copies


def reframed_photos(images: Array, seed: int) -> Array:
    """Return a copy of each image, packed or not, as another shot: cropped, turned and relit."""

    def reframed(image: Bytes) -> Bytes:
        rng, pixels = _rng_for(image, seed), unpack(image)
        size, scales = np.array(pixels.shape[1::-1]), rng.uniform(*CROP, 2)
        angle = np.radians(rng.uniform(-TURN, TURN))
        matrix = (
            np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * scales
        )
        centre = size / 2 * (1 + rng.uniform(-1, 1, 2) * np.abs(1 - scales))
        # A black corner would be a change that no camera makes.
        margin = int(size.max()) // 4
        padded = np.pad(pixels, ((margin, margin), (margin, margin), (0, 0)), "symmetric")
        affine = np.column_stack([matrix, margin + centre - matrix @ size / 2]).ravel().tolist()
        picture = Image.fromarray(padded[..., 0] if pixels.shape[2] == 1 else padded).transform(
            tuple(size.tolist()), Image.Transform.AFFINE, affine, Image.Resampling.BICUBIC
        )
        for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
            picture = enhancer(picture).enhance(rng.uniform(*LIGHT))
        return repacked(image, np.asarray(picture).reshape(pixels.shape))

    images = images if images.dtype == np.uint8 else to_bytes(images, UNIT)
    return np.stack([reframed(image) for image in images])


def _rng_for(image: Array, seed: int) -> np.random.Generator:
    """Seeded by the image itself, so that it does not matter which block it comes in."""
    return np.random.default_rng([seed, crc32(image.tobytes())])


@dataclass(frozen=True)
class Nuisance:
    """The directions in which the features of an image and of its changed copy differ."""

    axes: Floats  # V: (directions, features)
    changes: Floats  # s² / mean s²: (directions,)
    shares: Floats  # of the unlabeled images' squared length: (directions,)

    @classmethod
    def fit(cls, differences: Floats, sample: Floats) -> Self:
        """Find them from `differences` (copies, features), beside a `sample` (images, features)."""
        _, singular_values, axes = np.linalg.svd(differences, full_matrices=False)
        squares = np.square(singular_values)
        shares = np.square(sample @ axes.T).sum(axis=0) / (np.square(sample).sum() + 1e-12)
        return cls(axes, squares / (squares.mean() + 1e-30), shares)

    def muted(self, X: Floats, strength: float) -> Floats:
        """Return X (n, features) times a symmetric matrix, which keeps the sample's mean length."""
        if not strength:
            return X
        gains = (1 + strength * self.changes) ** -0.5
        scale = float(1 - self.shares @ (1 - gains**2)) ** -0.5
        return np.asarray(scale * (X - (X @ self.axes.T * (1 - gains)) @ self.axes), np.float32)

    def arrays(self) -> dict[str, Array]:
        """Return its arrays, for the feature store."""
        return {f"nuisance_{name}": array for name, array in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self | None:
        """Return the one that is among these arrays, if there is one."""
        own = [arrays.get(f"nuisance_{field.name}") for field in fields(cls)]
        return None if own[0] is None else cls(*map(np.asarray, own))
