"""Masks, whose values or colours may stand for classes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from selftaught.core.arrays import Array
from selftaught.core.errors import UserError, short_list
from selftaught.core.progress import reported
from selftaught.io.annotations.boxes import around_pieces
from selftaught.io.annotations.statements import Statement, listed
from selftaught.io.images.picture_files import read_picture

NO_CLASS = re.compile(r"(?i)_*(back_?ground|bg|ignored?|void|unlabell?ed|none)_*")
VOID = 255  # Pascal VOC's value for the edges

Shade = int | tuple[int, ...]  # a value, or a colour
Shades = Mapping[Shade, str]

# Pascal VOC's palette deals a value's bits out to red, green and blue, from the top.
VOC_COLOURS: dict[Shade, int] = {
    tuple(sum((n >> 3 * i + c & 1) << 7 - i for i in range(3)) for c in range(3)): n
    for n in range(256)
}


def plain_marks(path: Path, name: str, label: str) -> list[Statement]:
    """A mark around each piece that is not black."""
    picture = read_picture(path, page=1)
    values = picture.values.max(axis=2)
    boxes = around_pieces(values > (values.max() / 2 if picture.is_lossy else 0))
    return [Statement(path.name, name, label, box, values.shape[::-1]) for box in boxes]


def named_marks(path: Path, name: str, names: Shades) -> Iterator[Statement]:
    codes, shades = _shades(path)
    base, marks = Statement(path.name, name, "", frame=codes.shape[::-1]), []
    has_colours = any(isinstance(shade, tuple) for shade in names)
    for code, own in shades.items():
        known = own if has_colours else [own[-1], VOC_COLOURS.get(own[0], -1)]
        label = next((names[shade] for shade in known if shade in names), None)
        if label is None and not {0, VOID} & {*known}:
            raise UserError(f"the list of names has none for its value {own[-1]}. Add it there")
        if label and not NO_CLASS.fullmatch(label):
            marks += [base._replace(label=label, box=box) for box in around_pieces(codes == code)]
    yield from marks or [listed(base)]


def classes_in(names: Shades) -> set[str]:
    return {name for name in names.values() if not NO_CLASS.fullmatch(name)}


def by_shade(names: Shades, paths: Sequence[Path]) -> Shades:
    """From a list of names, which starts at 0 with the background, or at 1 without it. Empty
    for masks that are only black and white."""
    if any(isinstance(shade, tuple) for shade in names):  # black is CVAT's background
        return {s: "" if name == names.get((0, 0, 0)) else name for s, name in names.items()}
    if (found := _found(paths)) == {VOID} or (len(found) == 1 == len(classes_in(names))):
        return {}
    lines = [name for name in names.values() if name != "__ignore__"]  # LabelMe's is −1
    if list(names) != list(range(len(names))) or NO_CLASS.fullmatch(lines[0]):
        return names if len(lines) == len(names) else dict(enumerate(lines))
    if len(lines) in found:
        return dict(enumerate(lines, 1))
    raise UserError(
        f"its first name, {lines[0]}, could be the masks' value 0 or 1. Start the list with "
        "`background`, for value 0"
    )


def require_one_value(paths: Sequence[Path]) -> None:
    if len(found := _found(paths)) > 1:
        raise UserError(
            f"its masks have the values {short_list(sorted(found, key=str), 6)}, which seem to be "
            "classes. Name them in a class_names.txt beside the masks: `background` for 0, and "
            "then a line for each value from 1. For colours, a labelmap.txt has lines such as "
            "`dent:255,0,0::`"
        )


def _found(paths: Sequence[Path]) -> set[Shade]:
    """What fills an area, unlike the shades of a soft edge, apart from black."""
    found = set[Shade]()
    for codes, shades in map(_shades, reported("masks", paths, len(paths), 1)):
        corners = codes[:-2, :-2], codes[:-2, 2:], codes[2:, :-2], codes[2:, 2:]
        is_solid = np.all([corner == corners[0] for corner in corners[1:]], axis=0)
        is_soft = len(shades) > 2 and VOID in (own[-1] for own in shades.values())
        kept = np.unique(corners[0][is_solid]).tolist() if is_soft else shades
        found.update(shades[code][-1] for code in kept)
    return found - {0, VOID} or found - {0}


def _shades(path: Path) -> tuple[Array, dict[int, list[Shade]]]:
    """A code for each pixel. For each code, its colour and then its value, if it has one."""
    picture = read_picture(path, page=1)
    with suppress(UnidentifiedImageError), Image.open(path) as image:
        if image.mode == "P":
            codes, palette = np.asarray(image), image.getpalette() or []
            used = np.unique(codes).tolist()
            return codes, {code: [tuple(palette[3 * code :][:3]), code] for code in used}
    values = picture.values[..., :3].astype(np.int64)
    if picture.is_lossy:
        values = (values > max(values.max() / 2, 32)) * VOID
    colours = np.broadcast_to(values, (*values.shape[:2], 3))
    codes = colours @ (1 << 32, 1 << 16, 1)
    triples = {c: (c >> 32, c >> 16 & 0xFFFF, c & 0xFFFF) for c in np.unique(codes).tolist()}
    return codes, {c: [rgb, rgb[0]] if len({*rgb}) == 1 else [rgb] for c, rgb in triples.items()}
