"""Trays of beads, drawn in code: things to count that the project may ship."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

COLOURS = {"amber": (215, 140, 40), "blue": (60, 110, 200)}
FINER = 3  # times the size at which it is drawn

Mark = tuple[str, float, float]  # a class, and an x and y from 0 to 1


def tray(
    seed: int, counts: dict[str, int], size: tuple[int, int] = (448, 448), radius: float = 13
) -> tuple[Image.Image, list[Mark]]:
    """`size` is a width and a height. Beads may touch."""
    rng, marks = np.random.default_rng(seed), list[Mark]()
    cloth = rng.normal(0, 9, (size[1] // 4, size[0] // 4, 1)) + np.array([70, 78, 72])
    picture = Image.fromarray(cloth.astype(np.uint8)).resize((FINER * size[0], FINER * size[1]))
    pen, taken = ImageDraw.Draw(picture), np.empty((0, 2))
    for name in (name for name, count in counts.items() for _ in range(count)):
        free = rng.uniform(radius, np.subtract(size, radius), (200, 2))
        gaps = np.linalg.norm(free[:, None] - taken, axis=2).min(axis=1, initial=np.inf)
        at = free[np.argmax(gaps.clip(max=1.9 * radius))]
        taken, own = np.vstack([taken, at]), radius * rng.uniform(0.85, 1.1)
        colour = np.array(COLOURS[name]) * rng.uniform(0.8, 1.1)
        for share in np.linspace(1, 0.15, 8):
            middle = FINER * (at - 0.3 * own * (1 - share))
            shade = (colour * (1.25 - 0.6 * share) + 90 * (share < 0.2)).clip(0, 255).astype(int)
            pen.circle(middle.tolist(), FINER * own * share, tuple(shade.tolist()))
        marks.append((name, at[0] / size[0], at[1] / size[1]))
    return picture.filter(ImageFilter.GaussianBlur(1.5)).reduce(FINER), marks
