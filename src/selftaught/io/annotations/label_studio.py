"""Label Studio's annotations. Its coordinates are percentages of the picture."""

import json
from base64 import b64decode
from collections.abc import Iterator, Mapping, Sequence
from io import BytesIO, StringIO
from math import cos, radians, sin
from typing import Any
from urllib.parse import quote

import numpy as np

from selftaught.core.arrays import Array
from selftaught.core.limits import MAX_PICTURE_PIXELS
from selftaught.core.progress import with_progress
from selftaught.io.annotations.boxes import around, around_ellipse, around_pieces
from selftaught.io.annotations.image_finder import PICTURE_NAME
from selftaught.io.annotations.label_rows import NONE, Box
from selftaught.io.annotations.shapes import of_mask, of_polygons, polygons_of, runs_of
from selftaught.io.annotations.statements import BRANCH, Document, ExportedImage, Statement
from selftaught.io.images.picture_files import read_picture

PERCENT = 100.0, 100.0
RUN_BITS = 3, 4, 8, 16  # the sizes of a run's length, in a brush's region
REGION_KEYS = {"x", "points", "vertices", "rle", "imageDataURL"}  # a region has one of these

Value = Mapping[str, Any]  # one result, as the JSON and the cells of the CSV both have it
Annotation = tuple[Statement, Sequence[Value]]  # one person's work on one image


def read(tasks: Sequence[Mapping[str, Any]], field: str | None, outlines: bool = False) -> Document:
    """Return the annotations of Label Studio's JSON. A prediction is no label.

    `field` is the key of each task's data that names its image, if the user chose one.
    """
    annotations = list[Annotation]()
    strokes = list[Statement]()
    has_several = False
    for number, task in enumerate(tasks, 1):
        data = task["data"]
        where = f"task {task.get('id', number)}"
        texts = [value for value in data.values() if isinstance(value, str)]
        ours = (task.get("meta") or {}).get("selftaught", {})
        name = data.get(field) if field else ours.get("file") or data.get("image")
        if not name:
            name = max(texts, key=lambda text: bool(PICTURE_NAME.search(text)))
        details = {"set": data.get("split"), "group": data.get("group")}
        base = Statement(where, name, "").with_details(
            details | {key: value for key, value in ours.items() if value}
        )
        strokes += base.strokes(ours)
        has_several |= bool(ours.get("several_labels"))
        done = [each for each in task.get("annotations") or () if not each.get("was_cancelled")]
        for each in [each for each in done if each.get("ground_truth")] or done:
            opinion = str(each.get("id") or len(annotations))
            annotations.append((base._replace(opinion=opinion), _values(each["result"])))
    document = document_of(annotations, outlines)
    document.statements += strokes
    document.has_several |= has_several
    return document


def _values(results: Sequence[Value]) -> list[Value]:
    """Return an annotation's results. One that shares a region's id is given that region's
    shape."""
    # A relation's label names the link between two regions, and is no class.
    kept = (result for result in results if "from_id" not in result)
    values = [{**result, **result.get("value", {})} for result in kept]
    regions = {value["id"]: value for value in values if value.get("id") and REGION_KEYS & {*value}}
    completed: list[Value] = []
    for value in values:
        region = {} if REGION_KEYS & {*value} else regions.get(value.get("id"), {})
        shape = {key: part for key, part in region.items() if not key.endswith("labels")}
        completed.append(shape | value)
    return completed


def document_of(annotations: Sequence[Annotation], outlines: bool = False) -> Document:
    """Return what the annotations say.

    A choice on a region, such as its severity, is a class only if nothing else is.
    """
    has_classes = any(_classes(value, False) for _, values in annotations for value in values)
    document = Document()
    for base, values in with_progress("annotations", annotations, len(annotations), 1):
        found = []
        for value in values:
            outlined = _outlines(value) if outlines else []
            for box, shape in outlined or [(box, "") for box in _boxes(value)]:
                labels = _classes(value, not has_classes)
                if box and not labels:
                    labels = [""]
                mark = base._replace(box=box, frame=box and PERCENT, shape=shape)
                found += [mark._replace(label=name) for name in labels]
        named = {s.box for s in found if s.label}
        document.has_several |= len({s.label for s in found} - {""}) > 1
        document.statements += [s for s in dict.fromkeys(found) if s.label or s.box not in named]
        if not values:
            document.statements.append(base._replace(label=NONE))
    return document


def _classes(value: Value, with_choices_on_regions: bool) -> list[str]:
    labels = [label for key in value if key.endswith("labels") for label in value[key]]
    if with_choices_on_regions or not REGION_KEYS & {*value}:
        labels += [*value.get("choices", ()), *map(BRANCH.join, value.get("taxonomy", ()))]
    return labels


def _outlines(value: Value) -> Sequence[tuple[Box | None, str]]:
    """Return the outlines of a brush's region or of a polygon, with their boxes in percent."""
    if "rle" in value or "imageDataURL" in value:
        painted = _painted(value)
        scale = np.tile(np.divide(PERCENT, painted.shape[::-1]), 2)
        found = of_mask(painted > painted.max() / 2)
        return [(tuple(np.multiply(box, scale).tolist()), text) for box, text in found]
    return [of_polygons([value["points"]])] if value.get("points") else []


def _boxes(value: Value) -> Sequence[Box | None]:
    """Return the boxes around a result's region in percent, or [None] if it has no region."""
    if "rle" in value or "imageDataURL" in value:
        painted = _painted(value)
        scale = np.tile(np.divide(PERCENT, painted.shape[::-1]), 2)
        pieces = np.reshape(around_pieces(painted > painted.max() / 2), (-1, 4))
        boxes: list[Box | None] = [tuple(box) for box in (pieces * scale).tolist()]
        return boxes or [None]
    if points := value.get("points") or [(v["x"], v["y"]) for v in value.get("vertices", ())]:
        return [around(*zip(*points, strict=True))]
    if "x" not in value:
        return [None]
    # Shapes turn in pixels: an ellipse around its middle, and a box around its first corner.
    x, y, degrees = value["x"], value["y"], value.get("rotation") or 0
    aspect = (value.get("original_width") or 1) / (value.get("original_height") or 1)
    if "height" not in value:  # a point's width is only that of its dot
        radii = value.get("radiusX", 0), value.get("radiusY", 0)
        return [around_ellipse(x, y, *radii, degrees, aspect)]
    c, s = cos(radians(degrees)), sin(radians(degrees))
    sides = [(a * value["width"] * aspect, b * value["height"]) for a in (0, 1) for b in (0, 1)]
    xs = [x + (a * c - b * s) / aspect for a, b in sides]
    return [around(xs, [y + a * s + b * c for a, b in sides])]


def _painted(value: Value) -> Array:
    """Return how strongly a brush has covered each pixel: (height, width)."""
    if "rle" not in value:
        png = BytesIO(b64decode(value["imageDataURL"].partition(",")[2]))
        grey = read_picture(png).values.max(axis=2).astype(int)
        return np.asarray(abs(grey - np.median(grey[[0, 0, -1, -1], [0, -1, 0, -1]])))
    bits = StringIO("".join(f"{byte:08b}" for byte in value["rle"]))

    def take(count: int) -> int:
        return int(bits.read(count), 2)

    # RGBA bytes. A run gives its length in one of four sizes, and then one value, or all of them.
    count = take(32)
    word = take(5) + 1
    sizes = [take(4) + 1 for _ in range(4)]
    if count > 4 * MAX_PICTURE_PIXELS:
        raise ValueError("a brush region is too large")
    values = np.zeros(count, np.uint8)
    done = 0
    while done < count:
        repeats = take(1)
        length = take(sizes[take(2)]) + 1
        values[done : done + length] = [take(word) for _ in range(1 if repeats else length)]
        done += length
    return values.reshape(value["original_height"], value["original_width"], 4)[..., 3]


def _regions(box: Box, shape: str, size: tuple[int, int]) -> list[tuple[str, str, dict[str, Any]]]:
    """Return the type, the name of the control, and the value of each region that shows a mark."""
    if polygons := polygons_of(shape, box):
        each = ((100 * corners / size[::-1]).tolist() for corners in polygons)
        return [("polygonlabels", "polygon", {"points": points}) for points in each]
    if shape:
        rle = _brush_bytes(runs_of(shape, box, size))
        return [("brushlabels", "brush", {"format": "rle", "rle": rle})]
    x, y, width, height = (100 * np.array(box) / np.tile(size[::-1], 2)).tolist()
    if not (width or height):
        return [("keypointlabels", "point", {"x": x, "y": y, "width": 1})]
    value = {"x": x, "y": y, "width": width, "height": height, "rotation": 0}
    return [("rectanglelabels", "box", value)]


def _brush_bytes(runs: Sequence[int]) -> list[int]:
    """Encode a mask's runs as `_painted` reads them, always with the longest size of a run."""
    bits = [f"{4 * sum(runs):032b}{8 - 1:05b}", *(f"{size - 1:04b}" for size in RUN_BITS)]
    longest = 2 ** RUN_BITS[-1]
    for turn, run in enumerate(runs):
        for left in range(4 * run, 0, -longest):
            bits.append(f"111{min(left, longest) - 1:016b}{255 * (turn % 2):08b}")
    return list(np.packbits(np.frombuffer("".join(bits).encode(), np.uint8) == ord("1")).tolist())


def write(images: Sequence[ExportedImage], several: bool, are_guesses: bool) -> str:
    """Return the images as Label Studio's JSON. Guesses become predictions, not annotations."""

    def results(image: ExportedImage) -> Iterator[dict[str, Any]]:
        height, width = image.size
        if image.labels:
            yield {
                "type": "choices",
                "from_name": "choice",
                "to_name": "image",
                "value": {"choices": image.labels},
            }
        sizes = {"original_width": width, "original_height": height}
        for label, box, shape in image.marks:
            for kind, name, value in _regions(box, shape, image.size):
                value[kind] = [label]
                yield {"type": kind, "from_name": name, "to_name": "image", "value": value, **sizes}

    tasks = [
        {
            "data": {
                "image": "/data/local-files/?d="
                + quote(image.served_as or image.file, errors="surrogateescape")
            },
            "meta": {
                "selftaught": {"file": image.file, **image.details(), "several_labels": several}
            },
            "predictions" if are_guesses else "annotations": (
                [{"result": list(results(image))}] if image.is_labeled else []
            ),
        }
        for image in images
    ]
    return json.dumps(tasks, indent=1) + "\n"
