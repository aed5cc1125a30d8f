"""The whole graph, with its metadata. docs/deployment.md describes the file."""

import json
from functools import partial
from typing import Any

import numpy as np

from selftaught import __version__
from selftaught.core.errors import UserError
from selftaught.core.onnx_graph import Graph
from selftaught.core.onnx_tensor import Tensor, joined
from selftaught.features.backbone.token_grid import LARGEST_TILE, GridShape
from selftaught.features.token_source import TokenSource
from selftaught.inference.model import Model
from selftaught.inference.onnx.encoder import is_unfamiliar, named_features
from selftaught.inference.onnx.resizing import ImageTensor
from selftaught.inference.onnx.sources import deskewed, from_pixels, from_tokens
from selftaught.io.images.packing import grid_for
from selftaught.tasks.predictor import EncodedTensors

FEWEST_CELLS = 96  # with fewer, some shapes of picture would have too few places for a spot


def onnx_file(model: Model, size: tuple[int, ...]) -> bytes:
    """`size` is a picture's usual height and width, for the models that cannot follow any."""
    view, encoder, graph = model.view, model.encoder, Graph()
    picture = ImageTensor.of(Tensor(graph, "image"), view.channels)
    picture = (
        picture.in_shape(view.aspect_ratios)
        if view.detail
        else picture.resized(view.height, view.width)
    )
    plain = picture.pixels.transpose(1, 2, 0) / 255
    seen, grid = deskewed(plain, view) if encoder.deskew else plain, _fixed_grid(model, size)
    if encoder.deskew and (
        model.predictor.needs_patches or isinstance(encoder.source, TokenSource)
    ):
        raise UserError("deskew: cannot be exported with a backbone or maps. Set it to false.")
    if isinstance(encoder.source, TokenSource):
        pooled, places = from_tokens(picture, encoder.source, encoder, view, grid)
    else:
        pooled, places = from_pixels(seen, encoder, view)

    parts = named_features(encoder, view, pooled, places, plain, seen)
    features = joined(list(parts.values()))
    found = model.predictor.to_onnx(EncodedTensors(features, parts, places, picture.pixels))
    if model.ood_detector:
        flag = partial(is_unfamiliar, model.ood_detector, features, picture.pixels)
        found |= model.predictor.flag_onnx(flag)
    for name, output in found.items():
        graph.name(output.tensor.name, name)
    # Preparing a photograph of a digit cannot be expressed, so no other size is taken.
    sides = view.shape[:2] if view.prepare == "digit" else ("height", "width")
    about = {name: json.dumps(value) for name, value in _metadata(model, grid).items()}
    ends = {name: (output.kind, output.shape) for name, output in found.items()}
    return graph.saved({"image": (np.uint8, (1, *sides, 3))}, ends, about)


def _fixed_grid(model: Model, size: tuple[int, ...]) -> GridShape | None:
    source, cells = model.encoder.source, model.view.detail
    if not isinstance(source, TokenSource) or FEWEST_CELLS <= cells <= LARGEST_TILE:
        return None
    return grid_for(size, cells) if cells else source.backbone.square


def _metadata(model: Model, grid: GridShape | None) -> dict[str, Any]:
    view, sizing = model.view, "Any size: the graph resizes it."
    if view.prepare == "digit":
        sizing = f"{view.width} by {view.height}, as in MNIST: one light, centred digit on black."
    elif view.detail and grid:
        sizing = f"Any size in the shape of {grid[1]} by {grid[0]}: the graph resizes it."
    about = {"selftaught": __version__, "classes": model.classes.tolist(), "sizing": sizing}
    about |= {"model": model.id} | model.predictor.about()
    return about | ({"pixel_range": view.pixel_range} if view.pixel_range else {})
