"""Draws trays of beads to count, and a table with a click on each bead of some of them."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

SIDE, RADIUS = 224, 10
COLOURS = {"amber": (215, 140, 40), "blue": (60, 110, 200)}


def draw_tray(path, rng):
    """Save one picture, and return the label, x and y of each bead on it."""
    cloth = rng.normal((70, 78, 72), 6, (SIDE // 4, SIDE // 4, 3)).astype(np.uint8)
    picture = Image.fromarray(cloth).resize((SIDE, SIDE))
    pen = ImageDraw.Draw(picture)
    beads = []
    for x, y in rng.integers(RADIUS, SIDE - RADIUS, (rng.integers(6, 20), 2)).tolist():
        if all(np.hypot(x - u, y - v) > 2.2 * RADIUS for _, u, v in beads):
            label = str(rng.choice(list(COLOURS)))
            pen.circle((x, y), RADIUS, COLOURS[label])
            pen.circle((x - 3, y - 3), 2, "white")
            beads.append((label, x, y))
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)
    return beads


def draw_trays(folder):
    """Fill a folder with slides/, clicks.csv for most of those, and new/."""
    rng = np.random.default_rng(0)
    clicks = [("file", "label", "x", "y", "width", "height")]  # a click has no size
    for number in range(24):
        name = f"{number:03}.png"
        beads = draw_tray(Path(folder, "slides", name), rng)
        if number < 16:
            clicks += [(name, *bead, 0, 0) for bead in beads]
    with Path(folder, "clicks.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(clicks)
    for number in range(15, 20):
        draw_tray(Path(folder, "new", f"{number:03}.png"), rng)
