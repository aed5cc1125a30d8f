"""The formats that are only read: CVAT's XML, Pascal VOC, YOLO, FiftyOne, and masks."""

from collections.abc import Iterator, Mapping, Sequence
from math import cos, radians, sin
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from selftaught.core.errors import UserError
from selftaught.exchange.statements import SHARES, Statement, around
from selftaught.formats.pairing import TEST_WORDS, TRAINING_WORDS
from selftaught.formats.pictures import read_picture
from selftaught.labels.rows import NONE, Box, side_named

MOST_PIECES = 10  # of one mask: the rest are specks


def cvat(root: Element) -> Iterator[Statement]:
    """CVAT for images 1.1."""
    if root.find("track") is not None:
        raise UserError("it holds a video's tracks. Export it as CVAT for images")
    for image in root.iter("image"):
        subset = image.get("subset", "").lower()
        side = side_named(subset, "") if subset in TEST_WORDS | TRAINING_WORDS else ""
        frame = float(image.attrib["width"]), float(image.attrib["height"])
        base = Statement(
            f"image {image.get('id')}", image.attrib["name"], NONE, frame=frame, set=side
        )
        shapes = [shape for shape in image if "label" in shape.attrib]
        for shape in shapes:
            yield from (
                base._replace(label=shape.attrib["label"], box=box) for box in _cvat_boxes(shape)
            )
        yield from [base] * (not shapes)


def _cvat_boxes(shape: Element) -> list[Box | None]:
    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    if shape.tag == "box":
        x, y, width, height = around(numbers("xtl", "xbr"), numbers("ytl", "ybr"))
        angle = radians(float(shape.get("rotation", 0)))  # around its middle
        along, across = abs(cos(angle)), abs(sin(angle))
        wide, high = width * along + height * across, width * across + height * along
        return [(x + (width - wide) / 2, y + (height - high) / 2, wide, high)]
    if shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        return [(x - across, y - down, 2 * across, 2 * down)]
    if shape.tag == "mask":
        x, y, width, height = numbers("left", "top", "width", "height")
        return [(x, y, width, height)]
    if "points" not in shape.attrib:
        return [None]
    points = [tuple(map(float, pair.split(","))) for pair in shape.attrib["points"].split(";")]
    if shape.tag == "points":
        return [(x, y, 0, 0) for x, y in points]
    return [around(*zip(*points, strict=True))]


def voc(path: Path, root: Element, names: Sequence[str]) -> Iterator[Statement]:
    """`names` are the XML file's own, as a picture's. People rename both, and not what is
    inside."""
    size = [float(root.findtext(f"size/{name}") or 0) for name in ("width", "height")]
    frame = (size[0], size[1]) if all(size) else None
    base = Statement(
        path.name, next(iter(names), root.findtext("filename") or path.stem), NONE, frame=frame
    )
    for thing in root.findall("object"):
        box = None
        if (corners := thing.find("bndbox")) is not None:
            box = around(
                *(
                    [float(corners.findtext(f"{a}{end}", "")) for end in ("min", "max")]
                    for a in "xy"
                )
            )
        yield base._replace(label=thing.findtext("name", "").strip(), box=box)
    yield from [base] * (root.find("object") is None)


def yolo(where: str, name: str, text: str, classes: Mapping[int, str]) -> Iterator[Statement]:
    """A line is a class's number, and then a box's middle and size, or an outline, from 0 to 1."""
    base = Statement(where, name, NONE, frame=SHARES)
    lines = [line.split() for line in text.splitlines() if line.strip()]
    for label, *rest in lines:
        numbers, number = list(map(float, rest)), int(float(label))
        if classes and number not in classes:
            raise UserError(
                f"class {number} is not among the {len(classes)} names. Correct the list of names"
            )
        # A box may be followed by a confidence, or by a pose's points with a 2 for "visible".
        if len(numbers) == 4 or len(numbers) % 2 or 2 in numbers:
            x, y, width, height = numbers[:4]
            box = x - width / 2, y - height / 2, width, height
        else:
            box = around(numbers[0::2], numbers[1::2])
        yield base._replace(label=classes.get(number, str(number)), box=box)
    yield from [base] * (not lines)


def fiftyone(content: Mapping[str, Any]) -> Iterator[Statement]:
    """Its classification and detection data sets. A label may be a place in `classes`."""
    classes = content.get("classes")
    for name, found in content["labels"].items():
        base = Statement(name, name, NONE, frame=SHARES)
        for item in found if isinstance(found, list) else [found] * (found is not None):
            label, box = (
                (item["label"], item.get("bounding_box"))
                if isinstance(item, dict)
                else (item, None)
            )
            label = classes[label] if classes and isinstance(label, int) else str(label)
            yield base._replace(label=label, box=box and tuple(box))
        yield from [base] * (found == [])


def mask(path: Path, name: str, label: str) -> Iterator[Statement]:
    """A mark around each piece that is not black."""
    from scipy import ndimage  # which imports slowly

    picture = read_picture(path, page=1)
    values = picture.values.max(axis=2)
    is_marked = values > (values.max() / 2 if picture.is_lossy else 0)
    pieces, _ = ndimage.label(is_marked, np.ones((3, 3)))
    sizes, boxes = np.bincount(pieces.ravel())[1:], ndimage.find_objects(pieces)
    for piece in np.argsort(-sizes, kind="stable")[:MOST_PIECES]:
        if sizes[piece] >= sizes.max() / 50:
            down, across = boxes[piece]
            box = around((across.start, across.stop), (down.start, down.stop))
            yield Statement(path.name, name, label, box, (values.shape[1], values.shape[0]))
