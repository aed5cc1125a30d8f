"""Drawn washers on a belt, some with defects: parts that the tests and the docs may use."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SIDE = 224


def washer(seed, defects=()):
    """A picture, and the x and y of each of its defects: a `hole`, a `scratch` or a `stain`."""
    rng, (y, x) = np.random.default_rng(seed), np.indices((SIDE, SIDE))
    across, down = SIDE / 2 + rng.uniform(-8, 8, 2)
    radius, angle = np.hypot(x - across, y - down), np.arctan2(y - down, x - across)
    metal = (
        170 + 22 * np.cos(2 * angle + rng.uniform(0, 6)) + 4 * np.sin(radius * rng.uniform(1, 2))
    )
    cover = np.minimum(radius - 36, 94 - radius).clip(0, 1)
    grey = (cover * metal + (1 - cover) * 50) * rng.uniform(0.9, 1.1) + rng.normal(0, 5, x.shape)
    picture = Image.fromarray(grey.clip(0, 255).astype(np.uint8))

    pen, places, first = ImageDraw.Draw(picture), {}, rng.uniform(0, 6)
    for turn, name in enumerate(defects):
        heading, reach = first + 2 * turn, rng.uniform(55, 75)
        at = np.array([across + reach * np.cos(heading), down + reach * np.sin(heading)])
        places[name] = at.round().astype(int).tolist()
        if name == "hole":
            pen.circle(at.tolist(), rng.uniform(4, 6), fill=20)
        elif name == "scratch":
            half = 14 * np.array([np.cos(slant := rng.uniform(0, 3)), np.sin(slant)])
            pen.line([*(at - half), *(at + half)], fill=60, width=2)
        else:
            for speck in at + rng.normal(0, 5, (14, 2)):
                pen.circle(speck.tolist(), 1.5, fill=255)
    return picture.filter(ImageFilter.GaussianBlur(0.5)), places


def save_washers(folder, defects, first=0):
    """One for each list of defects. Returns the places by file name."""
    folder.mkdir(parents=True, exist_ok=True)
    found = {}
    for seed, own in enumerate(defects, first):
        picture, found[f"{seed:03}.png"] = washer(seed, own)
        picture.save(folder / f"{seed:03}.png")
    return found
