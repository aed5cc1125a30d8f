"""The feature sources in an ONNX graph: from an image to its pooled features and its patches."""

from math import isqrt

import numpy as np

from selftaught.core.arrays import Floats, unit_length
from selftaught.core.errors import UserError
from selftaught.core.onnx_tensor import Tensor, concatenated, traced
from selftaught.features import patches
from selftaught.features.backbone.dinov2 import unquantized
from selftaught.features.backbone.token_grid import GridShape, tiles, widened
from selftaught.features.backbone.transformer import Transformer
from selftaught.features.deskew import sampling_positions
from selftaught.features.encoder import Encoder
from selftaught.features.patch_grid import PatchTensors
from selftaught.features.pixel_sources import PatchSource, WholeImageSource
from selftaught.features.token_source import WINDOW_WIDTH, TokenSource
from selftaught.inference.onnx.resizing import ImageTensor, cubic_kernel
from selftaught.io.images.packing import PATCH_SIDE
from selftaught.io.images.view import View
from selftaught.method.autoencoder import hidden_layer


def from_tokens(
    picture: ImageTensor, source: TokenSource, encoder: Encoder, view: View, grid: GridShape | None
) -> tuple[Tensor, PatchTensors]:
    """Return `TokenSource.pooled` (1, features) and `TokenSource.local` of a picture.

    Without a `grid`, the patches follow the picture's shape, and form one tile.
    """
    backbone, constant = source.backbone, picture.pixels.constant
    if grid:
        rows, columns = constant(float(grid[0])), constant(float(grid[1]))
        fewest = grid[0] * grid[1]
    else:
        rows, columns = picture.grid(view.detail)
        fewest = view.detail // 2
    side = backbone.patch
    if view.detail:
        picture = picture.resized(rows * PATCH_SIDE, columns * PATCH_SIDE)
    if side != PATCH_SIDE or not view.detail:
        picture = picture.resized(rows * side, columns * side)
    rgb = picture.pixels * np.ones((3 // view.channels, 1, 1))
    cut = rgb.reshape(3, rows, side, columns, side).transpose(1, 3, 2, 4, 0)
    class_token, tokens, twins = _tiled_tokens(cut.reshape(rows, columns, -1), source, grid)

    A = traced(hidden_layer, (tokens - source.mean) * source.scale, encoder.W, encoder.b)
    means = (_windows(rows, columns, encoder.pool_grid) @ A)("Sqrt").reshape(1, -1)
    class_token = class_token * backbone.arrays["norm_gain"] + backbone.arrays["norm_b"]
    pooled = concatenated([class_token, means, A.max(axis=0, keepdims=True)])
    return pooled, PatchTensors(tokens * len(source.mean) ** -0.5, rows, columns, fewest, twins)


def _tiled_tokens(
    pixels: Tensor, source: TokenSource, grid: GridShape | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Do as `Backbone.tokens` on `pixels` (rows, columns, a patch's pixels), and return the class
    token (1, width), the patch tokens (patches, taps × width) and their twins (patches,)."""
    backbone = source.backbone
    depth = len(source.mean)
    arrays = unquantized(backbone.arrays)
    network = Transformer(pixels.graph, arrays, is_fused=False)
    blank = pixels.constant(np.zeros((1, 1, 3 * backbone.patch**2)))  # the class token's pixels

    def run(tile: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        shape = tile.length(0), tile.length(1)
        inputs = concatenated([blank, tile.reshape(1, -1, 3 * backbone.patch**2)], axis=1)
        positions = _position_embeddings(arrays["positions"], *shape)[None]
        tokens, twins = network.encoded(inputs, positions, shape, backbone.taps)
        return tokens[:1, -backbone.width :], tokens[1:], twins

    if grid:
        cells = np.arange(grid[0] * grid[1]).reshape(grid)
        class_tokens, parts, twin_parts = [], [], []
        for tile in tiles(grid):
            wide, inner = widened(tile, grid, backbone.margin)
            class_token, tokens, twins = run(pixels[wide])
            own = np.arange(cells[wide].size).reshape(cells[wide].shape)[inner].ravel()
            found = pixels.constant(cells[wide].ravel())("Gather", twins)
            is_inside = pixels.constant(np.isin(cells[wide].ravel(), cells[tile]))("Gather", twins)
            class_tokens.append(class_token)
            parts.append(tokens("Gather", own))
            twin_parts.append(is_inside("Where", found, cells[wide].ravel())("Gather", own))
        by_row = np.argsort(np.concatenate([cells[tile].ravel() for tile in tiles(grid)]))
        tokens, twins = (concatenated(x, axis=0)("Gather", by_row) for x in (parts, twin_parts))
        class_token = concatenated(class_tokens, axis=0).mean(axis=0, keepdims=True)
    else:
        class_token, tokens, twins = run(pixels)
    return traced(unit_length, class_token) * backbone.width**0.5, tokens.reshape(-1, depth), twins


def _position_embeddings(positions: Floats, rows: Tensor, columns: Tensor) -> Tensor:
    """Do as `dinov2.positions_for`, for a grid whose shape is not known yet."""
    side, width = isqrt(len(positions) - 1), positions.shape[1]
    taps = np.arange(-2, side + 2)
    edges = np.eye(side)[taps.clip(0, side - 1)]

    def resizing(new: Tensor) -> Tensor:
        distances = abs(new.cell_centres()[:, None] * side - 0.5 - taps)
        matrix: Tensor = cubic_kernel(distances, -0.75) @ edges
        return matrix

    strips = (resizing(rows) @ positions[1:].reshape(side, -1)).reshape(-1, side, width)
    resized = (resizing(columns) @ strips).reshape(-1, width)
    return concatenated([rows.constant(positions[:1]), resized], axis=0)


def _windows(rows: Tensor, columns: Tensor, grid: int) -> Tensor:
    """Return the pooling windows (grid², patches), for a shape that is not known yet."""

    def along(count: Tensor) -> Tensor:
        gaps = (count.cell_centres() - (np.arange(grid)[:, None] + 0.5) / grid) / WINDOW_WIDTH
        return (-0.5 * gaps * gaps)("Softmax", axis=-1)

    both = along(rows).reshape(grid, 1, -1, 1) * along(columns).reshape(1, grid, 1, -1)
    return both.reshape(grid**2, -1)


def from_pixels(values: Tensor, encoder: Encoder, view: View) -> tuple[Tensor, PatchTensors]:
    """Return a pixel source's `pooled` (1, features) and `local`, for `values` (height, width,
    channels) from 0 to 1."""
    source, shape = encoder.source, view.shape[:2]
    if isinstance(source, WholeImageSource):
        pooled = traced(hidden_layer, values.reshape(1, -1), encoder.W, encoder.b)
        one = values.constant(1.0)
        return pooled, PatchTensors(traced(unit_length, pooled), one, one, 1)
    if not isinstance(source, PatchSource):
        raise UserError(
            f"The model's {type(source).__name__} step cannot be written in ONNX. Use `predict`."
        )

    # The indices of the pixels in the patch around each pixel. Edges repeat.
    offsets = np.arange(source.size) - source.size // 2
    down, across = ((np.arange(n)[:, None] + offsets).clip(0, n - 1) for n in shape)
    around = (down[:, None, :, None] * view.width + across[:, None]).reshape(-1, source.size**2)
    pixels = values.reshape(-1, view.channels)
    cut = pixels("Gather", around.astype(np.int32)).transpose(1, 2, 0)
    X = traced(patches.normalise_contrast, cut, view.channels).reshape(-1, len(around)).T
    A = traced(hidden_layer, X, encoder.W, encoder.b)

    parts = [(A.T @ patches.pooling_windows(shape, encoder.pool_grid))("Sqrt")]
    if view.channels > 1:
        parts.append(traced(patches.pooled_colors, pixels[None], shape, encoder.pool_grid))
    pooled = concatenated([part.reshape(1, -1) for part in parts])

    side = source.grid_side(shape)
    vectors = traced(unit_length, traced(np.sqrt, patches.pooling_windows(shape, side).T @ A))
    length = values.constant(float(side))
    return pooled, PatchTensors(vectors, length, length, side**2)


def deskewed(values: Tensor, view: View) -> Tensor:
    """Do as `features.deskew` on one image (height, width, channels). A product with each row's
    interpolation matrix stands in for picking pixels by index."""
    origins = traced(sampling_positions, values[None], view.height, view.width)
    distances = abs(origins[0, :, :, None] - np.arange(view.width))
    return traced(np.matmul, (1 - distances).clip(min=0), values)
