"""Exporting a model as an ONNX graph with metadata. docs/deployment.md describes the file."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from selftaught import __version__
from selftaught.core.errors import UserError
from selftaught.core.onnx_graph import Graph
from selftaught.core.onnx_tensor import Tensor, concatenated
from selftaught.features.backbone.token_grid import LARGEST_TILE, GridShape
from selftaught.features.token_source import TokenSource
from selftaught.inference.model import Model
from selftaught.inference.onnx.encoder import is_unfamiliar, named_features
from selftaught.inference.onnx.resizing import ImageTensor
from selftaught.inference.onnx.sources import deskewed, from_pixels, from_tokens
from selftaught.io.images.packing import grid_for
from selftaught.tasks.predictor import EncodedTensors

FEWEST_CELLS = 96  # with fewer, some shapes of picture would have too few patches for a spot


def onnx_file(model: Model, size: tuple[int, ...]) -> bytes:
    """Return the model as an ONNX file. `size` is a picture's usual height and width, for the
    models that cannot follow any."""
    view, encoder, source = model.view, model.encoder, model.encoder.source
    if encoder.deskew and (model.predictor.needs_patches or isinstance(source, TokenSource)):
        raise UserError("deskew: cannot be exported with a backbone or maps. Set it to false.")
    graph = Graph()
    picture = ImageTensor.of(Tensor(graph, "image"), view.channels)
    if view.detail:
        picture = picture.with_checked_shape(view.aspect_ratios)
    else:
        picture = picture.resized(view.height, view.width)
    values = picture.pixels.transpose(1, 2, 0) / 255
    upright = deskewed(values, view) if encoder.deskew else values
    own_grid = model.predictor.onnx_grid(size, view.detail)
    grid = own_grid or _fixed_grid(model, size)
    if isinstance(source, TokenSource):
        # At a scale of its own, a picture goes to the network's size in one step.
        seen = replace(view, detail=0) if model.predictor.has_own_scale else view
        pooled, patches = from_tokens(picture, source, encoder, seen, grid)
    else:
        pooled, patches = from_pixels(upright, encoder, view)

    parts = named_features(encoder, view, pooled, patches, values, upright)
    features = concatenated(list(parts.values()))

    def resized(height: int, width: int) -> Tensor:
        return picture.resized(height, width).pixels

    encoded = EncodedTensors(features, parts, patches, picture.pixels, resized, size, grid)
    outputs = model.predictor.to_onnx(encoded)
    if model.ood_detector:
        flag = partial(is_unfamiliar, model.ood_detector, features, picture.pixels)
        outputs |= model.predictor.flag_onnx(flag)
    for name, output in outputs.items():
        graph.name(output.tensor.name, name)
    # Preparing a photograph of a digit cannot be expressed, so no other size is taken.
    sides = view.shape[:2] if view.prepare == "digit" else ("height", "width")
    about = _metadata(model, grid)
    if own_grid:  # the runtime then refuses any other size
        sides = size
        about["sizing"] = f"Only {size[1]} by {size[0]}, at the magnification that it was made for."
    metadata = {name: json.dumps(value) for name, value in about.items()}
    signature = {name: (output.kind, output.shape) for name, output in outputs.items()}
    return graph.saved({"image": (np.uint8, (1, *sides, 3))}, signature, metadata)


def _fixed_grid(model: Model, size: tuple[int, ...]) -> GridShape | None:
    """Return the backbone's grid of patches, unless the graph can follow each picture's shape."""
    source, cells = model.encoder.source, model.view.detail
    if not isinstance(source, TokenSource) or FEWEST_CELLS <= cells <= LARGEST_TILE:
        return None
    return grid_for(size, cells) if cells else source.backbone.square


def _metadata(model: Model, grid: GridShape | None) -> dict[str, Any]:
    view = model.view
    sizing = "Any size: the graph resizes it."
    if view.prepare == "digit":
        sizing = f"{view.width} by {view.height}, as in MNIST: one light, centred digit on black."
    elif view.detail and grid:
        sizing = f"Any size in the shape of {grid[1]} by {grid[0]}: the graph resizes it."
    metadata: dict[str, Any] = {
        "selftaught": __version__,
        "classes": model.classes.tolist(),
        "sizing": sizing,
    }
    metadata |= {"model": model.id} | model.predictor.about()
    if view.pixel_range:
        metadata["pixel_range"] = view.pixel_range
    return metadata
