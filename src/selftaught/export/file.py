"""The whole graph, with its metadata. docs/deployment.md describes the file."""

import json
from typing import Any

import numpy as np

from selftaught import __version__
from selftaught.backbone.onnx_graph import Graph
from selftaught.backbone.tokens import LARGEST_TILE, GridShape
from selftaught.core.errors import UserError
from selftaught.export.answers import outputs
from selftaught.export.sizing import Picture
from selftaught.export.sources import deskewed, from_pixels, from_tokens
from selftaught.export.tensors import Tensor
from selftaught.features.tokens import Tokens
from selftaught.heads.each_class import EachClass
from selftaught.heads.inspection import Inspection
from selftaught.inference.model import Model
from selftaught.pixels.packing import grid_for

FEWEST_CELLS = 96  # with fewer, some shapes of picture would have too few places for a spot


def onnx_file(model: Model, size: tuple[int, ...]) -> bytes:
    """`size` is a picture's usual height and width, for the models that cannot follow any."""
    view, encoder, graph = model.view, model.encoder, Graph()
    picture = Picture.of(Tensor(graph, "image"), view.channels)
    picture = picture if view.detail else picture.resized(view.height, view.width)
    plain = picture.pixels.transpose(1, 2, 0) / 255
    seen, grid = deskewed(plain, view) if encoder.deskew else plain, _fixed_grid(model, size)
    if encoder.deskew and (model.mapper or isinstance(encoder.source, Tokens)):
        raise UserError("deskew: cannot be exported with a backbone or maps. Set it to false.")
    if isinstance(encoder.source, Tokens):
        pooled, places = from_tokens(picture, encoder.source, encoder, view, grid)
    else:
        pooled, places = from_pixels(seen, encoder, view)

    classes = len(model.classes)
    shapes: dict[str, tuple[int | str, ...]] = {"probabilities": (1, classes), "oddness": (1,)}
    shapes |= {"oddness_map": (1, "rows", "columns"), "maps": (1, classes, "rows", "columns")}
    found = outputs(model, pooled, places, plain, seen)
    for name, tensor in found.items():
        graph.name(tensor.name, name)
    # Preparing a photograph of a digit cannot be expressed, so no other size is taken.
    sides = view.shape[:2] if view.prepare == "digit" else ("height", "width")
    about = {name: json.dumps(value) for name, value in _metadata(model, grid).items()}
    ends = {
        name: (np.bool_, (1,)) if name == "unfamiliar" else (np.float32, shapes[name])
        for name in found
    }
    return graph.saved({"image": (np.uint8, (1, *sides, 3))}, ends, about)


def _fixed_grid(model: Model, size: tuple[int, ...]) -> GridShape | None:
    source, cells = model.encoder.source, model.view.detail
    if not isinstance(source, Tokens) or FEWEST_CELLS <= cells <= LARGEST_TILE:
        return None
    return grid_for(size, cells) if cells else source.backbone.square


def _metadata(model: Model, grid: GridShape | None) -> dict[str, Any]:
    view, head, sizing = model.view, model.head, "Any size: the graph resizes it."
    if view.prepare == "digit":
        sizing = f"{view.width} by {view.height}, as in MNIST: one light, centred digit on black."
    elif view.detail and grid:
        sizing = f"Any size in the shape of {grid[1]} by {grid[0]}: the graph resizes it."
    about = {"selftaught": __version__, "classes": model.classes.tolist(), "sizing": sizing}
    if isinstance(head, EachClass):
        about["thresholds"] = head.thresholds.tolist()
    if isinstance(head, Inspection):
        about |= {"normal_class": model.normal, "oddness_limit": head.limit}
    return about | ({"pixel_range": view.pixel_range} if view.pixel_range else {})
