"""Masks, whose values or colours may stand for classes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from selftaught.core.arrays import Array
from selftaught.core.errors import UserError, short_list
from selftaught.core.progress import with_progress
from selftaught.io.annotations.boxes import (
    MAX_PIECES,
    around,
    around_pieces,
    count_pieces,
    lone_pixels,
)
from selftaught.io.annotations.label_rows import NONE, Box
from selftaught.io.annotations.shapes import Outline, of_mask
from selftaught.io.annotations.statements import Statement, listed
from selftaught.io.images.picture_files import read_picture

NO_CLASS = re.compile(r"(?i)_*(back_?ground|bg|ignored?|void|unlabell?ed|none)_*")
VOID = 255  # Pascal VOC's value for the edges
DOTS = 0.8  # the share of a dot mask's marked pixels that touch no other
SAMPLE_MASKS = 20
# Of masks with a number for each object: so many in some mask, so many pixels and pieces for each.
FEWEST_NUMBERS, MIN_PIXELS, SPLIT = 8, 4, 1.25

MaskValue = int | tuple[int, ...]  # a grey level or palette index, or a colour
ValueNames = Mapping[MaskValue, str]


def _voc_colour(value: int) -> tuple[int, ...]:
    """Pascal VOC's palette deals a value's bits out to red, green and blue, from the top."""
    colour = [0, 0, 0]
    for bit in range(9):
        rank, channel = divmod(bit, 3)
        colour[channel] |= (value >> bit & 1) << (7 - rank)
    return tuple(colour)


VOC_COLOURS: dict[MaskValue, int] = {_voc_colour(value): value for value in range(256)}


def plain_marks(path: Path, name: str, label: str) -> list[Statement]:
    """Return a mark of the class `label` around each connected component that is not black.

    `path` is the mask, and `name` is that of its picture.
    """
    picture = read_picture(path, page=1)
    values = picture.values.max(axis=2)
    boxes = _boxes_or_clicks(values > (values.max() / 2 if picture.is_lossy else 0))
    return [Statement(path.name, name, label, box, values.shape[::-1]) for box in boxes]


def _boxes_or_clicks(is_marked: Array) -> list[Box]:
    """Return a box around each connected component, or a click on each pixel of a dot mask."""
    if not _are_dots(is_marked) or is_marked.sum() > MAX_PIECES:  # so many are refused as noise
        return around_pieces(is_marked)
    return [(x, y, 0, 0) for y, x in np.argwhere(is_marked).tolist()]


def are_numbered(paths: Sequence[Path]) -> bool:
    """Return whether these masks give each object a number of its own, as Cellpose's do.

    A class's value turns up in several places of one mask, and classes are few.
    """
    counts, pieces = [], 0
    for path in paths[:: 1 + len(paths) // SAMPLE_MASKS]:
        picture = read_picture(path, page=1)
        if picture.is_lossy:
            return False
        numbers = _numbers(path)
        spans = _spans(numbers)
        if len(spans) * MIN_PIXELS > np.count_nonzero(numbers) and not _are_dots(numbers):
            return False  # the shades of a soft edge, or a photograph
        counts.append(len(spans))
        pieces += sum(count_pieces(numbers[span] == number) for number, span in spans)
    return max(counts, default=0) >= FEWEST_NUMBERS and pieces <= SPLIT * sum(counts)


def numbered_marks(path: Path, name: str, label: str) -> list[Statement]:
    """Return a mark of the class `label` around each number in a mask, even where two touch."""
    numbers = _numbers(path)
    base = Statement(path.name, name, label, frame=numbers.shape[::-1])
    extent = 0 if _are_dots(numbers) else 1
    marks = [
        base._replace(box=around((x.start, x.stop - 1 + extent), (y.start, y.stop - 1 + extent)))
        for _, (y, x) in _spans(numbers)
    ]
    return marks or [listed(base)]


def _are_dots(numbers: Array) -> bool:
    return bool(lone_pixels(numbers > 0) >= DOTS * np.count_nonzero(numbers))


def _numbers(path: Path) -> Array:
    """Return a mask (height, width) whose values count from 1, with 0 for the background."""
    codes, _ = _read_codes(path)
    values = np.union1d(codes, [0])
    return np.asarray(values.searchsorted(codes), np.int32)


def _spans(numbers: Array) -> list[tuple[int, tuple[slice, ...]]]:
    from scipy import ndimage  # which imports slowly

    return [(n, span) for n, span in enumerate(ndimage.find_objects(numbers), 1) if span]


def named_marks(path: Path, name: str, names: ValueNames) -> Iterator[Statement]:
    """Yield a mark around each connected component of each value that `names` calls a class."""
    codes, mask_values = _read_codes(path)
    base = Statement(path.name, name, "", frame=codes.shape[::-1])
    marks = [
        base._replace(label=label, box=box)
        for code, label in _class_codes(mask_values, names)
        for box in _boxes_or_clicks(codes == code)
    ]
    yield from marks or [listed(base)]


def outlines(
    path: Path, name: str, label: str, names: ValueNames, is_numbered: bool
) -> list[Statement]:
    """Return the outline of each class that `names` has, of each number, or else of all that is not
    black. The last two are of the class `label`. An empty mask says that there is nothing."""
    found: list[tuple[str, Iterator[Outline]]]
    if names:
        codes, mask_values = _read_codes(path)
        found = [(own, of_mask(codes == code)) for code, own in _class_codes(mask_values, names)]
    elif is_numbered:
        codes = _numbers(path)
        found = [
            (label, of_mask(codes[y, x] == n, x.start, y.start)) for n, (y, x) in _spans(codes)
        ]
    else:
        picture = read_picture(path, page=1)
        codes = picture.values.max(axis=2)
        least = max(codes.max() / 2, 32 if picture.is_lossy else 0)  # half of a soft edge is inside
        found = [(label, of_mask(codes > least))]
    base = Statement(path.name, name, NONE, frame=codes.shape[::-1])
    return [s for own, each in found for s in base._replace(label=own).outlined(each)] or [base]


def values_as_names(paths: Sequence[Path]) -> dict[MaskValue, str]:
    """Return a name for each value of masks that come without any, or nothing if they have only
    one. A colour's is as on the web, such as ff0000."""
    found = _values_in_use(paths, void=None)
    if len(found) < 2:
        return {}
    return {v: str(v) if isinstance(v, int) else "".join(f"{c:02x}" for c in v) for v in found}


def _class_codes(
    mask_values: Mapping[int, list[MaskValue]], names: ValueNames
) -> Iterator[tuple[int, str]]:
    """Yield each code of one mask that stands for a class, with that class."""
    has_colours = any(isinstance(value, tuple) for value in names)
    for code, forms in mask_values.items():
        known = forms if has_colours else [forms[-1], VOC_COLOURS.get(forms[0], -1)]
        label = next((names[value] for value in known if value in names), None)
        if label is None and not {0, VOID} & {*known}:
            raise UserError(f"the list of names has none for its value {forms[-1]}. Add it there")
        if label and not NO_CLASS.fullmatch(label):
            yield code, label


def classes_in(names: ValueNames) -> set[str]:
    """Return the names that are classes, unlike the background."""
    return {name for name in names.values() if not NO_CLASS.fullmatch(name)}


def names_by_value(names: ValueNames, paths: Sequence[Path]) -> ValueNames:
    """Return the class of each value in these masks, or nothing if they are just black and white.

    `names` is a list, which starts at 0 with the background, or at 1 without it.
    """
    if any(isinstance(value, tuple) for value in names):  # black is CVAT's background
        background = names.get((0, 0, 0))
        return {value: "" if name == background else name for value, name in names.items()}
    found = _values_in_use(paths)
    if found == {VOID} or (len(found) == 1 == len(classes_in(names))):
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
    """Raise `UserError` if masks whose values have no names use several values."""
    found = _values_in_use(paths)
    if len(found) > 1:
        raise UserError(
            f"its masks have the values {short_list(sorted(found, key=str), 6)}, which seem to be "
            "classes. Name them in a class_names.txt beside the masks: `background` for 0, and "
            "then a line for each value from 1. For colours, a labelmap.txt has lines such as "
            "`dent:255,0,0::`"
        )


def _values_in_use(paths: Sequence[Path], void: int | None = VOID) -> set[MaskValue]:
    """Return the values other than black that fill an area, unlike the shades of a soft edge.
    `void` counts only if it is alone."""
    found = set[MaskValue]()
    for codes, mask_values in map(_read_codes, with_progress("masks", paths, len(paths), 1)):
        corners = codes[:-2, :-2], codes[:-2, 2:], codes[2:, :-2], codes[2:, 2:]
        is_solid = np.all([corner == corners[0] for corner in corners[1:]], axis=0)
        is_soft = len(mask_values) > 2 and VOID in (own[-1] for own in mask_values.values())
        kept = np.unique(corners[0][is_solid]).tolist() if is_soft else mask_values
        found.update(mask_values[code][-1] for code in kept)
    return found - {0, void} or found - {0}


def _read_codes(path: Path) -> tuple[Array, dict[int, list[MaskValue]]]:
    """Return a code for each pixel (height, width), and each code's forms: its colour and then its
    value, if it has one."""
    picture = read_picture(path, page=1)
    with suppress(UnidentifiedImageError), Image.open(path) as image:
        if image.mode == "P":
            codes = np.asarray(image)
            palette = image.getpalette() or []
            used = np.unique(codes).tolist()
            return codes, {code: [tuple(palette[3 * code :][:3]), code] for code in used}
    values = picture.values[..., :3].astype(np.int64)
    if picture.is_lossy:
        values = (values > max(values.max() / 2, 32)) * VOID
    colours = np.broadcast_to(values, (*values.shape[:2], 3))
    if values.max() >= 2**16:  # only numbered objects go so high
        return values[..., 0], {code: [code] for code in np.unique(values[..., 0]).tolist()}
    codes = colours @ (1 << 32, 1 << 16, 1)
    forms: dict[int, list[MaskValue]] = {}
    for code in np.unique(codes).tolist():
        rgb = code >> 32, code >> 16 & 0xFFFF, code & 0xFFFF
        is_grey = len(set(rgb)) == 1
        forms[code] = [rgb, rgb[0]] if is_grey else [rgb]
    return codes, forms
