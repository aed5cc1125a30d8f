"""From a DINOv2 checkpoint, as Transformers saves it, to the arrays that transformer.py runs.

Whatever is linear is folded into the nearest matrix: the pixels' normalisation, the layer
scales, and the gain and bias of each block's layer norms.
"""

from collections.abc import Mapping
from math import isqrt
from typing import Any

import numpy as np

from selftaught.core.arrays import Array, Floats

SIDE = 224  # at 112 it runs four times as fast, and loses 9 points on photographs
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])  # ImageNet's
LAYERS = ("qkv", "mix", "up", "down")


def converted(config: Mapping[str, Any], tensors: Mapping[str, Array]) -> dict[str, Array]:
    """Return a checkpoint's weights in float32. Each of LAYERS has `_W` (blocks, inputs, outputs)
    and `_b` (blocks, outputs)."""
    tensors = {k.removeprefix("dinov2."): np.asarray(v, np.float32) for k, v in tensors.items()}
    blocks = [_block(tensors, f"encoder.layer.{i}.") for i in range(config["num_hidden_layers"])]
    arrays = {name: np.stack([block[name] for block in blocks]) for name in blocks[0]}
    arrays |= _embedding(tensors)
    arrays |= {"norm_gain": tensors["layernorm.weight"], "norm_b": tensors["layernorm.bias"]}
    arrays["epsilon"] = np.array(config.get("layer_norm_eps", 1e-6))
    floats: dict[str, Array] = {name: part.astype(np.float32) for name, part in arrays.items()}
    return floats | {"heads": np.array(config["num_attention_heads"])}


def quantized(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Return the arrays with the blocks' matrices in int8, with a `_scale` for each column.

    Without VNNI, a processor adds two neighbouring products in 16 bits. So each such pair of
    weights shares the range: else the sums would saturate, and tokens would depend on the machine.
    """
    result = _mixed(arrays)
    for layer in LAYERS:
        W = result[f"{layer}_W"]
        pairs = np.add.reduceat(W, np.arange(0, W.shape[1], 2), axis=1)
        scale = np.maximum(np.abs(W).max(axis=1), np.abs(pairs).max(axis=1)) / 127 + 1e-20
        result[f"{layer}_W"] = (W / scale[:, None]).round().astype(np.int8)
        result[f"{layer}_scale"] = scale
    return result


def _mixed(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Return the same network with its channels mixed, as in QuaRot (Ashkboos et al., 2024).
    Otherwise a few huge channels take up int8's range. Multiplying a token by `basis` undoes it."""
    result = dict(arrays)
    width, heads = len(arrays["norm_gain"]), int(arrays["heads"])
    result["basis"] = basis = _random_reflection(width)
    in_heads = np.kron(np.eye(heads, dtype=np.float32), _random_reflection(width // heads))
    for name in ("patch_W", "positions", "mix_W", "mix_b", "down_W", "down_b"):
        result[name] = result[name] @ basis
    for name, matrix in (("qkv_W", basis), ("up_W", basis), ("mix_W", in_heads)):
        result[name] = matrix @ result[name]
    for name in ("qkv_W", "qkv_b"):
        queries, keys, values = np.split(result[name], 3, axis=-1)
        result[name] = np.concatenate([queries, keys, values @ in_heads], axis=-1)
    return result


def _random_reflection(width: int) -> Floats:
    """Return a random reflection. It keeps a vector's mean and length, so a layer norm is blind to
    it."""
    columns = np.random.default_rng(0).standard_normal((width, width // 2))
    axes, _ = np.linalg.qr(columns - columns.mean(axis=0))
    return np.asarray(np.eye(width) - 2 * axes @ axes.T, np.float32)


def unquantized(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Return the arrays with any int8 matrices in floats again."""
    result = dict(arrays)
    for layer in LAYERS:
        if f"{layer}_scale" in arrays:
            result[f"{layer}_W"] = arrays[f"{layer}_W"] * result.pop(f"{layer}_scale")[:, None]
    return result


def _block(tensors: Mapping[str, Array], prefix: str) -> dict[str, Floats]:
    def linear(*names: str) -> tuple[Floats, Floats]:
        W = np.vstack([tensors[f"{prefix}{name}.weight"] for name in names], dtype=np.float32).T
        biases = [tensors.get(f"{prefix}{name}.bias", np.zeros(len(W))) for name in names]
        return W, np.concatenate(biases)

    def after_norm(norm: str, W: Floats, b: Floats) -> tuple[Floats, Floats]:
        gain, bias = (tensors[f"{prefix}{norm}.{part}"] for part in ("weight", "bias"))
        return gain[:, None] * W, bias @ W + b

    def scaled(name: str, W: Floats, b: Floats) -> tuple[Floats, Floats]:
        scale = tensors[f"{prefix}{name}.lambda1"]
        return W * scale, b * scale

    is_gated = f"{prefix}mlp.weights_in.weight" in tensors  # the giant model's SwiGLU
    up, down = ("mlp.weights_in", "mlp.weights_out") if is_gated else ("mlp.fc1", "mlp.fc2")
    qkv = (f"attention.attention.{part}" for part in ("query", "key", "value"))
    layers = (
        after_norm("norm1", *linear(*qkv)),
        scaled("layer_scale1", *linear("attention.output.dense")),
        after_norm("norm2", *linear(up)),
        scaled("layer_scale2", *linear(down)),
    )
    arrays: dict[str, Floats] = {}
    for layer, (W, b) in zip(LAYERS, layers, strict=True):
        arrays |= {f"{layer}_W": W, f"{layer}_b": b}
    return arrays


def _embedding(tensors: Mapping[str, Array]) -> dict[str, Array]:
    """A token starts as its patch's bytes times `patch_W`, plus its row of `positions`."""
    kernel = tensors["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
    bias = tensors["embeddings.patch_embeddings.projection.bias"]
    bias = bias - np.einsum("yxcw,c->w", kernel, MEAN / DEVIATION)

    positions = tensors["embeddings.position_embeddings"][0]
    first = positions[0] + tensors["embeddings.cls_token"].ravel()
    return {
        "patch_W": kernel / (255 * DEVIATION[:, None]),
        "positions": np.vstack([first, positions[1:] + bias]),
    }


def positions_for(positions: Floats, rows: int, columns: int) -> Floats:
    """Return the position embeddings (1 + rows × columns, width): the class token's, and then the
    trained square of all the others, resized to this grid."""
    side = isqrt(len(positions) - 1)
    grid = positions[1:].reshape(side, side, -1)
    down, across = _bicubic(side, rows), _bicubic(side, columns)
    resized = np.einsum("ay,bx,yxw->abw", down, across, grid, optimize=True)
    return np.vstack([positions[:1], resized.reshape(rows * columns, -1)], dtype=np.float32)


def _bicubic(old: int, new: int, a: float = -0.75) -> Floats:
    """The (new, old) matrix that resizes an axis as PyTorch does: without antialiasing."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    d = np.abs(taps - centres[:, None])
    weights = np.where(d <= 1, ((a + 2) * d - a - 3) * d**2 + 1, a * (((d - 5) * d + 8) * d - 4))
    matrix = np.zeros((new, old))
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1).astype(int)), weights)
    return matrix
