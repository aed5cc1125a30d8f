"""COCO's JSON. It has only boxes, so a label is a box of the whole picture, and a click one of
no size."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from selftaught.exchange.statements import Document, Image, Statement, around
from selftaught.formats.class_names import natural_order
from selftaught.labels.rows import NONE, side_named


def read(content: Mapping[str, Any]) -> Document:
    names = {category["id"]: str(category["name"]) for category in content["categories"]}
    found: dict[object, list[Any]] = {image["id"]: [] for image in content["images"]}
    for annotation in content["annotations"]:
        found[annotation["image_id"]].append(annotation)

    info = content.get("info")
    document = Document(
        has_several=isinstance(info, dict) and bool(info.get("several_labels")), has_boxes=True
    )
    for image in content["images"]:
        where, size = f"image {image['id']}", (image.get("width"), image.get("height"))
        base = Statement(
            where,
            image["file_name"],
            NONE,
            set=side_named(image.get("set", ""), where),
            group=str(image.get("group", "")),
            unknown=tuple(image.get("unknown", ())),
        )
        for annotation in found[image["id"]]:
            box, outline = (
                tuple(map(float, annotation.get("bbox") or ())),
                annotation.get("segmentation"),
            )
            if not box and outline and isinstance(outline, list):
                points = [value for polygon in outline for value in polygon]
                box = around(points[::2], points[1::2])
            statement = base._replace(label=names[annotation["category_id"]])
            if box and box != (0, 0, *(float(side or 0) for side in size)):
                x, y, width, height = box
                statement = statement._replace(
                    box=(x, y, width, height), frame=size if all(size) else None
                )
            document.statements.append(statement)
        document.statements += [base] * (not found[image["id"]])
    return document


def write(images: Sequence[Image], several: bool, are_guesses: bool) -> str:
    names = sorted(
        {name for image in images for name in (*image.labels, *image.unknown)}, key=natural_order
    )
    numbers = {name: number for number, name in enumerate(names, 1)}
    listed, annotations = [], list[dict[str, Any]]()
    for number, image in enumerate(images, 1):
        height, width = image.size
        ours = {key: value for key in ("set", "group", "unknown") if (value := getattr(image, key))}
        listed.append(
            {"id": number, "file_name": image.file, "width": width, "height": height, **ours}
        )
        whole = [(n, (0, 0, width, height)) for n in image.labels if n not in dict(image.marks)]
        for name, box in (*whole, *image.marks):
            about = {
                "image_id": number,
                "category_id": numbers[name],
                "bbox": box,
                "area": box[2] * box[3],
            }
            annotations.append({"id": len(annotations) + 1, **about, "iscrowd": 0})
    content = {
        "info": {
            "description": "A model's guesses" if are_guesses else "Labels",
            "several_labels": several,
        },
        "licenses": [],
        "categories": [{"id": number, "name": name} for name, number in numbers.items()],
        "images": listed,
        "annotations": annotations,
    }
    return json.dumps(content, indent=1) + "\n"
