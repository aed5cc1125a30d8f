"""What all the pictures share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from unicodedata import east_asian_width

import numpy as np
from PIL import Image

from selftaught.core.arrays import Array, Floats, pixel_values
from selftaught.core.storage import atomic_path
from selftaught.io.images.packing import as_squares

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Class names are any text. These fill the gaps in Matplotlib's own font, where installed.
WIDE_FONTS = ("Noto Sans CJK JP", "WenQuanYi Zen Hei", "Arial Unicode MS", "Microsoft YaHei")
MAX_CLASSES_SHOWN = 40
LARGEST_CELL = 72


@contextmanager
def figure(path: Path, width: float, height: float) -> Iterator["Axes"]:
    """Yield axes of this size in inches, saved with their labels as a PNG when the block ends."""
    import matplotlib  # which takes longer than the split, whose picture is usually cached
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.font_manager import get_font_names

    fonts = ["DejaVu Sans", *(font for font in WIDE_FONTS if font in get_font_names())]
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # a user's matplotlibrc must not change the bytes, or call TeX
        matplotlib.rcParams.update({"text.parse_math": False, "font.family": fonts})
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        drawing = Figure((width, height))
        yield drawing.add_axes((0, 0, 1, 1))
        with atomic_path(path) as partial:
            # Given "tight", Matplotlib would draw everything twice.
            box = drawing.get_tightbbox(FigureCanvasAgg(drawing).get_renderer()).padded(0.1)  # type: ignore[no-untyped-call]
            drawing.savefig(
                partial,
                format="png",
                bbox_inches=box,
                metadata={"Software": None},
                pil_kwargs={"compress_level": 3},  # the usual 6 takes longer than the drawing
            )


def mosaic(images: Array, columns: int, gap_below: int = 0) -> Floats:
    """Lay out images (n, height, width, channels) as one RGB picture of cells on white."""
    count, height, width, _ = images.shape
    rows = max(1, -(-count // columns))
    gap = max(1, width // 20)
    cells = np.ones((rows * columns, height + gap + gap_below, width + gap, 3), np.float32)
    cells[:count, :height, :width] = pixel_values(images).clip(0, 1)
    grid = cells.reshape(rows, columns, *cells.shape[1:]).swapaxes(1, 2)
    return grid.reshape(rows * cells.shape[1], -1, 3)


def thumbnails(images: Array) -> Array:
    """Shrink large images to about the size at which they are shown. Matplotlib does so slowly."""
    images = as_squares(images)
    factor = min(images.shape[1:3]) // LARGEST_CELL
    if factor < 2 or images.dtype != np.uint8 or not len(images):
        return images
    small = np.array([Image.fromarray(image.squeeze()).reduce(factor) for image in images])
    return small.reshape(*small.shape[:3], -1)


def show_mosaic(axes: "Axes", images: Array, columns: int, gap_below: float = 0) -> None:
    """Draw cells so that the one in row r and column c spans [c, c+1] × [r, r+1].

    `gap_below` is a share of their height.
    """
    images = thumbnails(images)
    picture = mosaic(images, columns, round(gap_below * images.shape[1]))
    rows = max(1, -(-len(images) // columns))
    aspect = (picture.shape[0] / rows) / (picture.shape[1] / columns)
    picture = (255 * picture).round().astype(np.uint8)
    axes.imshow(picture, extent=(0, columns, rows, 0), aspect=aspect, interpolation="nearest")
    axes.set(xticks=[], yticks=[], frame_on=False)
    axes.tick_params(length=0)


def shortened(name: str, limit: int = 40, *, keep_end: bool = False) -> str:
    """Cut a name to `limit` letters' width. Chinese, Japanese and Korean signs count as two."""
    letters = name[::-1] if keep_end else name
    widths = np.cumsum([1 + (east_asian_width(letter) in "WF") for letter in letters])
    if not len(widths) or widths[-1] <= limit:
        return name
    short = letters[: int(np.sum(widths < limit))] + "…"
    return short[::-1] if keep_end else short
