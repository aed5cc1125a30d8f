"""Spots of mould and rust, drawn in code with their masks: things to outline."""

import numpy as np
from PIL import Image
from scipy import ndimage

COLOURS = np.array([(90, 140, 70), (205, 205, 185), (150, 85, 40)])


def spots(seed, side=128):
    """A picture (side, side, 3), and its mask: 1 for mould, and 2 for rust."""
    rng = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(rng.normal(size=(2, side, side)), side / 18, axes=(1, 2))
    mask = np.zeros((side, side), np.uint8)
    for label, field in enumerate(fields, 1):
        mask[field > np.quantile(field, rng.uniform(0.7, 0.95))] = label
    smooth = ndimage.gaussian_filter(COLOURS[mask].astype(float), 1, axes=(0, 1))
    picture = smooth * rng.uniform(0.85, 1.1) + rng.normal(0, 10, (side, side, 1))
    return picture.clip(0, 255).astype(np.uint8), mask


def save_spots(folder, count, first=0):
    """Into images/ and masks/."""
    for kind, name in enumerate(("images", "masks")):
        (folder / name).mkdir(parents=True)
        for seed in range(first, first + count):
            Image.fromarray(spots(seed)[kind]).save(folder / name / f"{seed}.png")
    (folder / "masks/class_names.txt").write_text("background\nmould\nrust\n")
    return folder
