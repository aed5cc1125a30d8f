"""Preparing a picture of a digit the way MNIST's were prepared."""

import numpy as np
from PIL import Image, ImageFilter

from selftaught.core.arrays import Array, Bytes, Floats

WORKING_SIDE = 512  # larger pictures are scaled down first
BOX = 20 / 28  # the share of each side that the digit is fitted into
FAINTEST_INK = 0.08  # of the paper's brightness; anything fainter is grain
DARK = 64


def has_dark_background(grey: Array) -> Array:
    """Return whether a quarter of each image's border is nearly black: (n, height, width) →
    (n,)."""
    border = np.concatenate([grey[..., 0, :], grey[..., -1, :], grey[..., 0], grey[..., -1]], -1)
    return np.asarray(np.mean(border < DARK, axis=-1) > 0.25)


def centred(images: Bytes) -> Bytes:
    """Return the images (n, height, width, channels), with off-centre digits shifted to the centre.

    The mass of MNIST's own is within a pixel of it, and what is too large for the box is no digit.
    """
    shifts = []
    fits = np.ones(len(images), bool)
    for other_axes in ((2, 3), (1, 3)):
        mass = images.sum(axis=other_axes, dtype=np.int32)
        length = mass.shape[1]
        marked = images.max(axis=other_axes) > DARK
        fits &= length - marked.argmax(axis=1) - marked[:, ::-1].argmax(axis=1) <= 0.8 * length
        shifts.append(length / 2 - mass @ np.arange(length) / mass.sum(axis=1).clip(min=1))
    offsets = np.column_stack(shifts)
    is_far = np.abs(offsets) > np.divide(images.shape[1:3], 20)
    off_centre = np.flatnonzero(fits & is_far.any(axis=1))
    images = images.copy() if len(off_centre) else images
    steps = offsets[off_centre].round().astype(int)
    for step in np.unique(steps, axis=0):
        alike = off_centre[(steps == step).all(axis=1)]
        images[alike] = np.roll(images[alike], step, axis=(1, 2))
    return images


def prepare_digit(grey: Bytes, height: int, width: int) -> Bytes:
    """Return a grey picture as (height, width): ink bright on black, fitted and centred by mass."""
    picture = Image.fromarray(grey)
    picture.thumbnail((WORKING_SIDE, WORKING_SIDE), Image.Resampling.BOX)
    ink = _ink(picture)
    canvas = Image.new("F", (width, height))
    if ink.any():
        rows, columns = _extent(ink.max(axis=1), ink.sum(axis=1)), _extent(ink.max(0), ink.sum(0))
        digit = Image.fromarray(ink[rows, columns])
        scale = BOX * min(height / digit.height, width / digit.width)
        size = max(1, round(digit.width * scale)), max(1, round(digit.height * scale))
        digit = digit.resize(size, Image.Resampling.LANCZOS)
        mass = np.asarray(digit).clip(min=0)
        y, x = (np.average(coordinates, weights=mass) for coordinates in np.indices(mass.shape))
        canvas.paste(digit, (round(width / 2 - x), round(height / 2 - y)))
    values = np.asarray(canvas)
    full_ink = min(1, values.max()) or 1  # a thin pen fades as it shrinks
    return np.asarray((255 * (values / full_ink).clip(0, 1)).round(), np.uint8)


def _ink(picture: Image.Image) -> Floats:
    """Return how much ink each pixel has, from 0 to 1, whatever the lighting."""
    if min(picture.size) >= 100:
        picture = picture.filter(ImageFilter.BoxBlur(1))  # against grain
    grey = np.asarray(picture, np.float32)
    paper = _paper(grey)
    darker, lighter = -np.quantile(grey - paper, 0.0002), np.quantile(grey - paper, 0.9998)
    # Shade scales paper and ink alike, so dark ink is measured as a ratio.
    ink = 1 - grey / paper.clip(min=16) if darker > lighter else (grey - paper) / 255
    strongest = np.quantile(ink, 0.9998)
    if strongest < FAINTEST_INK:
        return np.zeros_like(grey)
    grain = min(4 * np.median(np.abs(ink)) + 0.05 * strongest, strongest / 2)
    return np.asarray(((ink - grain) / (0.9 * strongest - grain)).clip(0, 1), np.float32)


def _paper(grey: Floats) -> Floats:
    """Return the background: a smooth surface, fitted repeatedly to the pixels that agree with
    it."""
    y, x = (np.linspace(-1, 1, length) for length in grey.shape)
    step = max(1, min(grey.shape) // 48)
    degree = 4 if step > 1 else 1  # a small picture is mostly digit, which a curve would follow
    powers = [(i, j) for i in range(degree + 1) for j in range(degree + 1 - i)]
    terms = np.column_stack([np.outer(y[::step] ** i, x[::step] ** j).ravel() for i, j in powers])
    sample = grey[::step, ::step].ravel()
    error = np.abs(sample - np.median(sample))
    for used in (min(3, len(powers)), min(6, len(powers)), len(powers), len(powers)):
        agree = error <= 3 * np.median(error) + 2
        order = np.argsort([i + j for i, j in powers], kind="stable")[:used]  # flattest first
        weights = np.zeros(len(powers))
        weights[order] = np.linalg.lstsq(terms[agree][:, order], sample[agree])[0]
        error = np.abs(sample - terms @ weights)
    surface = np.zeros((degree + 1, degree + 1))
    surface[tuple(zip(*powers, strict=True))] = weights
    return np.asarray(np.polynomial.polynomial.polygrid2d(y, x, surface), np.float32)


def _extent(peaks: Floats, masses: Floats) -> slice:
    """Return the digit's span along one axis, leaving out specks that stand apart from it."""
    marked = np.flatnonzero(peaks > 0.3 * peaks.max())
    runs = np.split(marked, np.flatnonzero(np.diff(marked) > 1) + 1)
    weights = np.array([masses[run].sum() for run in runs])
    kept = np.flatnonzero(weights >= 0.08 * weights.max())
    return slice(runs[kept[0]][0], runs[kept[-1]][-1] + 1)
