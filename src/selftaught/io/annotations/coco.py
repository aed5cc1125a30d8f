"""COCO's JSON. It has only boxes, so a label is a box of the whole picture, and a click one of
no size."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from selftaught.core.progress import with_progress
from selftaught.io.annotations import shapes
from selftaught.io.annotations.boxes import around
from selftaught.io.annotations.label_rows import NONE
from selftaught.io.annotations.statements import SHARES, Document, ExportedImage, Statement, listed
from selftaught.io.class_names import natural_order


def read(content: Mapping[str, Any], outlines: bool = False) -> Document:
    """Return what a COCO file says, with the `outlines` if they are wanted."""
    names = {category["id"]: str(category["name"]) for category in content["categories"]}
    by_image: dict[object, list[Any]] = {image["id"]: [] for image in content["images"]}
    for annotation in content["annotations"]:
        by_image[annotation["image_id"]].append(annotation)

    info = content["info"] if isinstance(content.get("info"), dict) else {}
    is_ours = "several_labels" in info
    document = Document(has_several=bool(info.get("several_labels")), has_boxes=True)
    for image in with_progress("images", content["images"], len(by_image), 1):
        base = Statement(f"image {image['id']}", image["file_name"], NONE).with_details(image)
        size = float(image.get("width") or 0), float(image.get("height") or 0)
        # A crowd is many objects without a mark each, so the image is not finished.
        crowds = {names[a["category_id"]] for a in by_image[image["id"]] if _is_crowd(a)}
        if outlines:  # a crowd's area is as good as any
            crowds = set()
        base = base._replace(unknown=(*base.unknown, *sorted(crowds - {*base.unknown})))
        for annotation in by_image[image["id"]]:
            statement = base._replace(label=names[annotation["category_id"]])
            if outlines and (own := _outlined(statement, annotation.get("segmentation"), size)):
                if all(size) and info.get("contributor") == "Label Studio":  # as below
                    own = list(map(_in_shares, own))
                document.statements += own
                continue
            if _is_crowd(annotation):
                document.statements.append(statement)
                continue
            box, outline = annotation.get("bbox"), annotation.get("segmentation")
            if not box and outline and isinstance(outline, list):
                points = [value for polygon in outline for value in polygon]
                box = around(points[::2], points[1::2])
            if box and (tuple(map(float, box)) != (0, 0, *size) or annotation.get("is_mark")):
                x, y, width, height = map(float, box)
                frame = size if all(size) else None
                if frame and outline and info.get("contributor") == "Label Studio":
                    # It stretches outlines, but not boxes, over a turned photograph's stored size.
                    x, y, width, height = (float(v) / size[i % 2] for i, v in enumerate(box))
                    frame = SHARES
                statement = statement._replace(box=(x, y, width, height), frame=frame)
            document.statements.append(statement)
        document.statements += base.strokes(image)
        if not (by_image[image["id"]] or image.get("unlabeled")):
            document.statements.append(base if is_ours else listed(base))
    return document


def _is_crowd(annotation: Mapping[str, Any]) -> bool:
    return bool(int(annotation.get("iscrowd") or 0))


def _outlined(base: Statement, segmentation: Any, size: tuple[float, float]) -> list[Statement]:
    """Return the statements for a list of polygons, or for a mask's runs down its columns."""
    if not segmentation:
        return []
    if isinstance(segmentation, list):
        base = base._replace(frame=size if all(size) else None)
        return base.outlined([shapes.of_polygons(segmentation)])
    runs, (height, width) = segmentation["counts"], segmentation["size"]
    mask = shapes.from_runs(_decoded(runs) if isinstance(runs, str) else runs, height).T
    return base._replace(frame=(width, height)).outlined(shapes.of_mask(mask))


def _in_shares(statement: Statement) -> Statement:
    assert statement.box and statement.frame
    x, y, width, height = (value / statement.frame[i % 2] for i, value in enumerate(statement.box))
    return statement._replace(box=(x, y, width, height), frame=SHARES)


def _decoded(text: str) -> list[int]:
    """A run is signed, with five bits to a character, of which a sixth says that more follow. From
    the fourth run on, it is the difference from the last but one."""
    runs: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        value |= (code & 0x1F) << shift
        shift += 5
        if not code & 0x20:
            value -= 1 << shift if code & 0x10 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def _segmentation(shape: str, box: shapes.Box, size: tuple[int, int]) -> dict[str, Any]:
    runs = shapes.runs_of(shape, box, size, by_columns=True)
    polygons = [corners.round(6).ravel().tolist() for corners in shapes.polygons_of(shape, box)]
    return {"segmentation": polygons or {"size": size, "counts": runs}, "area": sum(runs[1::2])}


def write(images: Sequence[ExportedImage], several: bool, are_guesses: bool) -> str:
    """Return the images as COCO's JSON."""
    names = sorted(
        {name for image in images for name in (*image.labels, *image.unknown)}, key=natural_order
    )
    numbers = {name: number for number, name in enumerate(names, 1)}
    pictures, annotations = [], list[dict[str, Any]]()
    for number, image in enumerate(images, 1):
        height, width = image.size
        about = {"id": number, "file_name": image.file, "width": width, "height": height}
        pictures.append(about | image.details())
        whole = 0, 0, width, height
        marked = {name for name, _, _ in image.marks}
        unmarked = [(name, whole, "") for name in image.labels if name not in marked]
        for name, box, shape in (*unmarked, *image.marks):
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": numbers[name],
                    "bbox": box,
                    "area": box[2] * box[3],
                    "segmentation": [],  # with an outline, CVAT would make it a polygon
                    "iscrowd": 0,
                }
                | ({"is_mark": True} if box == whole and name in marked else {})
                | (_segmentation(shape, box, image.size) if shape else {})
            )
    content = {
        "info": {
            "description": "A model's guesses" if are_guesses else "Labels",
            "several_labels": several,
        },
        "licenses": [],
        "categories": [{"id": number, "name": name} for name, number in numbers.items()],
        "images": pictures,
        "annotations": annotations,
    }
    return json.dumps(content, indent=1) + "\n"
