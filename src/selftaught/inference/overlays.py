"""Drawing an answer over its picture: the heat map, and rings around what was found."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from selftaught.core.arrays import Array, Bytes, Floats
from selftaught.tasks.answer import Answer

# Heat runs from 0 to 1, and is a half at the limit.
STOPS = 0.25, 0.4, 0.5, 0.75, 1
COLOURS = np.array(
    [
        [40, 90, 220, 0],
        [40, 150, 230, 70],
        [255, 220, 0, 110],
        [235, 40, 20, 140],
        [170, 0, 120, 160],
    ]
)
RINGS = "white", "cyan", "lime", "yellow", "magenta"
TINTS = (0, 255, 255), (255, 85, 255), (255, 136, 0), (85, 153, 255), (255, 51, 51), (136, 255, 0)
LARGEST_SIDE, NARROWEST, LEGEND = 1024, 320, 38


def overlay(heat: Floats, size: tuple[int, int]) -> Image.Image:
    """Colour a heat map (rows, columns), to lay over a picture of this width and height. A white
    line follows the threshold."""
    small = Image.fromarray(heat.astype(np.float32))
    smooth = np.asarray(small.resize(size, Image.Resampling.BICUBIC))
    colours = _coloured(smooth)
    is_past = smooth >= 0.5
    for axis in (0, 1):
        colours[np.diff(is_past, axis=axis, append=is_past.take([-1], axis))] = 255
    return Image.fromarray(colours)


def draw_answer(answer: Answer, pixels: Bytes, size: tuple[int, ...]) -> Image.Image:
    """Draw the picture under its heat map, with the answer and the scale. `size` is the height and
    width that x and y refer to."""
    heat, limit = answer.heat_map()
    scale = np.clip(max(size), NARROWEST, LARGEST_SIDE) / max(size)
    height, width = (max(1, round(scale * side)) for side in size)
    picture = as_picture(pixels).convert("RGBA").resize((width, height))
    sheet = Image.new("RGB", (max(width, NARROWEST), height + LEGEND), "white")
    mask, numbers = answer.mask, answer.numbers
    if mask is None or numbers is None:
        layer = overlay(heat, picture.size)
    else:
        layer = _tinted(mask, numbers, picture.size)
    sheet.paste(Image.alpha_composite(picture, layer))

    pen = ImageDraw.Draw(sheet)
    pen.font = ImageFont.load_default(12)
    ringed = answer.rings
    colours: dict[str, str] = {}
    radius = np.clip(0.25 * (width * height / max(1, len(ringed))) ** 0.5, 3, 14)
    for label, _, x, y in ringed:
        if x is not None and y is not None:
            middle = (x + 0.5) * scale, (y + 0.5) * scale
            is_first = label not in colours
            colour = colours.setdefault(label, RINGS[len(colours) % len(RINGS)])
            pen.circle(middle, radius + 1, outline="black")
            pen.circle(middle, radius, outline=colour, width=2)
            if is_first:  # the colour names the rest
                corner = min(x * scale + 16, width - 7 * len(label)), min(y * scale, height - 14)
                pen.text(corner, label, colour, stroke_width=2, stroke_fill="black")
    if limit:
        bar = Image.fromarray(_coloured(np.tile(np.linspace(0, 1, 160), (12, 1))))
        opacity = bar.getchannel("A").point(lambda alpha: min(255, 2 * alpha))
        sheet.paste(bar, (8, height + 4), opacity)
        pen.rectangle((8, height + 4, 168, height + 16), outline="grey")
        pen.line((88, height + 2, 88, height + 18), "black", 2)
        pen.text((88, height + 20), limit, "black", anchor="mt")
    pen.text((180 if limit else 8, height + 4), answer.caption, "black")
    return sheet


def _tinted(mask: Array, numbers: Array, size: tuple[int, int]) -> Image.Image:
    """Colour a mask's classes, with a line around each of its numbered pieces, to lay over a
    picture of this width and height."""
    classes, pieces = (
        np.asarray(Image.fromarray(each).resize(size, Image.Resampling.NEAREST), int)
        for each in (mask, numbers)
    )
    colours = np.array([(*colour, 90) for colour in TINTS], np.uint8)[(classes - 1) % len(TINTS)]
    for axis in (0, 1):
        for shift in (1, -1):
            colours[pieces != np.roll(pieces, shift, axis), 3] = 255
    colours[classes == 0] = 0
    return Image.fromarray(colours)


def as_picture(pixels: Bytes) -> Image.Image:
    """Turn pixels (height, width, channels) into a Pillow image."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _coloured(heat: Floats) -> Bytes:
    channels = [np.interp(heat, STOPS, channel) for channel in COLOURS.T]
    return np.stack(channels, axis=-1).astype(np.uint8)
