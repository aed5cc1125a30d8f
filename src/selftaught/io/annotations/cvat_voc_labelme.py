"""The formats that are only read: CVAT's XML, Pascal VOC, LabelMe and FiftyOne."""

from collections.abc import Iterator, Mapping
from math import cos, dist, radians, sin
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml import ElementTree

from selftaught.core.errors import UserError
from selftaught.io.annotations import clicks
from selftaught.io.annotations.boxes import around, around_ellipse, centred
from selftaught.io.annotations.image_finder import ImageFinder
from selftaught.io.annotations.label_rows import NONE, Box, side_named
from selftaught.io.annotations.shapes import Outline, from_runs, of_ellipse, of_mask, of_polygons
from selftaught.io.annotations.statements import SHARES, Statement, UnknownFormat, listed
from selftaught.io.csv_table import check_size
from selftaught.io.images.array_pairing import TEST_WORDS, TRAINING_WORDS


def xml(path: Path, find: ImageFinder, outlines: bool = False) -> list[Statement]:
    """Return what an XML file says, in CVAT's format, Pascal VOC's or Cell Counter's."""
    check_size(path)
    root: Element | None = ElementTree.parse(path).getroot()
    if root is not None and root.tag == clicks.CELL_COUNTER:
        return list(clicks.cell_counter(path, root, find))
    if root is None or root.tag not in ("annotations", "annotation"):
        raise UnknownFormat
    return list(_cvat(root, outlines) if root.tag == "annotations" else _voc(path, root, find))


def _cvat(root: Element, outlines: bool) -> Iterator[Statement]:
    """Yield the statements of the format that is called CVAT for images 1.1."""
    if root.find("track") is not None:
        raise UserError("it holds a video's tracks. Export it as CVAT for images")
    own_subset = root.findtext("meta/task/subset") or root.findtext("meta/job/subset") or ""
    for image in root.iter("image"):
        subset = image.get("subset", own_subset).lower()
        side = side_named(subset, "") if subset in TEST_WORDS | TRAINING_WORDS else ""
        frame = float(image.attrib["width"]), float(image.attrib["height"])
        base = Statement(
            f"image {image.get('id')}", image.attrib["name"], "", frame=frame, set=side
        )
        shapes = [shape for shape in image if "label" in shape.attrib]
        for shape in shapes:
            named = base._replace(label=shape.attrib["label"])
            outlined = named.outlined(_cvat_outlines(shape)) if outlines else []
            yield from outlined or (named._replace(box=box) for box in _cvat_boxes(shape))
        if not shapes:
            yield listed(base)


def _cvat_outlines(shape: Element) -> list[Outline]:
    if shape.tag == "polygon":
        return [of_polygons([[pair.split(",") for pair in shape.attrib["points"].split(";")]])]
    if shape.tag == "ellipse":
        x, y, across, down = (float(shape.attrib[name]) for name in ("cx", "cy", "rx", "ry"))
        return [of_ellipse(x, y, across, down, float(shape.get("rotation", 0)))]
    if shape.tag == "mask" and "rle" in shape.attrib:
        left, top, width = (float(shape.attrib[name]) for name in ("left", "top", "width"))
        return list(of_mask(from_runs(shape.attrib["rle"].split(","), int(width)), left, top))
    return []


def _cvat_boxes(shape: Element) -> list[Box | None]:
    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    degrees = float(shape.get("rotation", 0))  # around its middle
    if shape.tag == "box":
        x, y, width, height = around(numbers("xtl", "xbr"), numbers("ytl", "ybr"))
        along, across = abs(cos(radians(degrees))), abs(sin(radians(degrees)))
        wide, high = width * along + height * across, width * across + height * along
        return [centred(x + width / 2, y + height / 2, wide, high)]
    if shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        return [around_ellipse(x, y, across, down, degrees)]
    if shape.tag == "mask":
        x, y, width, height = numbers("left", "top", "width", "height")
        runs = list(map(int, shape.get("rle", f"0,{width * height:.0f}").split(",")))
        is_marked = from_runs(runs, int(width))
        ys, xs = (np.flatnonzero(is_marked.any(axis=axis)) for axis in (1, 0))
        if not len(ys):
            return [None]
        return [around((x + xs[0], x + xs[-1] + 1), (y + ys[0], y + ys[-1] + 1))]
    # A skeleton's points are its children's.
    shown = (part for part in shape.iter() if part is shape or part.get("outside") != "1")
    pairs = [pair for part in shown for pair in part.get("points", "").split(";") if pair.strip()]
    points = [tuple(map(float, pair.split(","))) for pair in pairs]
    if not points:
        return [None]
    if shape.tag == "points":
        return [(x, y, 0, 0) for x, y in points]
    return [around(*zip(*points, strict=True))]


def _named_after(path: Path, inside: str | None, size: list[Any], find: ImageFinder) -> Statement:
    """Return the base statement for a file of labels, whose own name says most about its picture.

    People rename a picture and its file of labels, and not the name that is `inside`.
    """
    name = find.picture_of(path.absolute(), path.stem)
    if inside and len(find(name)) != 1 and (find(inside) or not find(name)):
        name = inside
    width, height = (float(side or 0) for side in size)
    return Statement(path.name, name, "", frame=(width, height) if width and height else None)


def _voc(path: Path, root: Element, find: ImageFinder) -> Iterator[Statement]:
    """Yield the statements of Pascal VOC's XML. The first LabelMe's differs only in its
    outlines."""
    size = [root.findtext(f"size/{name}") for name in ("width", "height")]
    base = _named_after(path, root.findtext("filename"), size, find)
    objects = root.findall("object")
    for element in objects:
        xs, ys = _voc_coordinates(element, "x"), _voc_coordinates(element, "y")
        box = around(xs, ys) if xs or ys else None
        yield base._replace(label=element.findtext("name", "").strip(), box=box)
    if not objects:
        yield listed(base)


def _voc_coordinates(element: Element, axis: str) -> list[float]:
    paths = f"bndbox/{axis}min", f"bndbox/{axis}max", f"polygon/pt/{axis}"
    return [float(number.text or "") for path in paths for number in element.findall(path)]


def labelme(
    path: Path, content: Mapping[str, Any], find: ImageFinder, outlines: bool = False
) -> Iterator[Statement]:
    """Yield the statements of one of LabelMe's JSON files: its flags, and its shapes."""
    size = [content.get("imageWidth"), content.get("imageHeight")]
    base = _named_after(path, content.get("imagePath"), size, find)
    found = [base._replace(label=f) for f, is_set in (content.get("flags") or {}).items() if is_set]
    for shape in content["shapes"]:
        kind, points = shape.get("shape_type"), shape["points"]
        boxes = [around(*zip(*points, strict=True))]
        own = [of_polygons([points])] if outlines and kind in ("polygon", None) else []
        if kind == "circle":  # its middle, and a point on its rim
            (x, y), radius = points[0], dist(*points)
            boxes = [around_ellipse(x, y, radius, radius)]
            own = [of_ellipse(x, y, radius, radius)] if outlines else []
        elif kind == "points":
            boxes = [(x, y, 0, 0) for x, y in points]
        named = base._replace(label=str(shape["label"]))
        found += named.outlined(own) or [named._replace(box=box) for box in boxes]
    yield from [s for s in found if s.label not in ("__ignore__", "_background_")] or [listed(base)]


def fiftyone(content: Mapping[str, Any]) -> Iterator[Statement]:
    """Yield the statements of FiftyOne's classification or detection data set.

    A label may be an index into `classes`.
    """
    classes = content.get("classes")
    for name, found in content["labels"].items():
        if found is None:
            continue
        base = Statement(name, name, NONE, frame=SHARES)
        items = found if isinstance(found, list) else [found]
        if not items:
            yield base
        for item in items:
            if isinstance(item, dict):
                label, box = item["label"], item.get("bounding_box")
            else:
                label, box = item, None
            label = classes[label] if classes and isinstance(label, int) else str(label)
            yield base._replace(label=label, box=box and tuple(box))
