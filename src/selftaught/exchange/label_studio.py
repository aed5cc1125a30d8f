"""Label Studio's JSON. Its coordinates are percentages of the picture."""

import json
from collections.abc import Iterator, Mapping, Sequence
from math import cos, radians, sin
from typing import Any
from urllib.parse import quote

from selftaught.exchange.columns import PICTURE_NAME
from selftaught.exchange.statements import Document, Image, Statement, around
from selftaught.labels.rows import NONE, Box, side_named

PERCENT = 100.0, 100.0


def read(tasks: Sequence[Mapping[str, Any]], field: str | None) -> Document:
    """Annotations only: a prediction is no label."""
    document = Document()
    for number, task in enumerate(tasks, 1):
        data, where = task["data"], f"task {task.get('id', number)}"
        texts = [value for value in data.values() if isinstance(value, str)]
        name = data.get(field or "image") or max(
            texts, key=lambda text: bool(PICTURE_NAME.search(text))
        )
        ours = (task.get("meta") or {}).get("selftaught", {})
        base = Statement(
            where,
            name,
            "",
            set=side_named(ours.get("set") or str(data.get("split") or ""), where),
            group=str(ours.get("group") or data.get("group") or ""),
            unknown=tuple(ours.get("unknown", ())),
        )
        document.has_several |= bool(ours.get("several_labels"))
        done = [each for each in task.get("annotations") or () if not each.get("was_cancelled")]
        for annotation in [each for each in done if each.get("ground_truth")] or done:
            results = annotation["result"]
            found = [
                s
                for result in results
                for s in statements_of(base, {**result, **result.get("value", {})})
            ]
            document.has_several |= len({statement.label for statement in found}) > 1
            document.statements += found if results else [base._replace(label=NONE)]
    return document


def statements_of(base: Statement, value: Mapping[str, Any]) -> Iterator[Statement]:
    """Of one result, as the JSON and the cells of the CSV both have it."""
    labels = (value[key] for key in value if key == "choices" or key.endswith("labels"))
    box, leaves = _box(value), [path[-1] for path in value.get("taxonomy", ())]
    for label in next(labels, leaves):
        yield base._replace(label=label, box=box, frame=box and PERCENT)


def _box(value: Mapping[str, Any]) -> Box | None:
    if "points" in value:
        return around(*zip(*value["points"], strict=True))
    if "x" not in value:
        return None
    x, y, across, down = value["x"], value["y"], value.get("radiusX", 0), value.get("radiusY", 0)
    if "height" not in value:  # an ellipse, or a point, whose width is only that of its dot
        return x - across, y - down, 2 * across, 2 * down
    # It turns around its first corner, in pixels.
    aspect, angle = (
        value.get("original_width", 1) / value.get("original_height", 1),
        radians(value.get("rotation") or 0),
    )
    sides = [(a * value["width"] * aspect, b * value["height"]) for a in (0, 1) for b in (0, 1)]
    xs = [x + (a * cos(angle) - b * sin(angle)) / aspect for a, b in sides]
    return around(xs, [y + a * sin(angle) + b * cos(angle) for a, b in sides])


def write(images: Sequence[Image], several: bool, are_guesses: bool) -> str:
    def results(image: Image) -> Iterator[dict[str, Any]]:
        height, width = image.size
        if image.labels:
            yield {
                "type": "choices",
                "from_name": "choice",
                "to_name": "image",
                "value": {"choices": image.labels},
            }
        for label, (x, y, across, down) in image.marks:
            kind, name = (
                ("rectanglelabels", "box") if across or down else ("keypointlabels", "point")
            )
            extent = {"width": 100 * across / width, "height": 100 * down / height, "rotation": 0}
            value = {"x": 100 * x / width, "y": 100 * y / height, kind: [label]}
            value |= extent if across or down else {"width": 1}
            sizes = {"original_width": width, "original_height": height}
            yield {"type": kind, "from_name": name, "to_name": "image", "value": value, **sizes}

    tasks = [
        {
            "data": {
                "image": f"/data/local-files/?d={quote(image.file, errors='backslashreplace')}"
            },
            "meta": {
                "selftaught": {
                    "set": image.set,
                    "group": image.group,
                    "unknown": image.unknown,
                    "several_labels": several,
                }
            },
            "predictions" if are_guesses else "annotations": [{"result": list(results(image))}],
        }
        for image in images
    ]
    return json.dumps(tasks, indent=1) + "\n"
