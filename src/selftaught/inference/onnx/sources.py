"""`features.tokens` and `features.pixel_sources`: an image's pooled features, and its places."""

from math import isqrt

import numpy as np

from selftaught.core.arrays import Floats
from selftaught.core.errors import UserError
from selftaught.core.onnx_tensor import Tensor, joined
from selftaught.features import patches
from selftaught.features.backbone.dinov2 import unquantized
from selftaught.features.backbone.token_grid import GridShape, Tile, tiles, widened
from selftaught.features.backbone.transformer import Transformer
from selftaught.features.encoder import Encoder
from selftaught.features.patch_grid import PatchTensors
from selftaught.features.pixel_sources import PatchSource, WholeImageSource
from selftaught.features.token_source import WINDOW_WIDTH, TokenSource
from selftaught.inference.onnx.resizing import ImageTensor, cubic
from selftaught.io.images.packing import CELL
from selftaught.io.images.view import View


def inexpressible(part: object) -> UserError:
    return UserError(
        f"The model's {type(part).__name__} step cannot be written in ONNX. Use `predict`."
    )


def from_tokens(
    picture: ImageTensor, source: TokenSource, encoder: Encoder, view: View, grid: GridShape | None
) -> tuple[Tensor, PatchTensors]:
    """Without a `grid`, it follows the picture's shape, and has one tile."""
    backbone, make = source.backbone, picture.pixels.constant
    rows, columns = (make(float(n)) for n in grid) if grid else picture.grid(view.detail)
    if view.detail:
        picture = picture.resized(rows * CELL, columns * CELL)
    side, arrays = backbone.patch, unquantized(backbone.arrays)
    if side != CELL or not view.detail:
        picture = picture.resized(rows * side, columns * side)
    cut = (picture.pixels * np.ones((3 // view.channels, 1, 1))).reshape(
        3, rows, side, columns, side
    )
    cut = cut.transpose(1, 3, 2, 4, 0).reshape(rows, columns, -1)

    def tokens(part: Tensor, down: Tensor, across: Tensor) -> tuple[Tensor, Tensor]:
        flat = joined([make(np.zeros((1, 1, 3 * side**2))), part.reshape(1, -1, 3 * side**2)], 1)
        positions = _positions(arrays["positions"], down, across).name
        taps = [
            Tensor(cut.graph, name) for name in network.taps(flat.name, positions, backbone.taps)
        ]
        own = joined(taps).part(1, axis=1).reshape(down, across, len(source.mean))
        return taps[-1].part(0, 1, axis=1).reshape(1, -1), own

    network, strips, gists = (
        Transformer(cut.graph, arrays, is_fused=False),
        dict[int, list[Tensor]](),
        [],
    )
    for tile in tiles(grid) if grid else [(slice(0, None), slice(0, None))]:
        wide, inner = widened(tile, grid, backbone.margin) if grid else (tile, tile)
        lengths = [make(float(s.stop - s.start)) for s in wide] if grid else (rows, columns)
        gist, own = tokens(_within(cut, wide), *lengths)
        gists.append(gist)
        strips.setdefault(tile[0].start, []).append(_within(own, inner))
    vectors = joined([joined(strip, 1) for strip in strips.values()], 0).reshape(
        -1, len(source.mean)
    )
    gist = joined(gists, 0).reduce("Mean", 0).unit_length() * backbone.width**0.5

    A = ((vectors - source.mean) * source.scale @ encoder.W.T + encoder.b)("Sigmoid")
    windows = _windows(rows, columns, encoder.pool_grid)
    whole = gist * arrays["norm_gain"] + arrays["norm_b"]
    pooled = joined([whole, (windows @ A)("Sqrt").reshape(1, -1), A.reduce("Max", 0)])
    fewest = grid[0] * grid[1] if grid else view.detail // 2
    return pooled, PatchTensors(vectors * len(source.mean) ** -0.5, rows, columns, fewest)


def _within(grid: Tensor, tile: Tile) -> Tensor:
    down, across = tile
    return grid.part(down.start, down.stop, 0).part(across.start, across.stop, 1)


def _positions(positions: Floats, rows: Tensor, columns: Tensor) -> Tensor:
    side, width = isqrt(len(positions) - 1), positions.shape[1]
    taps = np.arange(-2, side + 2)
    edges = np.eye(side)[taps.clip(0, side - 1)]

    def matrix(new: Tensor) -> Tensor:
        gaps = new.middles().reshape(-1, 1) * side - 0.5 - taps.astype(float)
        return cubic(gaps("Abs"), -0.75)("MatMul", edges)

    strips = (matrix(rows) @ positions[1:].reshape(side, -1)).reshape(-1, side, width)
    return joined([rows.constant(positions[:1]), (matrix(columns) @ strips).reshape(-1, width)], 0)


def _windows(rows: Tensor, columns: Tensor, grid: int) -> Tensor:
    def along(count: Tensor) -> Tensor:
        gaps = (count.middles() - (np.arange(grid)[:, None] + 0.5) / grid) / WINDOW_WIDTH
        return (-0.5 * gaps * gaps)("Softmax", axis=-1)

    both = along(rows).reshape(grid, 1, -1, 1) * along(columns).reshape(1, grid, 1, -1)
    return both.reshape(grid**2, -1)


def from_pixels(values: Tensor, encoder: Encoder, view: View) -> tuple[Tensor, PatchTensors]:
    """`values` are (height, width, channels), from 0 to 1."""
    W, b, grid, shape, source = (
        encoder.W,
        encoder.b,
        encoder.pool_grid,
        view.shape[:2],
        encoder.source,
    )
    if isinstance(source, WholeImageSource):
        pooled, one = (values.reshape(1, -1) @ W.T + b)("Sigmoid"), values.constant(1.0)
        return pooled, PatchTensors(pooled.unit_length(), one, one, 1)
    if not isinstance(source, PatchSource):
        raise inexpressible(source)

    offsets = np.arange(source.size) - source.size // 2
    down, across = ((np.arange(n)[:, None] + offsets).clip(0, n - 1) for n in shape)
    around = (down[:, None, :, None] * view.width + across[:, None]).reshape(-1, source.size**2)
    cut = values.reshape(-1, view.channels)("Gather", around.astype(np.int32))
    cut = cut - cut.reduce("Mean", 1)
    cut = patches.COLOR_WEIGHT * cut + (1 - patches.COLOR_WEIGHT) * cut.reduce("Mean")
    cut = cut.reshape(len(around), -1)
    A = (cut / ((cut * cut).reduce("Mean") + patches.CONTRAST_FLOOR)("Sqrt") @ W.T + b)("Sigmoid")

    windows, side = patches.pooling_windows(shape, grid), source.places_along(shape)
    parts = [(A.transpose() @ windows)("Sqrt").reshape(1, -1)]
    if view.channels > 1:
        means = windows.T @ values.reshape(-1, view.channels)
        parts.append((patches.COLOR_WEIGHT * (means - means.reduce("Mean"))).reshape(1, -1))
    local, count = (
        (patches.pooling_windows(shape, side).T @ A)("Sqrt"),
        values.constant(float(side)),
    )
    return joined(parts), PatchTensors(local.unit_length(), count, count, side**2)


def deskewed(values: Tensor, view: View) -> Tensor:
    mass, (y, x) = values.reduce("Mean").reshape(view.height, -1), np.indices(view.shape[:2], float)
    dy = y - (mass * y).reduce("Sum", 0, 1) / (mass.reduce("Sum", 0, 1) + 1e-6)
    slant = (mass * x * dy).reduce("Sum", 0, 1) / ((mass * dy * dy).reduce("Sum", 0, 1) + 1e-3)
    origin = (x + slant.clip(-1, 1) * dy).clip(0, view.width - 1).reshape(view.height, -1, 1)
    shares: Tensor = 1 - (origin - x[0])("Abs")
    return shares("Relu") @ values
